// Whether a file is still the one that was seen. These numbers are stored, so they must stay as they are.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>

namespace cjs {

inline std::int64_t nanoseconds_of(const timespec& time) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

inline std::int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline std::uint64_t hash_of(std::initializer_list<std::int64_t> facts) {
  std::uint64_t hash = 0;
  for (const std::int64_t fact : facts) {
    hash = (hash ^ static_cast<std::uint64_t>(fact)) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  }
  return hash;
}

// It stays the same through a rename or a new hard link. The device is left out: its number may change at a reboot.
inline std::uint64_t mark_of(const struct stat& status) {
  return hash_of(
      {status.st_mode, status.st_size, static_cast<std::int64_t>(status.st_ino), nanoseconds_of(status.st_mtim)});
}

// It changes with any change, however well hidden. A directory's times change with every result, and do not count.
inline std::uint64_t identity_of(const struct stat& status) {
  return S_ISDIR(status.st_mode)
             ? hash_of({status.st_mode})
             : hash_of({static_cast<std::int64_t>(mark_of(status)), nanoseconds_of(status.st_ctim)});
}

}  // namespace cjs
