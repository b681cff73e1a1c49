// The commands that change jobs named by id.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/job_options.hpp"
#include "job/paths.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"
#include "pbs/commands.hpp"
#include "pbs/operands.hpp"

namespace cjs {
namespace {

constexpr int kUnknownSignal = 165;

Mistake unauthorized(std::string why) { return {"Unauthorized Request ", pbs_status::kUnauthorized, std::move(why)}; }

// Whether -h names the user's hold.
bool names_user_hold(const Option* types) {
  if (types == nullptr || types->value == "u") return true;
  if (types->value == "n") return false;
  if (types->value.empty() || types->value.find_first_not_of("uosp") != std::string::npos)
    throw types->illegal("use u or n");
  throw unauthorized("cjs has only the user's hold; a dependency is changed with qalter -W depend");
}

void change_hold(PbsCall& call, bool held) {
  const CommandLine line = with_whole_arrays(call, scan_with_ids(call, {"h:"}));
  for_each_job(call, line, [&](const JobRow& row) {
    const bool named = names_user_hold(line.last("-h"));
    require_unfinished(row.state);
    if (named) call.server.hold(row.id, held);
  });
}

std::string signal_name(const std::string& typed) {
  if (typed.ends_with("suspend") || typed.ends_with("resume"))
    throw unauthorized("only a cluster's operator can do that");
  const auto names = split_words(kLinuxSignals);
  const auto number = parse_integer(typed).value_or(0);
  if (number >= 1 && number <= std::ssize(names)) return names[static_cast<std::size_t>(number - 1)];
  std::string name = typed.starts_with("SIG") ? typed.substr(3) : typed;
  if (std::ranges::count(names, name) > 0) return name;
  throw Mistake("Unknown/illegal signal name", kUnknownSignal, "the nearest is " + nearest(name, names));
}

void check_alterable_while_running(const std::vector<Option>& options, const JobSpec& before, const JobSpec& after) {
  for (const Option& option : options) {
    if (option.name.size() == 2 && contains("mMNp", option.name.substr(1))) continue;
    const std::string why = option.explain("its cluster already has the job as it was");
    if (after.resources.walltime > before.resources.walltime) throw unauthorized(why);
    const std::string attribute =
        option.name.starts_with("-l ") ? "Resource_List." + option.name.substr(3) : option.name;
    throw Mistake("Cannot modify attribute while job running  " + attribute, pbs_status::kRunning, why);
  }
}

JobSpec altered_spec(const PbsCall& call, const JobDetails& job, const std::vector<Option>& options) {
  SubmitContext context{.directory = call.invocation.directory, .now = call.now};
  for (const auto& [name, value] : job.spec.origin) {
    if (name == "PBS_O_HOST") context.host = value;
    if (name == "PBS_O_HOME") context.environment["HOME"] = value;
  }
  Submission changed{job.spec};
  apply_job_options(options, context, Occasion::alter, changed);
  for (std::size_t at = 0; at < changed.dependency_servers.size(); ++at) {
    const std::string& server = changed.dependency_servers[at];
    const JobId parent = changed.spec.dependencies.at(at).job;
    if ((!server.empty() && !same_host(server, call.server_name)) || !call.server.row(parent)) {
      throw Error(fmt::format("Invalid Job Dependency on unknown job {} for",
                              to_string(parent, server.empty() ? call.server_name : server)),
                  kInvalidRequest);
    }
  }
  // As in OpenPBS, a new name does not rename the output files.
  if (changed.spec.name != job.spec.name) {
    if (changed.spec.stdout_path.empty())
      changed.spec.stdout_path = stream_path(job.spec, 'o', job.row.id, call.server_name);
    if (changed.spec.stderr_path.empty())
      changed.spec.stderr_path = stream_path(job.spec, 'e', job.row.id, call.server_name);
  }
  return std::move(changed.spec);
}

}  // namespace

void run_qhold(PbsCall& call) { change_hold(call, true); }

void run_qrls(PbsCall& call) { change_hold(call, false); }

void run_qsig(PbsCall& call) {
  const CommandLine line = scan_with_ids(call, {"s:"});
  const Option* signal = line.last("-s");
  for_each_job(call, line, [&](const JobRow& row) {
    require_unfinished(row.state);
    call.server.signal(row.id, signal_name(signal != nullptr ? signal->value : "TERM"));
  });
}

void run_qrerun(PbsCall& call) {
  const CommandLine line = scan_with_ids(call, {"W:"});
  if (const Option* option = line.last("-W")) {
    throw option->illegal("a job is queued again only once its cluster has stopped it; to give up, use qdel -W force");
  }
  for_each_job(call, line, [&](const JobRow& row) { call.server.rerun(row.id); });
}

void run_qalter(PbsCall& call) {
  const CommandLine line = with_whole_arrays(call, scan_with_ids(call, qalter_grammar()));
  std::vector<Option> options = itemize(line.options);
  std::erase_if(options, [](const Option& option) { return option.name == "-h"; });
  const Option* hold = line.last("-h");
  for_each_job(call, line, [&](const JobRow& row) {
    require_unfinished(row.state);
    const bool held = names_user_hold(hold);
    if (const auto job = options.empty() ? std::nullopt : call.server.details(row.id)) {
      if (row.id.is_subjob()) throw Mistake("Invalid request", kInvalidRequest, "alter the whole array");
      const JobSpec spec = altered_spec(call, *job, options);
      if (row.is_running()) check_alterable_while_running(options, job->spec, spec);
      call.server.alter(row.id, spec);
    }
    if (hold != nullptr) call.server.hold(row.id, held);
  });
}

}  // namespace cjs
