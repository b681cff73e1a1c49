#include "daemon/ownership.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <thread>

#include "base/attempt.hpp"
#include "base/connection.hpp"
#include "base/text.hpp"

namespace cjs {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kKnockMs = 5000;

bool is_elsewhere(const std::vector<std::string>& owner) { return owner.size() == 2 && owner[0] != short_host_name(); }

Error runs_elsewhere(const std::string& directory, const std::vector<std::string>& owner) {
  return Error(fmt::format(
      "cannot connect to server: the core for {} runs on {}; use cjs there, or end it there with `cjs stop`", directory,
      owner.size() == 2 ? owner[0] + " as process " + owner[1] : "another machine"));
}

// Reads the directory, because NFS remembers for a while which names it has and lacks.
bool has_knock(const std::string& directory) {
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(directory, unreadable)) {
    if (entry.path().filename() == "knock") return true;
  }
  return false;
}

bool knock_is_answered(const std::string& directory) {
  write_file(directory + "/knock", "");
  for (const auto limit = steady_milliseconds() + kKnockMs; steady_milliseconds() < limit;) {
    std::this_thread::sleep_for(100ms);
    if (!has_knock(directory)) return true;
  }
  return false;
}

}  // namespace

std::optional<Ownership> Ownership::take(const std::string& directory) {
  const std::string path = directory + "/lock";
  Ownership ownership(directory, Fd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)));
  const int file = ownership.lock_.get();
  if (file < 0) throw_errno(path);
  struct flock whole {};
  whole.l_type = F_WRLCK;
  // Another core may be just starting, just ending, or about to make its socket again.
  for (const auto began = steady_milliseconds(); fcntl(file, F_SETLK, &whole) != 0; std::this_thread::sleep_for(5ms)) {
    if (errno != EAGAIN && errno != EACCES) throw_errno(path);
    if (Connection::open(directory + "/socket")) return std::nullopt;
    const auto owner = split_words(ownership.owner());
    if (steady_milliseconds() > began + (is_elsewhere(owner) ? 500 : 30'000)) throw runs_elsewhere(directory, owner);
  }
  if (const auto owner = split_words(ownership.owner()); is_elsewhere(owner) && knock_is_answered(directory)) {
    throw runs_elsewhere(directory, owner);
  }
  ownership.release();
  attempt("naming the core", [&] {
    write_all(file, fmt::format("{} {}\n", short_host_name(), getpid()), path);
    fsync(file);
  });
  return ownership;
}

std::string Ownership::owner() const {
  std::array<char, 300> text{};
  const ssize_t size = pread(lock_.get(), text.data(), text.size(), 0);
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

bool Ownership::defend() const {
  if (is_elsewhere(split_words(owner()))) return false;
  if (has_knock(directory_)) unlink((directory_ + "/knock").c_str());
  return true;
}

void Ownership::release() const {
  if (ftruncate(lock_.get(), 0) != 0) log_line("cannot clear " + directory_ + "/lock");
}

}  // namespace cjs
