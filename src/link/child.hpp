// A program that carries a link: the local shell, a `command:`, or a proxy.
//
// It has no terminal. Left like that, OpenSSH answers every password prompt with an empty line, three times, and sites
// lock accounts for less. So it is given an SSH_ASKPASS that passes the question to us: we put it to the user, or, if
// no one is there, end the program before it has answered.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "base/wire.hpp"
#include "link/stream.hpp"
#include "process/process.hpp"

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
  // For its output, a prompt or a message.
  Wait next_wait(std::chrono::milliseconds limit) const;
  // Deals with any prompt and messages.
  void attend();
  // Says whether output, or the end of it, has come.
  bool await_output(std::chrono::milliseconds limit);
  void stop_asking() { prompter_ = nullptr; }
  // For a program that only prints: waits for its end. The status is -1 if it takes too long.
  Printout finish(std::chrono::seconds limit);
  bool ends_within(std::chrono::milliseconds limit) { return process_->ends_within(limit); }
  // Throws the error that its last words amount to. It should first be given kLastWordsTime to end.
  [[noreturn]] void throw_ended();
  // Closes its input, and as time passes signals it. Does not block: to be repeated until it returns true.
  bool hang_up();

  static constexpr std::chrono::milliseconds kLastWordsTime{500};

 private:
  struct Pipe {
    Pipe();
    Fd reader;
    Fd writer;
  };

  std::string make_askpass();
  void answer_prompt();
  void read_messages();

  Prompter prompter_;
  std::stop_token stop_;
  Fd socket_;
  Fd errors_;
  Fd askpass_;
  Pipe questions_;
  Pipe answers_;
  std::string last_words_;
  std::unique_ptr<Process> process_;
  std::optional<std::int64_t> hung_up_ms_;
  int last_signal_ = 0;
};

// The last few lines of a program's output, on one line.
std::string last_lines(std::string_view text);

}  // namespace cjs
