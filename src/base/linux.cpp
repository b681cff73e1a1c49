// The packages run on glibc 2.17, which has no functions for the newer system calls.
#include "base/linux.hpp"

#include <asm/unistd.h>
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <linux/memfd.h>
#include <linux/stat.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstring>
#include <filesystem>

namespace cjs {
namespace {

// From <linux/fs.h>, which clashes with glibc's headers.
constexpr unsigned kRenameNoReplace = 1;
constexpr unsigned kRenameExchange = 2;

int rename_with(unsigned flags, const std::string& from, int directory, const std::string& name) {
  return static_cast<int>(syscall(__NR_renameat2, AT_FDCWD, from.c_str(), directory, name.c_str(), flags));
}

}  // namespace

const int kOpenToSearch = O_PATH;

std::string program_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

double seconds_since_boot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// close_range() would need Linux 5.11, and opendir() allocates.
void close_other_descriptors(Closing when) {
  const Fd directory(open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) std::array<char, 4096> entries;
  for (long size = 0; (size = syscall(__NR_getdents64, directory.get(), entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
      at += entry->d_reclen;
      int fd = 0;
      std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), fd);
      if (fd <= STDERR_FILENO || fd == directory.get()) continue;
      when == Closing::now ? close(fd) : fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
  }
}

std::string own_path_of(const Fd& fd) { return fmt::format("/proc/self/fd/{}", fd.get()); }

std::string shared_path_of(const Fd& fd) { return fmt::format("/proc/{}/fd/{}", getpid(), fd.get()); }

Fd memory_file(const char* label) {
  Fd file(static_cast<int>(syscall(__NR_memfd_create, label, MFD_CLOEXEC)));
  if (!file) throw_errno("memfd_create");
  return file;
}

int rename_unless_taken(const std::string& from, int directory, const std::string& name) {
  return rename_with(kRenameNoReplace, from, directory, name);
}

int exchange_names(const std::string& from, int directory, const std::string& name) {
  return rename_with(kRenameExchange, from, directory, name);
}

int sync_file_system(int fd) { return syncfs(fd); }

std::optional<timespec> time_of_birth(const std::string& path) {
  struct statx status {};
  if (syscall(__NR_statx, AT_FDCWD, path.c_str(), 0, STATX_BTIME, &status) != 0 && errno != ENOSYS) throw_errno(path);
  if ((status.stx_mask & STATX_BTIME) == 0) return std::nullopt;
  return timespec{status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
}

// Linux refuses a read lease on a file that is open for writing. Network file systems refuse one for other reasons too.
bool is_being_written(const std::string& path) {
  constexpr std::array<std::int64_t, 5> kLocal{EXT4_SUPER_MAGIC, 0x58465342 /* XFS */, BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
                                               OVERLAYFS_SUPER_MAGIC};
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct statfs system {};
  if (!file || fstatfs(file.get(), &system) != 0 || std::ranges::count(kLocal, system.f_type) == 0) return false;
  fcntl(file.get(), F_SETSIG, SIGURG);  // a writer that breaks the lease would otherwise end us with SIGIO
  const bool refused = fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
  fcntl(file.get(), F_SETLEASE, F_UNLCK);
  return refused;
}

std::optional<uid_t> user_of_peer(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid;
}

bool peer_has_hung_up(int socket) {
  pollfd watched{socket, POLLRDHUP, 0};
  return poll(&watched, 1, 0) > 0;
}

}  // namespace cjs
