#include "cli/pbs/qsub.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "cli/pbs/front.hpp"
#include "client/client.hpp"
#include "client/progress.hpp"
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

// Catches the signals that end a wait. They are not blocked, since a core started from here would inherit that.
class Interruptions {
 public:
  Interruptions() {
    if (pipe2(caught_.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw_errno("pipe");
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
      if (std::signal(signal, record) == SIG_IGN) std::signal(signal, SIG_IGN);  // nohup
    }
  }

  // The signal's number, or 0 once `fd` can be read.
  int wait_for(int fd, const ProgressLine::Text& progress) const {
    ProgressLine().await({caught_[0], fd}, progress);
    std::array<pollfd, 2> watched{{{caught_[0], POLLIN, 0}, {fd, POLLIN, 0}}};
    while (poll(watched.data(), watched.size(), -1) < 0) {
      if (errno != EINTR) throw_errno("poll");
    }
    int signal = 0;
    return read(caught_[0], &signal, sizeof signal) > 0 ? signal : 0;
  }

 private:
  static void record(int signal) { [[maybe_unused]] const auto written = write(caught_[1], &signal, sizeof signal); }

  static inline std::array<int, 2> caught_{};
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

int wait_for_job(const Accepted& job, const Interruptions& interruptions) {
  int signal = 0;
  while (signal == 0) {
    try {
      Connection core = call_core("wait");
      core.send(job.id);
      signal = interruptions.wait_for(core.fd(), [&] { return transfers_of({job.text}); });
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
  Submission submission;
  try {
    submission = parse_submission(arguments, context_here());
  } catch (const Error& error) {
    return print({.err = std::string(error.what()) + "\n", .status = error.status()});
  }
  if (submission.interactive) replace_process(ask_core<std::vector<std::string>>("interactive", submission.spec));
  const auto job = hand_in("qsub", submission);
  Printout id{submission.quiet ? "" : job.text + "\n"};
  for (const auto& warnings : {submission.warnings, job.warnings}) {
    for (const std::string& warning : warnings) id.err += "qsub: " + warning + "\n";
  }
  if (!submission.block) return print(id);
  const Interruptions interruptions;
  print(id);
  return wait_for_job(job, interruptions);
}

}  // namespace

SubmitContext context_here() {
  const mode_t mask = umask(0);
  umask(mask);
  return {.directory = std::filesystem::current_path(),
          .environment = environment(),
          .host = short_host_name(),
          .now = now(),
          .read_script = read_job_script,
          .is_directory = names_directory,
          .read_file = [](const std::string& path) { return read_file(path, kMaxScriptBytes); },
          .user = user_name,
          .umask = static_cast<int>(mask)};
}

Accepted hand_in(const std::string& program, const Submission& submission) {
  Connection core = call_core("submit");
  core.send(submission);
  ProgressLine().await({core.fd()}, [&] { return program + ": reading the directory, and asking the clusters"; });
  return core.receive<Accepted>();
}

int qsub_main(const std::vector<std::string>& arguments) { return run_front("qsub", arguments, submit_job); }

}  // namespace cjs
