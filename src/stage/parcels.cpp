#include "stage/parcels.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>

#include "stage/checksum.hpp"
#include "stage/tar.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kMeanPackBytes = 256 << 10;
constexpr std::int64_t kMaxPackBytes = 1 << 20;
// A smaller pack is merged with new files, or a directory that gains a file per job would gain a pack per job.
constexpr std::int64_t kLastingPackBytes = 16 << 10;
constexpr std::int64_t kKeptPackBytes = 64 << 20;
constexpr std::int64_t kReadWhileSentBytes = 32 << 20;
constexpr std::size_t kMaxRemembered = 500'000;
constexpr std::int64_t kTarOverheadBytes = 768;

void add_new_packs(const std::vector<const LocalFile*>& files, std::vector<Parcel>& packs) {
  std::int64_t filled = 0;
  for (const LocalFile* file : files) {
    if (filled == 0 || S_ISDIR(file->mode) != S_ISDIR(packs.back().files[0]->mode)) {
      packs.push_back({.is_pack = true});
      filled = 0;
    }
    packs.back().files.push_back(file);
    const std::int64_t weight = file->size + kTarOverheadBytes;
    const auto draw = static_cast<std::int64_t>(std::hash<std::string>{}(file->name) % kMeanPackBytes);
    filled = draw < weight || filled + weight > kMaxPackBytes ? 0 : filled + weight;
  }
}

