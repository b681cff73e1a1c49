#include <poll.h>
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
    if (count < 0 && errno != EAGAIN && errno != EINTR) child_.throw_ended();
    return count < 0 ? 0 : static_cast<std::size_t>(count);
  }

  std::string_view read(std::chrono::milliseconds limit, int wake_fd, bool writing) override {
    if (!child_.wait(writing ? POLLIN | POLLOUT : POLLIN, limit, wake_fd)) return {};
    const ssize_t count = recv(child_.socket(), buffer_.data(), buffer_.size(), 0);
    if (count > 0) return {buffer_.data(), static_cast<std::size_t>(count)};
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) child_.throw_ended();
    return {};
  }

  void logged_in() override { child_.stop_asking(); }
  bool heard() override { return local_; }  // there is no line that could fail

 private:
  bool local_;
  Child child_;
  std::string buffer_ = std::string(std::size_t{256} << 10, '\0');
};

}  // namespace

std::unique_ptr<Stream> open_process_stream(const LoginAttempt& attempt) {
  return std::make_unique<ProcessStream>(attempt);
}

}  // namespace cjs
