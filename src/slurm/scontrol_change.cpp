#include <fmt/format.h>

#include "base/system.hpp"
#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/sbatch_values.hpp"
#include "slurm/scontrol.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

std::string in_slurm_words(const Error& error) {
  switch (error.status()) {
    case pbs_status::kUnknownJob:
      return kInvalidJobId;
    case pbs_status::kFinished:
    case pbs_status::kFinishedSubjob:
      return "Job has already finished";
    case pbs_status::kUnauthorized:
      return "Access/permission denied";
    case pbs_status::kNotRerunnable:
      return "Requested operation is presently disabled";
    case pbs_status::kRunning:
      return "Job is no longer pending execution";
    case pbs_status::kWrongState:
      return "Job is pending execution";
    default:
      return error.what();
  }
}

std::vector<JobRow> rows_named(Call& call, const std::string& word, bool takes_subjobs) {
  const auto id = parse_id(call, word);
  const auto row = id && id->step.empty() ? row_numbered(call.server, id->number) : std::nullopt;
  if (!row) throw Error(kInvalidJobId);
  if (id->subjobs.empty()) return {*row};
  if (!takes_subjobs) throw Error("cjs changes an array only as a whole: name it without the index");
  std::vector<JobRow> rows;
  for_each_entry(call, {*id}, 0, [&](Entry entry) { rows.push_back(std::move(entry.row)); });
  if (rows.empty()) throw Error(kInvalidJobId);
  return rows;
}

// IDS, jobid=IDS, or name=NAME for the user's unfinished jobs of that name.
Words ids_in(Call& call, const std::string& word) {
  const std::size_t equals = word.find('=');
  const std::string key = equals == std::string::npos ? "" : lower(word.substr(0, equals));
  const std::string value = word.substr(equals + 1);
  if (key != "name" && key != "jobname") return split_ids(abbreviates(key, "jobid", 3) ? value : word);
  Words ids;
  for (const JobRow& row : call.server.list({})) {
    if (row.name == value && row.owner == user_name()) ids.push_back(std::to_string(row.id.number));
  }
  return ids.empty() ? Words{word} : ids;
}

// Returns the words of the last failure, if any.
std::string change_each(Call& call, const Words& words, bool takes_subjobs,
                        const std::function<void(const JobRow&)>& change) {
  std::string failure;
  for (const std::string& word : words) {
    for (const std::string& id : ids_in(call, word)) {
      try {
        for (const JobRow& row : rows_named(call, id, takes_subjobs)) change(row);
      } catch (const Error& error) {
        failure = in_slurm_words(error);
        call.report(Verbatim(fmt::format("{} for job {}", failure, one_line(id))));
      }
    }
  }
  return failure;
}

void change_dependencies(Call& call, const JobRow& row, std::vector<Dependency> dependencies) {
  for (Dependency& awaited : dependencies) {
    if (awaited.kind > Dependency::Kind::afterany) throw Error("aftercorr and singleton can be given only to sbatch");
    const auto parent = row_numbered(call.server, awaited.job.number);
    if (parent && !awaited.job.is_subjob()) awaited.job = parent->id;
    if (!call.server.row(awaited.job)) throw Error("Job dependency problem");
  }
  if (row.is_running()) throw Error("", pbs_status::kRunning);
  const auto job = call.server.details(row.id);
  if (!job) throw Error(kInvalidJobId);
  JobSpec spec = job->spec;
  spec.dependencies = std::move(dependencies);
  call.server.alter(row.id, spec);
}

void change_by_qalter(Call& call, const JobRow& row, Words options) {
  options.push_back(to_string(row.id, call.server_name));
  const Printout answer = run_pbs_command({"qalter", std::move(options)}, call.server);
  // Its last line has the cause.
  if (answer.status != 0) throw Error(replace_all(split(trim(answer.err), '\n').back(), "qalter: ", ""), answer.status);
}

// What one KEY=VALUE of `update` means to qalter, whose checks it then gets. Nothing if the key is none of these.
std::optional<Words> as_qalter_option(Call& call, const std::string& key, const std::string& value) {
  const auto is = [&](std::string_view name, std::size_t least) { return abbreviates(key, name, least); };
  if (is("JobName", 4) || is("Name", 2)) return Words{"-N", value};
  if (is("TimeLimit", 5)) {
    if (value.starts_with('+') || value.starts_with('-')) throw BadValue("give the whole limit");
    return Words{"-l", fmt::format("walltime={}", parse_slurm_time(value))};
  }
  if (is("Partition", 2)) return Words{"-q", value};
  if (is("Account", 1)) return Words{"-A", value};
  if (is("StartTime", 8) || is("EligibleTime", 2))
    return Words{"-a", date_text(parse_slurm_date(value, call.now), "%Y%m%d%H%M.%S", call.now)};
  if (is("ArrayTaskThrottle", 10)) return Words{"-W", "max_run_subjobs=" + value};
  if (is("MailUser", 5)) return Words{"-M", value};
  if (is("Requeue", 4)) return Words{"-r", value == "0" ? "n" : "y"};
  return std::nullopt;
}

}  // namespace

void scontrol_control(Call& call, Control control, const Words& words) {
  const std::string failure = change_each(call, words, control == Control::requeue, [&](const JobRow& row) {
    if (control == Control::requeue_and_hold && is_pending(row) && row.state != 'B')
      throw Error("", pbs_status::kWrongState);
    // The hold comes first, or the job might start again before it.
    if (control != Control::requeue) call.server.hold(row.id, control != Control::release);
    if (control == Control::requeue || control == Control::requeue_and_hold) call.server.rerun(row.id);
  });
  if (!failure.empty() && (control == Control::hold || control == Control::release))
    call.report(Verbatim("slurm_suspend error: " + failure));
}

void scontrol_update(Call& call, const Words& words) {
  Words jobs;
  Words options;
  std::optional<std::vector<Dependency>> dependencies;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const std::string key = equals == std::string::npos ? "" : word.substr(0, equals);
    const std::string value = word.substr(equals + 1);
    try {
      if (abbreviates(key, "JobId", 3)) {
        jobs.push_back(word);
      } else if (abbreviates(key, "Dependency")) {
        dependencies = parse_slurm_dependencies(value);
      } else if (const auto option = as_qalter_option(call, key, value)) {
        options.insert(options.end(), option->begin(), option->end());
      } else {
        throw Verbatim(fmt::format("Update of this parameter is not supported: {}\nRequest aborted", one_line(word)));
      }
    } catch (const BadValue& bad) {
      throw Error(fmt::format("Invalid {} value: {}", key, bad.what()));
    }
  }
  if (jobs.empty()) throw Verbatim("No valid entity in update command\nInput line must include \"JobId\"");
  if (options.empty() && !dependencies) throw Verbatim("No changes specified");
  change_each(call, jobs, false, [&](const JobRow& row) {
    if (!options.empty()) change_by_qalter(call, row, options);
    if (dependencies) change_dependencies(call, row, *dependencies);
  });
}

}  // namespace cjs::slurm