// By several threads if there are many, since opening a file is mostly waiting for the file system.
void read_unnamed(std::vector<Parcel>& packs, Meter& meter) {
  std::atomic<std::size_t> next = 0;
  std::atomic<std::int64_t> kept = 0;
  const auto read_next = [&] {
    const std::size_t index = next++;
    if (index >= packs.size() || !packs[index].name.empty()) return index < packs.size();
    read_pack(packs[index]);
    if ((kept += packs[index].size) > kKeptPackBytes) std::string().swap(packs[index].bytes);
    return true;
  };
  std::vector<std::future<void>> helpers(std::ranges::count(packs, "", &Parcel::name) < 16 ? 0 : 3);
  for (std::future<void>& helper : helpers) {
    helper = std::async(std::launch::async, [&] {
      while (read_next()) continue;
    });
  }
  while (read_next()) meter.advance(0);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

Fd open_input(const LocalFile& file, Parcel& parcel) {
  Fd input(open(file.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!input && errno == EACCES) {
    parcel.unread.push_back(file.path);
  } else if (!input && errno != ENOENT && errno != ENOTDIR) {
    throw_errno(file.path);
  }
  struct stat status {};
  return input && fstat(input.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(input) : Fd();
}

void read_pack(Parcel& parcel) {
  TarWriter tar;
  parcel.facts.clear();
  parcel.unread.clear();
  for (const LocalFile* file : parcel.files) {
    const unsigned mode = file->mode & (S_IFMT | 0777);
    if (S_ISDIR(mode)) {
      // Open to its owner, since other packs are unpacked into it; undated, so that the pack stays the same.
      tar.add(file->name, mode | S_IRWXU, 1'000'000'000, "");
    } else if (S_ISLNK(mode)) {
      tar.add(file->name, mode, file->modified, file->target_there);
      parcel.facts.push_back(seen_fact(file->path, file->mode, digest_of(file->target)));
    } else if (const Fd input = open_input(*file, parcel)) {
      std::string content = read_some(input.get(), file->size + 1, file->path);
      // It has grown since the walk. Half of a rewritten file would be worse than a larger pack.
      if (std::ssize(content) > file->size) content += read_all(input.get(), file->path, kKeptPackBytes);
      tar.add(file->name, mode | S_IRUSR, file->modified, content);
      parcel.facts.push_back(seen_fact(file->path, file->mode, digest_of(content)));
    }
  }
  parcel.bytes = tar.fragment();
  parcel.size = std::ssize(parcel.bytes);
  parcel.name = fmt::format("{}-{}", parcel.size, digest_of(parcel.bytes));
  parcel.cksum = cksum_of(parcel.bytes);
  parcel.is_void = parcel.bytes.empty();
}

std::vector<Parcel> Packer::divide(const std::string& top, const Tree& tree, Meter& meter) {
  const NamedLocks::Hold hold(readers_, {top}, [&] { meter.advance(0); });
  std::vector<const LocalFile*> small;
  for (const LocalFile& file : tree.files) {
    if (file.size < kLargeFileBytes) small.push_back(&file);
  }
  std::vector<Parcel> parcels = packs_as_before(top, small);
  std::stable_partition(small.begin(), small.end(), [](const LocalFile* file) { return S_ISDIR(file->mode); });
  add_new_packs(small, parcels);
  std::stable_partition(parcels.begin(), parcels.end(),
                        [](const Parcel& pack) { return S_ISDIR(pack.files[0]->mode); });
  read_unnamed(parcels, meter);
  remember(top, parcels);
  for (const LocalFile& file : tree.files) {
    if (file.size < kLargeFileBytes) continue;
    Parcel& large = parcels.emplace_back(Parcel{.files = {&file}, .size = file.size});
    if (file.size < kReadWhileSentBytes) read_large(large, meter);
  }
  return parcels;
}

// Takes their members out of `files`.
std::vector<Parcel> Packer::packs_as_before(const std::string& top, std::vector<const LocalFile*>& files) {
  std::unordered_map<std::uint64_t, const LocalFile*> loose;
  for (const LocalFile* file : files) loose.emplace(file->identity, file);
  std::vector<Parcel> packs;
  const std::lock_guard lock(mutex_);
  for (const KnownPack& known : packs_[top]) {
    if (!std::ranges::all_of(known.identities, [&](std::uint64_t each) { return loose.contains(each); })) continue;
    Parcel pack{.is_pack = true, .name = known.name, .size = known.size, .cksum = known.cksum, .facts = known.facts};
    for (const std::uint64_t identity : known.identities) pack.files.push_back(loose.extract(identity).mapped());
    packs.push_back(std::move(pack));
  }
  std::erase_if(files, [&](const LocalFile* file) { return !loose.contains(file->identity); });
  return packs;
}

void Packer::remember(const std::string& top, const std::vector<Parcel>& packs) {
  const std::lock_guard lock(mutex_);
  for (const KnownPack& old : packs_[top]) remembered_files_ -= old.identities.size();
  packs_.erase(top);
  if (remembered_files_ > kMaxRemembered) {
    packs_.clear();
    remembered_files_ = 0;
  }
  for (const Parcel& pack : packs) {
    if (pack.size < kLastingPackBytes) continue;
    const bool settled = pack.unread.empty() && std::ranges::all_of(pack.files, &LocalFile::settled);
    KnownPack known{.name = settled ? pack.name : "", .size = pack.size, .cksum = pack.cksum, .facts = pack.facts};
    for (const LocalFile* file : pack.files) known.identities.push_back(file->identity);
    remembered_files_ += pack.files.size();
    packs_[top].push_back(std::move(known));
  }
}

void Packer::recall(Parcel& parcel) {
  std::unique_lock lock(mutex_);
  const auto known = digests_.find(parcel.files[0]->identity);
  if (known == digests_.end()) return;
  const Sums sums = known->second;
  lock.unlock();
  name_large(parcel, parcel.files[0]->size, sums);
}

void Packer::read_large(Parcel& parcel, Meter& meter) {
  const LocalFile& file = *parcel.files[0];
  const NamedLocks::Hold hold(readers_, {"file " + file.path}, [&] { meter.advance(0); });
  recall(parcel);
  if (!parcel.name.empty()) return;
  const Fd input = open_input(file, parcel);
  parcel.is_void = !input;
  if (!input) return;
  Digest digest;
  Cksum cksum;
  read_blocks(input.get(), file.size, file.path, [&](std::string_view block) {
    digest.add(block);
    cksum.add(block);
    meter.advance(0);
  });
  name_large(parcel, cksum.size(), {digest.finish(), cksum.text()});
}

void Packer::name_large(Parcel& parcel, std::int64_t size, const Sums& sums) {
  const LocalFile& file = *parcel.files[0];
  parcel.size = size;
  parcel.name = fmt::format("{}-{}", size, sums.digest);
  parcel.cksum = sums.cksum;
  parcel.facts = {seen_fact(file.path, file.mode, sums.digest)};
  if (!file.settled || size != file.size) return;
  const std::lock_guard lock(mutex_);
  if (digests_.size() > kMaxRemembered / 4) digests_.clear();
  digests_[file.identity] = sums;
}

}  // namespace cjs
