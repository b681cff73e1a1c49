#include "pipeline/engine/contents.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/identity.hpp"

namespace cjs::pipeline {
namespace {

using Inodes = std::set<std::pair<dev_t, ino_t>>;

// A failing disk or a stale mount says nothing about the file.
[[noreturn]] void fail_to_read(const std::string& path, int cause) {
  const std::string message = path + ": " + std::generic_category().message(cause);
  if (cause == EACCES || cause == ELOOP || cause == ENAMETOOLONG) throw Unreadable(message);
  throw Error(message);
}

void add_members(const std::string& top, const std::string& below, Inodes& above, std::vector<Member>& members) {
  const std::string path = top + below;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return;
    fail_to_read(path, errno);
  }
  if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) members.push_back({below, status});
  if (!S_ISDIR(status.st_mode)) return;
  if (!above.emplace(status.st_dev, status.st_ino).second) fail_to_read(path, ELOOP);
  std::set<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator next(path, error), end; next != end; next.increment(error)) {
    names.insert(next->path().filename());
  }
  if (error) fail_to_read(path, error.value());
  for (const std::string& name : names) add_members(top, below + "/" + name, above, members);
  above.erase({status.st_dev, status.st_ino});
}

std::string file_stamp(const struct stat& status) {
  return fmt::format("{} {} {}.{} {}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                     nanoseconds_of(status.st_ctim));
}

}  // namespace

std::vector<Member> members_of(const std::string& path) {
  std::vector<Member> members;
  Inodes above;
  add_members(path, "", above, members);
  return members;
}

std::string stamp_of(const std::vector<Member>& members) {
  if (members.empty()) return "";
  if (S_ISREG(members[0].status.st_mode)) return file_stamp(members[0].status);
  Digest digest;
  for (const auto& [below, status] : members) {
    digest.add(below + '\0' + (S_ISREG(status.st_mode) ? file_stamp(status) : "") + '\0');
  }
  return digest.finish();
}

std::string stamp_of(const std::string& path) {
  try {
    return stamp_of(members_of(path));
  } catch (const Unreadable&) {
    return "unreadable";
  }
}

bool is_same_stamp(const std::string& stored, const std::string& present) {
  return stored == present || present.starts_with(stored + " ");
}

bool has_settled(const std::vector<Member>& members) {
  constexpr Seconds kCoarsestClock = 2;
  const Seconds latest = now() - kCoarsestClock;
  return std::ranges::all_of(members, [&](const Member& member) { return member.status.st_ctim.tv_sec < latest; });
}

std::string content_digest(const std::string& path, const std::vector<Member>& members, const ContentReader* reader) {
  Digest digest;
  for (const Member& member : members) {
    if (reader != nullptr) reader->begin(member);
    digest.add(member.below + '\0');
    if (S_ISDIR(member.status.st_mode)) continue;
    digest.add(fmt::format("{} {}\n", member.status.st_mode & S_IXUSR, member.status.st_size));
    const std::string name = path + member.below;
    const Fd file(open(name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file) fail_to_read(name, errno);
    read_blocks(file.get(), member.status.st_size, name, [&](std::string_view block) {
      digest.add(block);
      if (reader != nullptr) reader->block(block);
    });
  }
  return digest.finish();
}

std::string content_digest(const std::string& path) {
  try {
    const std::vector<Member> members = members_of(path);
    return members.empty() ? "" : content_digest(path, members);
  } catch (const Unreadable&) {
    return "";
  }
}

}  // namespace cjs::pipeline
