#include "link/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/linux.hpp"
#include "base/text.hpp"

namespace cjs {
namespace {

constexpr std::size_t kKeptMessageBytes = 4096;

// Closes `fd` at its end.
std::string read_available(Fd& fd) {
  std::array<char, 16384> buffer;
  const ssize_t count = fd ? read(fd.get(), buffer.data(), buffer.size()) : 0;
  if (count == 0) fd = Fd();
  return {buffer.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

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
  for (const Fd* fd : {&socket_, &errors_, &questions_.reader}) fcntl(fd->get(), F_SETFL, O_NONBLOCK);

  std::vector<std::string> arguments{"/usr/bin/env"};
  if (!attempt.login.is_local()) {
    arguments.insert(arguments.end(), {"SSH_ASKPASS=" + make_askpass(), "SSH_ASKPASS_REQUIRE=force"});
    if (environment_value("DISPLAY").empty()) arguments.emplace_back("DISPLAY=none");  // OpenSSH before 8.4 needs one
    if (!attempt.agent_socket.empty()) arguments.push_back("SSH_AUTH_SOCK=" + attempt.agent_socket);
  }
  arguments.insert(arguments.end(), command.begin(), command.end());
  process_ = std::make_unique<Process>(arguments, their_socket.get(), their_socket.get(), errors.writer.get());
}

Child::~Child() {
  while (!hang_up()) ends_within(std::chrono::milliseconds(100));
}

bool Child::hang_up() {
  constexpr std::int64_t kTerminateMs = 500;
  constexpr std::int64_t kKillMs = 2500;
  constexpr std::int64_t kGiveUpMs = 3500;
  shutdown(socket_.get(), SHUT_RDWR);
  if (!hung_up_ms_) hung_up_ms_ = steady_milliseconds();
  const std::int64_t waited = steady_milliseconds() - *hung_up_ms_;
  // One that ends by itself may leave a ControlMaster's proxy in its group, which must stay.
  if (ends_within({})) return true;
  if (waited < kTerminateMs) return false;
  const int signal = waited < kKillMs ? SIGTERM : SIGKILL;
  if (std::exchange(last_signal_, signal) == signal) return waited >= kGiveUpMs;
  process_->signal_group(signal);
  return false;
}

// It lives in memory, so a full or noexec file system cannot stop a login. OpenSSH closes the descriptors that it
// inherits, so its children reach ours by name.
std::string Child::make_askpass() {
  askpass_ = memory_file("cjs-askpass");
  write_all(askpass_.get(),
            fmt::format("#!/bin/sh\n"
                        "[ \"$SSH_ASKPASS_PROMPT\" = none ] && exit\n"
                        "printf '%s\\n' \"$1\" >{} && IFS= read -r answer <{} || kill $PPID\n"
                        "printf '%s\\n' \"$answer\"\n",
                        shared_path_of(questions_.writer), shared_path_of(answers_.reader)),
            "askpass");
  return shared_path_of(askpass_);
}

void Child::answer_prompt() {
  std::string question = read_available(questions_.reader);
  if (question.empty()) return;
  if (question.ends_with('\n')) question.pop_back();
  const bool about_host_key = contains(question, "(yes/no");
  try {
    if (!prompter_) {
      throw LoginRefused(about_host_key ? "the host key is not known"
                                        : "the login asks \"" + last_lines(question) + "\"");
    }
    write_all(answers_.writer.get(), prompter_(question, about_host_key) + "\n", "askpass");
  } catch (const Error& error) {
    process_->signal_group(SIGKILL);
    throw LoginRefused(error.what());
  }
}

void Child::read_messages() {
  last_words_ += read_available(errors_);
  if (last_words_.size() > kKeptMessageBytes) last_words_.erase(0, last_words_.size() - kKeptMessageBytes);
}

Wait Child::next_wait(std::chrono::milliseconds limit) const {
  Wait wait{limit, {socket_.get(), questions_.reader.get()}};
  if (errors_) wait.to_read.push_back(errors_.get());
  return wait;
}

void Child::attend() {
  read_messages();
  answer_prompt();
}

bool Child::await_output(std::chrono::milliseconds limit) {
  wait_here(next_wait(limit));
  attend();
  char byte = 0;
  return recv(socket_.get(), &byte, 1, MSG_PEEK) >= 0 || errno != EAGAIN;
}

Printout Child::finish(std::chrono::seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::string output;
  while (std::chrono::steady_clock::now() < deadline && !stop_.stop_requested()) {
    if (!await_output(std::chrono::milliseconds(100))) continue;
    const std::string more = read_available(socket_);
    if (more.empty()) break;
    output += more;
  }
  ends_within(std::chrono::seconds(2));
  read_messages();
  return {output, last_words_, process_->exit_status()};
}

void Child::throw_ended() {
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
