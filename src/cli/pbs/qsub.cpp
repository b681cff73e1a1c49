#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "cli/pbs/front.hpp"
#include "client/client.hpp"
#include "job/script.hpp"

namespace cjs {
namespace {

// OpenPBS's, for -W block=true.
constexpr int kInterrupted = 2;
constexpr int kDidNotFinish = 3;

bool names_directory(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_directory(path, missing);
}

std::string read_job_script(const std::string& path) {
  if (path.empty()) {
    if (isatty(STDIN_FILENO) != 0) print({.err = "Job script will be read from standard input. Submit with CTRL+D.\n"});
    return read_all(STDIN_FILENO, "standard input", kMaxScriptBytes);
  }
  if (names_directory(path)) throw Error("script not a file");
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_errno("script file:");
  return read_all(file.get(), path, kMaxScriptBytes);
}

// The signals that end a wait. They are blocked only meanwhile, or a core started from here would inherit that.
class Interruptions {
 public:
  Interruptions() {
    sigemptyset(&signals_);
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
      struct sigaction present {};
      sigaction(signal, nullptr, &present);
      if (present.sa_handler != SIG_IGN) sigaddset(&signals_, signal);  // nohup
    }
    sigprocmask(SIG_BLOCK, &signals_, &before_);
    queue_ = Fd(signalfd(-1, &signals_, SFD_CLOEXEC));
  }
  ~Interruptions() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

  // The signal's number, or 0 once `fd` can be read.
  unsigned wait_for(int fd) const {
    std::array<pollfd, 2> watched{{{queue_.get(), POLLIN, 0}, {fd, POLLIN, 0}}};
    while (poll(watched.data(), watched.size(), -1) < 0) {
      if (errno != EINTR) throw_errno("poll");
    }
    signalfd_siginfo info{};
    return watched[0].revents != 0 && read(queue_.get(), &info, sizeof info) > 0 ? info.ssi_signo : 0;
  }

 private:
  sigset_t signals_{};
  sigset_t before_{};
  Fd queue_;
};

int exit_status_of(const JobDetails& job, const std::string& id) {
  if (job.ending == Ending::deleted) {
    throw Error(fmt::format("{} Job to be deleted at request of {}@{}", id, job.row.owner, short_host_name()),
                kDidNotFinish);
  }
  if (job.ending != Ending::exited || !job.exit_status) throw Error(id + " " + job.comment, kDidNotFinish);
  const int low_byte = *job.exit_status & 0xff;
  return low_byte == 0 && *job.exit_status != 0 ? 1 : low_byte;
}

int wait_for_job(const Accepted& job) {
  unsigned signal = 0;
  while (signal == 0) {
    try {
      Connection core = call_core("wait");
      core.send(job.id);
      signal = Interruptions().wait_for(core.fd());
      if (signal == 0) return exit_status_of(core.receive<JobDetails>(), job.text);
    } catch (const Disconnected&) {
      sleep(1);  // the job outlives the core, which the next call starts again
    }
  }
  print({.err = fmt::format("qsub: wait for job {} interrupted by signal {}\n", job.text, signal)});
  const auto deletion = ask_core<Printout>("pbs", Invocation{"qdel", {job.text}});
  print(deletion.status == 0 ? Printout{fmt::format("Job {} is being deleted\n", job.text)} : deletion);
  return kInterrupted;
}

int submit_job(const std::string&, const std::vector<std::string>& arguments) {
  const SubmitContext context{.directory = std::filesystem::current_path(),
                              .environment = environment(),
                              .host = short_host_name(),
                              .now = now(),
                              .read_script = read_job_script,
                              .is_directory = names_directory};
  Submission submission;
  try {
    submission = parse_submission(arguments, context);
  } catch (const Error& error) {
    return print({.err = std::string(error.what()) + "\n", .status = error.status()});
  }
  if (submission.interactive) replace_process(ask_core<std::vector<std::string>>("interactive", submission.spec));
  const auto job = ask_core<Accepted>("submit", submission);
  if (!submission.quiet) print({job.text + "\n"});
  return submission.block ? wait_for_job(job) : 0;
}

}  // namespace

int qsub_main(char** argv) { return run_front("qsub", argv, submit_job); }

}  // namespace cjs
