// A program that carries a link: the local shell, a `command:`, or a proxy.
//
// It has no terminal. Left like that, OpenSSH answers every password prompt with an empty line, three times, and sites
// lock accounts for less. So it is given an SSH_ASKPASS that passes the question to us: we put it to the user, or, if
// no one is there, end the program before it has answered.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "base/wire.hpp"
#include "link/stream.hpp"

namespace cjs {

class Child {
 public:
  // `command` may start with env(1)'s arguments. It runs in a session of its own, with default signals.
  Child(const std::vector<std::string>& command, const LoginAttempt& attempt);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Its standard input and output. Does not block.
  int socket() const { return socket_.get(); }
  // Waits for `events` on the socket, or for `wake_fd`, and says whether they came. Deals with prompts and messages.
  bool wait(short events, std::chrono::milliseconds limit, int wake_fd = -1);
  void stop_asking() { prompter_ = nullptr; }
  // For a program that only prints: waits for its end. The status is -1 if it takes too long.
  Printout finish(std::chrono::seconds limit);
  // Throws the error that its last words amount to.
  [[noreturn]] void throw_ended();

 private:
  struct Pipe {
    Pipe();
    Fd reader;
    Fd writer;
  };

  std::string make_askpass();
  void answer_prompt();
  void read_messages();
  bool ends_within(std::chrono::milliseconds limit);

  Prompter prompter_;
  std::stop_token stop_;
  Fd socket_;
  Fd errors_;
  Fd askpass_;
  Pipe questions_;
  Pipe answers_;
  std::string last_words_;
  pid_t pid_ = 0;  // 0 once it is reaped
  int status_ = -1;
};

// The last few lines of a program's output, on one line.
std::string last_lines(std::string_view text);

}  // namespace cjs
