// Child processes. Boost.Process is slow to compile, so only process.cpp includes it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

namespace cjs {

// A program in a session of its own, with default signals and only three descriptors. Its owner must wait for it.
class Process {
 public:
  // `command` starts with the program's path. Throws Error if it cannot be started.
  Process(const std::vector<std::string>& command, int input, int output, int errors);

  bool ends_within(std::chrono::milliseconds limit);
  // -1 if it still runs, or was killed.
  int exit_status() const;
  // Does nothing once it has ended.
  void signal_group(int signal) const;

 private:
  pid_t pid_ = 0;  // 0 once it is reaped
  int wait_status_ = -1;
};

// Runs a program that may leave a daemon behind. Returns all that either wrote to standard error before closing it.
std::string errors_from(const std::vector<std::string>& command);

}  // namespace cjs
