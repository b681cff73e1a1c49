// cjs-core: one per user and state directory. With --detach it returns as soon as a core listens, and says on
// standard error if none can; without, it stays in the foreground.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/linux.hpp"
#include "daemon/housekeeper.hpp"
#include "daemon/ownership.hpp"
#include "daemon/services.hpp"
#include "daemon/verbs.hpp"

namespace cjs {
namespace {

// Leaves the caller's session, and lets go of all it had open but standard error.
void detach() {
  const pid_t child = fork();
  if (child < 0) throw_errno("fork");
  if (child > 0) std::_Exit(0);
  setsid();
  close_other_descriptors(Closing::now);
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

int run_core(bool detached) {
  const std::string directory = state_directory();
  std::string choice = environment_value("CJS_CONFIG");
  if (!choice.empty()) choice = std::filesystem::absolute(choice);
  if (detached) detach();
  set_up_process(directory);
  const auto ownership = Ownership::take(directory);
  if (!ownership && detached) return 0;
  if (!ownership) throw Error("a core already runs for " + directory);

  const Fd log(open((directory + "/log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  Fd caller(detached ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3) : -1);
  if (detached) dup2(log ? log.get() : STDOUT_FILENO, STDERR_FILENO);
  log_line(fmt::format("cjs {} started as process {}", version(), getpid()));
  const auto or_exit = [&](const auto& work) {
    try {
      work();
    } catch (const std::exception& error) {
      if (detached) dup2(caller.get(), STDERR_FILENO);
      fmt::print(stderr, "{}\n", error.what());
      std::_Exit(1);
    }
  };

  // Neither is ever destroyed: their threads run until the process ends.
  static Daemon* daemon = nullptr;
  static CoreServices* services = nullptr;
  or_exit([&] {
    daemon = new Daemon(directory);
    services = new CoreServices(*daemon);
    daemon->listen();
  });
  const auto stop = [&] { stop_daemon(*daemon, *ownership); };

  // Extensions visit the loop while they are made, so it must be running.
  std::thread([&] {
    or_exit([&] {
      services->config_files.refresh(choice.empty() ? std::nullopt : std::optional(choice));
      serve_core_verbs(*daemon, *services);
      services->serve("stop", [&](Connection&) { stop(); });
      for (const auto make : ExtensionEntry::all()) daemon->extensions.push_back(make(*services));
    });
    caller = Fd();  // whoever started us may go on
    daemon->is_ready = true;
    daemon->is_ready.notify_all();
    attempt("starting", [] { daemon->send(engine::Want{}); });
    run_housekeeper(*daemon, services->config_files, *ownership);
  }).detach();

  daemon->run({.serve = [](Connection connection) { services->answer(std::move(connection)); },
               .each_second =
                   [&] {
                     if (ownership->defend()) return;
                     log_line("a core on another machine has taken over");
                     std::_Exit(1);
                   },
               .stop = [&] { std::thread([&] { daemon->is_ready.wait(false), stop(); }).detach(); }});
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
