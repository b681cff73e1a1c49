#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "link/child.hpp"
#include "link/stream.hpp"

namespace cjs {
namespace {

// What login(1) would set. The handshake turns the shell into a login shell.
std::vector<std::string> local_shell_command() {
  std::string shell = login_shell();
  if (shell.ends_with("/nologin") || shell.ends_with("/false") || access(shell.c_str(), X_OK) != 0) shell = "/bin/sh";
  return {"-i",
          "HOME=" + home_directory(),
          "USER=" + user_name(),
          "LOGNAME=" + user_name(),
          "SHELL=" + shell,
          "PATH=/usr/local/bin:/usr/bin:/bin",
          "/bin/sh"};
}

class ProcessStream final : public Stream {
 public:
  explicit ProcessStream(const LoginAttempt& attempt)
      : local_(attempt.login.is_local()), child_(local_ ? local_shell_command() : attempt.login.command, attempt) {}

  std::size_t write(std::string_view bytes) override {
    const ssize_t count = send(child_.socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) throw_once_ended();
    return count < 0 ? 0 : static_cast<std::size_t>(count);
  }

  std::string_view read() override {
    child_.attend();
    const ssize_t count = recv(child_.socket(), buffer_.data(), buffer_.size(), 0);
    if (count > 0) return {buffer_.data(), static_cast<std::size_t>(count)};
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) throw_once_ended();
    return {};
  }

  Wait next_wait(std::chrono::milliseconds limit, bool writing) const override {
    if (broken_ms_) return {std::chrono::milliseconds(5)};
    Wait wait = child_.next_wait(limit);
    if (writing) wait.to_write = child_.socket();
    return wait;
  }

  bool hang_up() override { return child_.hang_up(); }
  void logged_in() override { child_.stop_asking(); }
  bool heard() override { return local_; }  // there is no line that could fail

 private:
  // The socket breaks before the program has said why.
  void throw_once_ended() {
    if (!broken_ms_) broken_ms_ = steady_milliseconds();
    if (child_.ends_within({}) || steady_milliseconds() - *broken_ms_ > Child::kLastWordsTime.count()) {
      child_.throw_ended();
    }
  }

  bool local_;
  std::optional<std::int64_t> broken_ms_;
  Child child_;
  std::string buffer_ = std::string(std::size_t{256} << 10, '\0');
};

}  // namespace

std::unique_ptr<Stream> open_process_stream(const LoginAttempt& attempt) {
  return std::make_unique<ProcessStream>(attempt);
}

}  // namespace cjs
