#include <fmt/format.h>

#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/paths.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"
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
      return replace_all(error.what(), "\n", "; ");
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

// What one KEY=VALUE of `update` does.
struct Update {
  std::function<void(JobSpec&, JobId)> apply;
  bool suits_running_job = false;
};

Update new_name(const Call& call, const std::string& name) {
  if (name.empty()) throw BadValue("it is empty");
  const auto rename = [&call, name](JobSpec& spec, JobId id) {
    // The output files keep their names.
    if (spec.stdout_path.empty()) spec.stdout_path = stream_path(spec, 'o', id, call.server_name);
    if (spec.stderr_path.empty()) spec.stderr_path = stream_path(spec, 'e', id, call.server_name);
    spec.name = name;
  };
  return {rename, true};
}

Update new_time_limit(const std::string& typed) {
  if (typed.starts_with('+') || typed.starts_with('-')) throw BadValue("give the whole limit");
  return {[limit = parse_slurm_time(typed)](JobSpec& spec, JobId) {
    spec.resources.walltime = limit;
    spec.resource_list.erase("walltime");
    if (limit > 0) spec.resource_list["walltime"] = format_duration(limit);
  }};
}

// The job keeps to the clusters that it named, if any.
Update new_partitions(const std::string& typed) {
  if (typed.empty()) throw BadValue("it is empty");
  return {[queues = split(typed, ',')](JobSpec& spec, JobId) {
    std::set<std::string> clusters;
    for (const Destination& place : std::exchange(spec.destinations, {})) clusters.insert(place.cluster);
    if (clusters.empty()) clusters = {""};
    for (const std::string& queue : queues) {
      for (const std::string& cluster : clusters) spec.destinations.push_back({queue, cluster});
    }
  }};
}

Update new_dependencies(Call& call, const std::string& typed) {
  std::vector<Dependency> dependencies = parse_slurm_dependencies(typed);
  for (Dependency& awaited : dependencies) {
    if (awaited.kind > Dependency::Kind::afterany) throw BadValue("only sbatch takes aftercorr and singleton");
    const auto parent = row_numbered(call.server, awaited.job.number);
    if (parent && !awaited.job.is_subjob()) awaited.job = parent->id;
    if (!call.server.row(awaited.job)) throw BadValue(fmt::format("there is no job {}", awaited.job.number));
  }
  return {[dependencies](JobSpec& spec, JobId) { spec.dependencies = dependencies; }};
}

Update new_throttle(const std::string& typed) {
  const auto throttle = [limit = parse_count(typed, kMaxSubjobs)](JobSpec& spec, JobId) {
    if (!spec.array) throw Error("Invalid job array specification");
    spec.array->max_running = limit > 0 ? std::optional(limit) : std::nullopt;
  };
  return {throttle, true};
}

// Nothing if cjs does not know the key. Throws BadValue.
std::optional<Update> update_for(Call& call, const std::string& key, const std::string& value) {
  const auto is = [&](std::string_view name, std::size_t least) { return abbreviates(key, name, least); };
  if (one_line(value) != value) throw BadValue("it has a control character");
  if (is("JobName", 4) || is("Name", 2)) return new_name(call, value);
  if (is("TimeLimit", 5)) return new_time_limit(value);
  if (is("Partition", 2)) return new_partitions(value);
  if (is("Dependency", 1)) return new_dependencies(call, value);
  if (is("ArrayTaskThrottle", 10)) return new_throttle(value);
  if (is("Account", 1)) return Update{[value](JobSpec& spec, JobId) { spec.account = value; }};
  if (is("Requeue", 4))
    return Update{[may = parse_count(value, 1) == 1](JobSpec& spec, JobId) { spec.rerunnable = may; }};
  if (!is("StartTime", 8) && !is("EligibleTime", 2)) return std::nullopt;
  return Update{[time = parse_slurm_date(value, call.now)](JobSpec& spec, JobId) { spec.start_after = time; }};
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
  std::vector<Update> updates;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const std::string key = equals == std::string::npos ? "" : word.substr(0, equals);
    if (abbreviates(key, "JobId", 3)) {
      jobs.push_back(word);
      continue;
    }
    try {
      auto update = update_for(call, key, word.substr(equals + 1));
      if (!update)
        throw Verbatim(fmt::format("Update of this parameter is not supported: {}\nRequest aborted", one_line(word)));
      updates.push_back(std::move(*update));
    } catch (const BadValue& bad) {
      throw Error(fmt::format("Invalid {} value: {}", one_line(key), bad.what()));
    }
  }
  if (jobs.empty()) throw Verbatim("No valid entity in update command\nInput line must include \"JobId\"");
  if (updates.empty()) throw Verbatim("No changes specified");
  change_each(call, jobs, false, [&](const JobRow& row) {
    auto job = call.server.details(row.id);
    if (!job) throw Error(kInvalidJobId);
    for (const Update& update : updates) {
      if (job->row.is_running() && !update.suits_running_job) throw Error("", pbs_status::kRunning);
      update.apply(job->spec, row.id);
    }
    call.server.alter(row.id, job->spec);
  });
}

}  // namespace cjs::slurm
