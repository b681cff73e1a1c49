#include "stage/parcels.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/pieces.hpp"
#include "stage/tar.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kMeanPackBytes = 256 << 10;
constexpr std::int64_t kMaxPackBytes = 1 << 20;
// A smaller pack is merged with new files, or a directory that gains a file per job would gain a pack per job.
constexpr std::int64_t kLastingPackBytes = 16 << 10;
constexpr std::int64_t kMaxGrownBytes = 64 << 20;
constexpr std::int64_t kTarOverheadBytes = 768;

Parcel::Kind kind_for(const LocalFile& file) {
  using enum Parcel::Kind;
  return S_ISDIR(file.mode)            ? directories
         : !file.first_name.empty()    ? hard_links
         : file.size < kLargeFileBytes ? pack
                                       : large;
}

void add_new_parcels(Parcel::Kind kind, std::vector<LocalFile*>& files, std::vector<Parcel>& parcels) {
  std::int64_t filled = 0;
  for (LocalFile* file : files) {
    if (filled == 0) parcels.push_back({.kind = kind, .size = file->size});
    const std::int64_t weight = (kind == Parcel::Kind::hard_links ? 0 : file->size) + kTarOverheadBytes;
    const auto draw = static_cast<std::int64_t>(std::hash<std::string>{}(file->name) % kMeanPackBytes);
    filled = draw < weight || filled + weight > kMaxPackBytes ? 0 : filled + weight;
    parcels.back().files.push_back(std::move(*file));
  }
}

bool is_as_before(const LocalFile& now, const LocalFile& before) {
  return now.identity == before.identity && before.settled && now.name == before.name &&
         now.target_there == before.target_there && now.first_name == before.first_name;
}

}  // namespace

Division divide(std::vector<LocalFile> files, const Parcels& before) {
  std::unordered_map<std::string_view, std::size_t> places(before.empty() ? 0 : files.size());
  for (std::size_t index = 0; index < files.size() && !before.empty(); ++index)
    places.emplace(files[index].name, index);
  std::vector<bool> is_taken(files.size());
  Division division;
  for (const auto& parcel : before) {
    std::vector<std::size_t> members;
    bool is_unchanged = true;
    for (const LocalFile& file : parcel->files) {
      const auto found = parcel->size < kLastingPackBytes ? places.end() : places.find(file.name);
      if (found == places.end() || is_taken[found->second]) break;
      const LocalFile& now = files[found->second];
      if (kind_for(now) != parcel->kind || (now.identity != file.identity && file.identity != 0)) break;
      is_unchanged = is_unchanged && is_as_before(now, file);
      members.push_back(found->second);
    }
    if (members.size() != parcel->files.size()) continue;
    // One that may have changed unseen is read again, as the same pack.
    is_unchanged ? division.unchanged.push_back(parcel)
                 : division.to_read.push_back({.kind = parcel->kind, .size = files[members[0]].size});
    for (const std::size_t index : members) {
      is_taken[index] = true;
      if (!is_unchanged) division.to_read.back().files.push_back(files[index]);
    }
  }
  std::map<Parcel::Kind, std::vector<LocalFile*>> loose;
  for (std::size_t index = 0; index < files.size(); ++index) {
    if (!is_taken[index]) loose[kind_for(files[index])].push_back(&files[index]);
  }
  std::vector<Parcel> fresh;
  for (auto& [kind, members] : loose) add_new_parcels(kind, members, fresh);
  for (Parcel& parcel : fresh) {
    const auto same = std::ranges::find_if(before, [&](const auto& old) {
      return old->size < kLastingPackBytes && std::ranges::equal(parcel.files, old->files, is_as_before);
    });
    same != before.end() ? division.unchanged.push_back(*same) : division.to_read.push_back(std::move(parcel));
  }
  return division;
}

Fd open_input(const LocalFile& file, std::vector<std::string>& unread) {
  Fd input(open(file.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  // A file server has lent it to a client, which is being asked to hand it back.
  if (!input && errno == EWOULDBLOCK) input = Fd(open(file.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!input && errno == EACCES) {
    unread.push_back(file.path);
  } else if (!input && errno != ENOENT && errno != ENOTDIR) {
    throw_errno(file.path);
  }
  struct stat status {};
  return input && fstat(input.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(input) : Fd();
}

std::string read_pack(Parcel& pack, std::vector<std::string>& unread) {
  TarWriter tar;
  for (LocalFile& file : pack.files) {
    const unsigned mode = file.mode & (S_IFMT | 0777);
    if (S_ISDIR(mode)) {
      // Open to its owner, since other packs are unpacked into it; undated, so that the pack stays the same.
      tar.add(file.name, mode | S_IRWXU, kTimeOfDirectories, "");
    } else if (S_ISLNK(mode)) {
      tar.add(file.name, mode, file.modified, file.target_there);
      file.cksum = cksum_of(file.target);
    } else if (!file.first_name.empty()) {
      tar.add_hard_link(file.name, mode | S_IRUSR, file.modified, file.first_name);
    } else if (const Fd input = open_input(file, unread)) {
      std::string content = read_some(input.get(), file.size + 1, file.path);
      // It has grown since the walk. Half of a rewritten file would be worse than a larger pack.
      if (std::ssize(content) > file.size) content += read_all(input.get(), file.path, kMaxGrownBytes);
      tar.add(file.name, mode | S_IRUSR, file.modified, content);
      file.size = std::ssize(content);
      file.cksum = cksum_of(content);
    } else {
      file.mode = 0;
    }
  }
  std::erase_if(pack.files, [](const LocalFile& file) { return file.mode == 0; });
  std::string bytes = tar.fragment();
  pack.size = std::ssize(bytes);
  pack.name = fmt::format("{}-{}", pack.size, digest_of(bytes));
  pack.cksum = cksum_of(bytes);
  return bytes;
}

void name_large(Parcel& parcel, const std::string& name, const std::string& cksum) {
  parcel.name = name;
  parcel.cksum = parcel.files[0].cksum = cksum;
  parcel.size = parcel.files[0].size = parse_integer(name.substr(0, name.find('-'))).value_or(0);
}

}  // namespace cjs
