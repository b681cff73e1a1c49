#include "process/process.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// Where the C library is too old to name it, Boost would catch SIGCHLD instead, and so interrupt other threads' calls.
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

// Boost.Process 1.81 uses these without including them.
#include <boost/optional.hpp>
#include <boost/type_traits/decay.hpp>
#include <boost/type_traits/is_convertible.hpp>
// The rest.
#include <boost/asio/connect_pipe.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/readable_pipe.hpp>
#include <boost/asio/writable_pipe.hpp>
#include <boost/process/v2/posix/vfork_launcher.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/stdio.hpp>
#include <csignal>
#include <thread>

#include "base/linux.hpp"
#include "base/system.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

namespace asio = boost::asio;
namespace process = boost::process::v2;
using boost::system::error_code;

// Between vfork and exec: system calls only.
struct InOwnSession {
  static error_code on_exec_setup(auto& /*launcher*/, const auto& /*program*/, const auto& /*arguments*/) {
    setsid();
    // Libraries open descriptors without O_CLOEXEC, and Boost misses some.
    close_other_descriptors(Closing::on_exec);
    for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    return {};
  }
  // Boost would call exit(), and so run the parent's destructors.
  static void on_exec_error(auto&&... /*details*/) { _exit(127); }
};

}  // namespace

// Boost allocates in the child. After fork(), that can wait for ever for a lock that another thread had, as it does
// under ASan; after vfork() the thread lets go. It also restarts the context's services there, so the context is new.
Process::Process(const std::vector<std::string>& command, int input, int output, int errors) {
  asio::io_context context;
  process::posix::vfork_launcher launch;
  error_code error;
  try {
    launch(context.get_executor(), error, command.front(), std::vector(command.begin() + 1, command.end()),
           process::process_stdio{input, output, errors}, InOwnSession{})
        .detach();
  } catch (const boost::system::system_error& failure) {
    if (launch.pid <= 0) error = failure.code();  // otherwise it runs, and only lacks a pidfd
  }
  pid_ = std::max(launch.pid, 0);
  if (!error) return;
  ends_within(std::chrono::seconds(1));
  throw Error(command.front() + ": " + error.message());
}

// Boost's wait needs a pidfd, which Linux before 5.3 lacks, as does a process that is out of descriptors.
bool Process::ends_within(std::chrono::milliseconds limit) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (auto pause = 100us; pid_ != 0 && waitpid(pid_, &wait_status_, WNOHANG) == 0;
       pause = std::min(2 * pause, 5000us)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  pid_ = 0;
  return true;
}

int Process::exit_status() const { return WIFEXITED(wait_status_) ? WEXITSTATUS(wait_status_) : -1; }

void Process::signal_group(int signal) const {
  if (pid_ != 0) kill(-pid_, signal);
}

std::string errors_from(const std::vector<std::string>& command) {
  constexpr std::size_t kMaxBytes = 1 << 20;
  asio::io_context context;
  asio::readable_pipe ours(context);
  asio::writable_pipe theirs(context);
  asio::connect_pipe(ours, theirs);
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  Process child(command, nothing.get(), nothing.get(), theirs.native_handle());
  theirs.close();
  std::string said;
  error_code end_of_file;
  asio::read(ours, asio::dynamic_buffer(said, kMaxBytes), end_of_file);
  child.ends_within(std::chrono::seconds(10));
  return said;
}

}  // namespace cjs
