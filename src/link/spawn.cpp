#include "link/spawn.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <csignal>

#include "link/link.hpp"

namespace cjs {

pid_t spawn_in_session(const std::string& program, const std::vector<std::string>& arguments, int in_and_out,
                       int errors) {
  namespace process = boost::process;
  // Between fork and exec in a threaded program: system calls only.
  const auto prepare = [=](auto& /*executor*/) {
    setsid();
    dup2(in_and_out, STDIN_FILENO);
    dup2(in_and_out, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    // Libraries open descriptors without O_CLOEXEC. Linux before 5.11 lacks the single call.
    if (close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {
      for (int fd = 3; fd < 4096; ++fd) fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
  };
  try {
    process::child child(process::exe = program, process::args = arguments, process::extend::on_exec_setup = prepare);
    child.detach();
    return child.id();
  } catch (const process::process_error& error) {
    throw LinkError("cannot start " + program + ": " + error.what());
  }
}

}  // namespace cjs
