#include "stage/disk.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <limits>
#include <set>

#include "base/linux.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"

namespace cjs {

// For many files, one sync of each file system is far quicker than one of each file.
void flush_to_disk(const std::vector<std::string>& paths) {
  constexpr std::size_t kFewFiles = 16;
  const bool few = paths.size() <= kFewFiles;
  std::set<std::string> directories;
  std::set<dev_t> devices;
  for (const std::string& path : paths) {
    if (!few && !directories.insert(parent_of(path)).second) continue;
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) continue;
    if (few ? status.st_size == 0 && S_ISREG(status.st_mode) : !devices.insert(status.st_dev).second) continue;
    if ((few ? fsync(file.get()) : sync_file_system(file.get())) != 0 && errno != EINVAL) throw_errno(path);
  }
}

void append_file(const std::string& from, const std::string& to, std::int64_t skipped) {
  const Fd source(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source || lseek(source.get(), skipped, SEEK_SET) < 0) throw_errno(from);
  Fd target(open(to.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!target || lseek(target.get(), 0, SEEK_END) < 0) throw_errno(to);
  read_blocks(source.get(), std::numeric_limits<std::int64_t>::max(), from,
              [&](std::string_view block) { write_with_holes(target.get(), block, to); });
  if (close(target.release()) != 0) throw_errno(to);
}

std::string digest_at(const std::string& path, std::int64_t offset) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || lseek(file.get(), offset, SEEK_SET) < 0) return "";
  Digest digest;
  read_blocks(file.get(), status.st_size + 1, path, [&](std::string_view block) { digest.add(block); });
  return digest.finish();
}

}  // namespace cjs
