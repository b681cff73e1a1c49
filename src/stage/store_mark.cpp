#include "stage/store_mark.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/linux.hpp"
#include "base/system.hpp"
#include "stage/checksum.hpp"

namespace cjs {

// Inode numbers alone repeat between machines, so where no time of birth is kept the host's name stands in.
std::string store_mark(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw_errno(path);
  const auto born = time_of_birth(path);
  const std::string birth = born ? fmt::format("{}.{}", born->tv_sec, born->tv_nsec) : short_host_name();
  return digest_of(fmt::format("{} {}", status.st_ino, birth)).substr(0, 12);
}

}  // namespace cjs
