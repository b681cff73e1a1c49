// The few things cjs asks of this machine, with failures thrown as Error.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "cjs/job.hpp"

namespace cjs {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Throws "what: <errno's text>".
[[noreturn]] void throw_errno(const std::string& what);

// Reads to the end, and refuses more than `limit` bytes. `name` is for messages.
std::string read_all(int fd, const std::string& name, std::size_t limit);
std::string read_file(const std::string& path, std::size_t limit = std::size_t{1} << 30);
void write_all(int fd, std::string_view bytes, const std::string& name);
// The file appears whole and on disk, or not at all.
void write_file(const std::string& path, std::string_view bytes, unsigned mode = 0600);

std::string environment_value(const char* name);  // empty if unset
StringMap environment();

struct SystemUser {
  std::string name;
  std::string home;
  std::string shell;
};
// Through the C library, and so from LDAP or sssd as well. Nothing if there is no such user; errno is then 0, unless
// the lookup itself failed.
std::optional<SystemUser> find_user(std::uint32_t uid);
std::optional<SystemUser> find_user(const std::string& name);

std::string user_name();
std::string home_directory();
std::string login_shell();
std::string short_host_name();
std::string program_directory();
// $CJS_HOME, else the XDG state directory. Made with mode 0700 if need be.
std::string state_directory();

Seconds now();
std::int64_t steady_milliseconds();
std::string_view version();

// A line with the time on standard error, which in the core is its log file.
void log_line(std::string_view message);

}  // namespace cjs
