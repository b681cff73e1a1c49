#include "cli/slurm/sbatch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "cli/pbs/qsub.hpp"
#include "cli/slurm/front.hpp"
#include "client/progress.hpp"
#include "job/sbatch.hpp"
#include "job/script.hpp"
#include "slurm/slurm.hpp"

namespace cjs {
namespace {

// A bare name that is not here is looked for on the PATH.
std::string read_script_or_command(const std::string& path) {
  if (path.empty()) return read_all(STDIN_FILENO, "standard input", kMaxScriptBytes);
  if (!contains(path, "/") && access(path.c_str(), F_OK) != 0) {
    for (const std::string& directory : split(environment_value("PATH"), ':')) {
      const std::string found = std::filesystem::path(directory) / path;
      if (access(found.c_str(), R_OK) == 0) return read_file(found, kMaxScriptBytes);
    }
  }
  return read_file(path, kMaxScriptBytes);
}

int test_only(const JobSpec& job) {
  std::string takers;
  std::string reasons;
  for (const Explanation& there : ask_core<std::vector<Explanation>>("explain", job)) {
    if (there.why_not.empty()) {
      takers += fmt::format("sbatch: Job would be sent to cluster {}\n", there.cluster);
    } else {
      reasons += fmt::format("  {}: {}\n", there.cluster, one_line(there.why_not));
    }
  }
  if (!takers.empty()) return print({.err = takers});
  return print({.err = "allocation failure: Requested node configuration is not available\n" + reasons, .status = 1});
}

// Whatever did not end by the script's own exit counts as 1.
int status_for_wait(const JobDetails& job) {
  constexpr int kLargest = 255;
  const bool has_exited = job.ending == Ending::exited && job.kill == Kill::none && job.exit_status;
  return has_exited && *job.exit_status >= 0 && *job.exit_status <= kLargest ? *job.exit_status : 1;
}

// Of an array it is the largest of its subjobs'. Unlike qsub, an interrupted sbatch leaves the job alone.
int await_end(const Accepted& accepted, const JobSpec& spec) {
  while (true) {
    try {
      Connection core = call_core("wait");
      core.send(accepted.id);
      ProgressLine().await({core.fd()}, [&] { return transfers_of({accepted.text}); });
      int status = status_for_wait(core.receive<JobDetails>());
      if (status == 0 || !spec.array) return status;
      for (const IndexRange& range : spec.array->ranges) {
        for (std::int64_t index = range.first; index <= range.last; index += range.step)
          status = std::max(status, status_for_wait(ask_core<JobDetails>("details", JobId{accepted.id.number, index})));
      }
      return status;
    } catch (const Disconnected&) {
      sleep(1);  // the job outlives the core, which the next call starts again
    }
  }
}

void print_remarks(const std::vector<std::string>& remarks) {
  for (const std::string& remark : remarks) print({.err = "sbatch: " + remark + "\n"});
}

int submit_batch_job(const std::string&, const std::vector<std::string>& arguments) {
  SubmitContext context = context_here();
  context.read_script = read_script_or_command;
  Submission submission;
  try {
    submission = parse_sbatch(arguments, context);
  } catch (const Error& error) {
    return print({.err = std::string(error.what()) + "\n", .status = error.status()});
  }
  const StringMap& options = submission.spec.sbatch_options;
  if (options.contains("version")) return print({fmt::format("slurm {}\n", kSlurmVersion)});
  if (options.contains("help") || options.contains("usage")) return print({sbatch_help()});
  if (options.contains("verbose")) {
    for (const auto& [name, value] : options)
      print_remarks({fmt::format("{:<20}: {}", name, value.empty() ? "set" : one_line(value))});
  }
  if (!options.contains("quiet")) print_remarks(submission.warnings);
  Accepted accepted;
  try {
    if (options.contains("test-only")) return test_only(submission.spec);
    accepted = hand_in("sbatch", submission);
  } catch (const Error& error) {
    throw Error("Batch job submission failed: " + slurm_refusal(error));
  }
  if (!options.contains("quiet")) print_remarks(accepted.warnings);
  print({submitted_text(submission.spec, accepted.id)});
  return submission.block ? await_end(accepted, submission.spec) : 0;
}

}  // namespace

int sbatch_main(const std::vector<std::string>& arguments) {
  return run_slurm_front("sbatch", arguments, submit_batch_job);
}

}  // namespace cjs
