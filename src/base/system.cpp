#include "base/system.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <system_error>

#include "base/linux.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

template <class Key>
std::optional<SystemUser> look_up_user(int (*look_up)(Key, passwd*, char*, std::size_t, passwd**), Key key) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> buffer{};
  errno = look_up(key, &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) return std::nullopt;
  return SystemUser{entry.pw_name, entry.pw_dir, entry.pw_shell};
}

std::string account_field(std::string SystemUser::*field, const std::string& otherwise) {
  const std::string value = find_user(geteuid()).value_or(SystemUser{}).*field;
  return value.empty() ? otherwise : value;
}

}  // namespace

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

void throw_errno(const std::string& what) {
  const int cause = errno;
  throw Error(what + ": " + std::generic_category().message(cause));
}

std::string read_all(int fd, const std::string& name, std::size_t limit) {
  std::string bytes;
  std::array<char, 65536> buffer;
  while (const ssize_t count = read(fd, buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_errno(name);
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
    if (bytes.size() > limit) {
      throw Error(name + ": larger than the limit of " + human_bytes(static_cast<std::int64_t>(limit)));
    }
  }
  return bytes;
}

std::string read_file(const std::string& path, std::size_t limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_errno(path);
  return read_all(file.get(), path, limit);
}

void write_all(int fd, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_errno(name);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void write_file(const std::string& path, std::string_view bytes, unsigned mode) {
  const std::string directory = std::filesystem::absolute(path).parent_path();
  const std::string temporary = directory + "/.cjs-" + random_hex(12);
  const Fd file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) throw_errno(path);
  try {
    write_all(file.get(), bytes, path);
    if (fsync(file.get()) != 0 || rename(temporary.c_str(), path.c_str()) != 0) throw_errno(path);
  } catch (const Error&) {
    unlink(temporary.c_str());
    throw;
  }
  fsync(Fd(open(directory.c_str(), O_RDONLY | O_CLOEXEC)).get());
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

StringMap environment() {
  StringMap variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const auto equals = text.find('='); equals != std::string_view::npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

std::optional<SystemUser> find_user(std::uint32_t uid) { return look_up_user(getpwuid_r, uid); }

std::optional<SystemUser> find_user(const std::string& name) { return look_up_user(getpwnam_r, name.c_str()); }

std::string user_name() {
  static const std::string name = account_field(&SystemUser::name, std::to_string(geteuid()));
  return name;
}

std::string home_directory() {
  const std::string home = environment_value("HOME");
  return home.empty() ? account_field(&SystemUser::home, "/") : home;
}

std::string login_shell() { return account_field(&SystemUser::shell, "/bin/sh"); }

std::string short_host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  const std::string_view full = name.data();
  return std::string(full.substr(0, full.find('.')));
}

std::string program_directory() {
  const auto directory = std::filesystem::path(program_path()).parent_path();
  std::error_code missing;
  // Slurm's commands have a directory of their own, below that of the rest.
  const bool is_below = directory.filename() == "slurm" && !std::filesystem::exists(directory / "cjs-core", missing);
  return is_below ? directory.parent_path() : directory;
}

std::string state_directory() {
  std::string directory = environment_value("CJS_HOME");
  if (directory.empty()) {
    const std::string xdg = environment_value("XDG_STATE_HOME");
    directory = (xdg.starts_with('/') ? xdg : home_directory() + "/.local/state") + "/cjs";
  }
  directory = std::filesystem::absolute(directory);
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) throw Error(directory + ": " + error.message());
  struct stat status {};
  if (stat(directory.c_str(), &status) != 0) throw_errno(directory);
  if (status.st_uid != geteuid()) throw Error(directory + ": the state directory belongs to another user");
  if ((status.st_mode & 0777) != 0700 && chmod(directory.c_str(), 0700) != 0) throw_errno(directory);
  return directory;
}

Seconds now() { return std::time(nullptr); }

std::int64_t steady_milliseconds() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(steady_clock::now().time_since_epoch()).count();
}

std::string_view version() { return CJS_VERSION; }

void log_line(std::string_view message) {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%F %T", localtime_r(&time.tv_sec, &local));
  const std::string line = fmt::format("{}.{:03} {}\n", stamp.data(), time.tv_nsec / 1'000'000, one_line(message));
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());  // a full disk stops nothing
}

}  // namespace cjs
