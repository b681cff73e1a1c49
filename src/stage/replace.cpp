#include "stage/replace.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/linux.hpp"
#include "stage/identity.hpp"

namespace cjs {
namespace {

bool is_taken() {
  errno = EEXIST;
  return false;
}

// As NFS and FUSE answer a rename with flags.
bool lacks_flags() { return errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP; }

}  // namespace

bool is_still(int directory, const std::string& name, const struct stat& old) {
  struct stat status {};
  return fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 && mark_of(status) == mark_of(old);
}

bool rename_to_free_name(const std::string& from, int directory, const std::string& name) {
  if (rename_unless_taken(from, directory, name) == 0) return true;
  if (!lacks_flags()) return false;
  if (linkat(AT_FDCWD, from.c_str(), directory, name.c_str(), 0) == 0) {
    unlink(from.c_str());
    return true;
  }
  if (errno != EPERM && !lacks_flags()) return false;
  // It has no hard links either.
  struct stat status {};
  if (fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return is_taken();
  return errno == ENOENT && renameat(AT_FDCWD, from.c_str(), directory, name.c_str()) == 0;
}

// The two change places, so that what was displaced can be looked at, and put back.
bool rename_over(const std::string& from, int directory, const std::string& name, const struct stat& old) {
  const auto exchange = [&] { return exchange_names(from, directory, name) == 0; };
  if (!is_still(directory, name, old)) return is_taken();
  if (!exchange()) {
    if (errno == ENOENT) return is_taken();
    return lacks_flags() && renameat(AT_FDCWD, from.c_str(), directory, name.c_str()) == 0;
  }
  if (is_still(AT_FDCWD, from, old)) {
    unlink(from.c_str());
    return true;
  }
  if (exchange()) return is_taken();
  // Its name has been removed meanwhile. The displaced file must outlive our temporary.
  renameat(AT_FDCWD, from.c_str(), directory, (name + ".displaced").c_str());
  errno = EIO;
  return false;
}

}  // namespace cjs
