// cjs-core: one per user and state directory. With --detach it returns as soon as a core listens, and says on
// standard error if none can; without, it stays in the foreground.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/text.hpp"
#include "core/configure.hpp"
#include "core/dispatcher.hpp"
#include "core/housekeeper.hpp"
#include "core/lineage.hpp"
#include "core/ownership.hpp"
#include "core/services.hpp"
#include "core/verbs.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

using namespace std::chrono_literals;

// Leaves the caller's session, and lets go of all it had open but standard error.
void detach() {
  const pid_t child = fork();
  if (child < 0) throw_errno("fork");
  if (child > 0) std::_Exit(0);
  setsid();
  close_range(3, ~0U, 0);
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(nothing.get(), STDIN_FILENO);
  dup2(nothing.get(), STDOUT_FILENO);
}

void set_up_process(const std::string& directory) {
  umask(077);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGXFSZ, [](int) {});  // past `ulimit -f` a write fails; a handler, unlike SIG_IGN, is not inherited
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 16384));
  setrlimit(RLIMIT_NOFILE, &files);
  setenv("CJS_HOME", directory.c_str(), 1);
  if (chdir("/") != 0) throw_errno("/");
}

void accept_callers(boost::asio::posix::stream_descriptor& listener, CoreServices& services) {
  listener.async_wait(boost::asio::posix::stream_descriptor::wait_read, [&](const boost::system::error_code& closed) {
    if (closed) return;
    if (Fd caller(accept4(listener.native_handle(), nullptr, nullptr, SOCK_CLOEXEC)); caller) {
      attempt("serving a caller",
              [&] { std::thread(&CoreServices::answer, &services, Connection(std::move(caller))).detach(); });
    } else if (errno != EAGAIN) {
      std::this_thread::sleep_for(10ms);  // out of descriptors, for now
    }
    accept_callers(listener, services);
  });
}

// Every second. Clean-ups of /tmp and of home directories take sockets too.
void guard_directory(boost::asio::steady_timer& timer, const Ownership& ownership,
                     const std::function<void()>& listen_again, const std::string& socket) {
  timer.expires_after(1s);
  timer.async_wait([&](const boost::system::error_code&) {
    if (!ownership.defend()) {
      log_line("a core on another machine has taken over");
      std::_Exit(1);
    }
    if (access(socket.c_str(), F_OK) != 0 && errno == ENOENT) attempt("making the socket again", listen_again);
    guard_directory(timer, ownership, listen_again, socket);
  });
}

int run_core(bool detached) {
  const std::string directory = state_directory();
  std::string choice = environment_value("CJS_CONFIG");
  if (!choice.empty()) choice = std::filesystem::absolute(choice);
  if (detached) detach();
  set_up_process(directory);
  const auto ownership = Ownership::take(directory);
  if (!ownership && detached) return 0;
  if (!ownership) throw Error("a core already runs for " + directory);

  // Neither is ever destroyed: their threads run until the process ends.
  static Core* core = new Core(directory, [](const std::string& cluster) { return await_reach(*core, cluster)->site; });
  static auto* services = new CoreServices(*core);
  boost::asio::io_context events;
  boost::asio::signal_set signals(events, SIGTERM, SIGINT, SIGHUP);
  const std::string socket = directory + "/socket";
  boost::asio::posix::stream_descriptor listener(events, listen_at(socket).release());
  listener.non_blocking(true);
  const Fd log(open((directory + "/log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  Fd caller(detached ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3) : -1);
  if (detached) dup2(log ? log.get() : STDOUT_FILENO, STDERR_FILENO);
  log_line(fmt::format("cjs {} started as process {}", version(), getpid()));
  try {
    Lock lock(core->mutex);
    core->ssh_agent = environment_value("SSH_AUTH_SOCK");
    core->before_exit = [&ownership] { ownership->release(); };
    check_state_directory(*core);
    configure(*core, choice.empty() ? core->jobs.store().setting("config_choice") : choice);
    lock.unlock();
    serve_core_verbs(*core, *services);
    for (const auto make : ExtensionEntry::all()) core->extensions.push_back(make(*services));
  } catch (...) {
    if (detached) dup2(caller.get(), STDERR_FILENO);
    throw;
  }
  caller = Fd();  // whoever started us may go on

  {
    const Lock lock(core->mutex);
    core->is_ready = true;
    core->poke();
  }
  std::thread(run_dispatcher, std::ref(*core)).detach();
  std::thread(run_housekeeper, std::ref(*core)).detach();
  signals.async_wait([](const boost::system::error_code&, int) { stop_core(*core); });
  accept_callers(listener, *services);
  boost::asio::steady_timer timer(events);
  const std::function<void()> listen_again = [&] {
    if (const Lock lock(core->mutex); core->stopping) return;
    listener = boost::asio::posix::stream_descriptor(events, listen_at(socket).release());
    listener.non_blocking(true);
    accept_callers(listener, *services);
  };
  guard_directory(timer, *ownership, listen_again, socket);
  events.run();
  return 0;
}

}  // namespace
}  // namespace cjs

int main(int argc, char** argv) {
  const bool detached = argc == 2 && std::string_view(argv[1]) == "--detach";
  if (argc > 1 && !detached) {
    fmt::print(stderr, "usage: cjs-core [--detach]\nThe commands of cjs start it when they need it.\n");
    return 2;
  }
  try {
    return cjs::run_core(detached);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    std::_Exit(1);
  }
}
