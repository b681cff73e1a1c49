#include "link/child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/text.hpp"
#include "link/spawn.hpp"

namespace cjs {
namespace {

constexpr std::size_t kKeptMessageBytes = 4096;

std::string read_available(int fd) {
  std::array<char, 16384> buffer;
  const ssize_t count = read(fd, buffer.data(), buffer.size());
  return {buffer.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

// OpenSSH closes the descriptors that it inherits, so its children reach ours by name.
std::string path_of(const Fd& fd) { return fmt::format("/proc/{}/fd/{}", getpid(), fd.get()); }

}  // namespace

Child::Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("pipe");
  reader = Fd(ends[0]);
  writer = Fd(ends[1]);
}

Child::Child(const std::vector<std::string>& command, const LoginAttempt& attempt)
    : prompter_(attempt.prompter), stop_(attempt.stop) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("socketpair");
  socket_ = Fd(ends[0]);
  const Fd their_socket(ends[1]);
  Pipe errors;
  errors_ = std::move(errors.reader);
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  fcntl(errors_.get(), F_SETFL, O_NONBLOCK);

  std::vector<std::string> arguments;
  if (!attempt.login.is_local()) {
    arguments = {"SSH_ASKPASS=" + make_askpass(), "SSH_ASKPASS_REQUIRE=force"};
    if (environment_value("DISPLAY").empty()) arguments.emplace_back("DISPLAY=none");  // OpenSSH before 8.4 needs one
    if (!attempt.agent_socket.empty()) arguments.push_back("SSH_AUTH_SOCK=" + attempt.agent_socket);
  }
  arguments.insert(arguments.end(), command.begin(), command.end());
  pid_ = spawn_in_session("/usr/bin/env", arguments, their_socket.get(), errors.writer.get());
}

Child::~Child() {
  shutdown(socket_.get(), SHUT_RDWR);
  // One that ends by itself may leave a ControlMaster's proxy in its group, which must stay.
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (ends_within(std::chrono::milliseconds(signal == SIGTERM ? 500 : 2000))) return;
    kill(-pid_, signal);
  }
  ends_within(std::chrono::seconds(1));
}

bool Child::ends_within(std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (pid_ != 0 && waitpid(pid_, &status_, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  pid_ = 0;
  return true;
}

// It lives in memory, so a full or noexec file system cannot stop a login.
std::string Child::make_askpass() {
  askpass_ = Fd(memfd_create("cjs-askpass", MFD_CLOEXEC));
  if (!askpass_) throw_errno("memfd_create");
  write_all(askpass_.get(),
            fmt::format("#!/bin/sh\n"
                        "[ \"$SSH_ASKPASS_PROMPT\" = none ] && exit\n"
                        "printf '%s\\n' \"$1\" >{} && IFS= read -r answer <{} || kill $PPID\n"
                        "printf '%s\\n' \"$answer\"\n",
                        path_of(questions_.writer), path_of(answers_.reader)),
            "askpass");
  return path_of(askpass_);
}

void Child::answer_prompt() {
  std::string question = read_available(questions_.reader.get());
  if (question.ends_with('\n')) question.pop_back();
  const bool about_host_key = contains(question, "(yes/no");
  try {
    if (!prompter_) {
      throw LoginRefused(about_host_key ? "the host key is not known"
                                        : "the login asks \"" + last_lines(question) + "\"");
    }
    write_all(answers_.writer.get(), prompter_(question, about_host_key) + "\n", "askpass");
  } catch (const Error& error) {
    kill(-pid_, SIGKILL);
    throw LoginRefused(error.what());
  }
}

void Child::read_messages() {
  last_words_ += read_available(errors_.get());
  if (last_words_.size() > kKeptMessageBytes) last_words_.erase(0, last_words_.size() - kKeptMessageBytes);
}

bool Child::wait(short events, std::chrono::milliseconds limit, int wake_fd) {
  std::array<pollfd, 4> fds{{{socket_.get(), events, 0},
                             {errors_.get(), POLLIN, 0},
                             {questions_.reader.get(), POLLIN, 0},
                             {wake_fd, POLLIN, 0}}};
  if (poll(fds.data(), fds.size(), static_cast<int>(limit.count())) <= 0) return false;
  if ((fds[1].revents & POLLIN) != 0) {
    read_messages();
  } else if (fds[1].revents != 0) {
    errors_ = Fd();
  }
  if (fds[2].revents != 0) answer_prompt();
  return fds[0].revents != 0;
}

Printout Child::finish(std::chrono::seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::string output;
  while (std::chrono::steady_clock::now() < deadline && !stop_.stop_requested()) {
    if (!wait(POLLIN, std::chrono::milliseconds(100))) continue;
    const std::string more = read_available(socket());
    if (more.empty()) break;
    output += more;
  }
  const bool ended = ends_within(std::chrono::seconds(2)) && WIFEXITED(status_);
  read_messages();
  return {output, last_words_, ended ? WEXITSTATUS(status_) : -1};
}

void Child::throw_ended() {
  ends_within(std::chrono::milliseconds(500));
  for (int i = 0; i < 4; ++i) read_messages();  // all that a pipe holds
  const std::string words = last_lines(last_words_);
  if (contains(last_words_, "HOST IDENTIFICATION HAS CHANGED"))
    throw LoginRefused("the host key has changed: " + words);
  for (const char* refusal : {"Permission denied (", "Host key verification failed", "authentication failures"}) {
    if (contains(words, refusal)) throw LoginRefused(words);
  }
  throw LinkError(words.empty() ? "the connection was closed" : "the connection was closed: " + words);
}

std::string last_lines(std::string_view text) {
  constexpr std::size_t kLines = 3;
  constexpr std::size_t kLineBytes = 200;
  std::vector<std::string> lines;
  for (const std::string& line : split(text, '\n')) {
    if (trim(line).empty()) continue;
    if (lines.size() == kLines) lines.erase(lines.begin());
    lines.push_back(one_line(trim(line).substr(0, kLineBytes)));
  }
  return join(lines, " / ");
}

}  // namespace cjs
