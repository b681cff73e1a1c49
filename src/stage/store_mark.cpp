#include "stage/store_mark.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/system.hpp"
#include "stage/checksum.hpp"

namespace cjs {

// Inode numbers alone repeat between machines, so where no time of birth is kept the host's name stands in.
std::string store_mark(const std::string& path) {
  struct statx status {};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &status) != 0) throw_errno(path);
  const std::string birth = (status.stx_mask & STATX_BTIME) == 0
                                ? short_host_name()
                                : fmt::format("{}.{}", status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
  return digest_of(fmt::format("{} {}", status.stx_ino, birth)).substr(0, 12);
}

}  // namespace cjs
