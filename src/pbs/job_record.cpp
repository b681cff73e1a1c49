#include "pbs/job_record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "job/paths.hpp"
#include "pbs/estimates.hpp"

namespace cjs {
namespace {

std::string value_or(const StringMap& map, const std::string& key, const std::string& otherwise) {
  const auto found = map.find(key);
  return found == map.end() ? otherwise : found->second;
}

int substate_of(const JobDetails& job) {
  switch (job.row.state) {
    case 'Q':
      return 10;
    case 'H':
      return job.spec.dependencies.empty() ? 20 : 22;
    case 'W':
      return 30;
    case 'R':
    case 'S':
      return 42;
    case 'B':
      return 70;
    default:
      if (job.ending == Ending::deleted) return 91;
      return job.ending == Ending::dependency || job.exit_status == 0 ? 92 : 93;
  }
}

std::string depend_text(const std::vector<Dependency>& dependencies, const std::string& server) {
  constexpr std::array kNames{"after", "afterok", "afternotok", "afterany", "aftercorr", "singleton"};
  std::string text;
  const Dependency* previous = nullptr;
  for (const Dependency& dependency : dependencies) {
    if (previous == nullptr || previous->kind != dependency.kind) {
      text += fmt::format("{}{}", text.empty() ? "" : ",", kNames.at(static_cast<std::size_t>(dependency.kind)));
    }
    text += fmt::format(":{}@{}", to_string(dependency.job, server), server);
    previous = &dependency;
  }
  return text;
}

Attribute variable_list(const JobDetails& job) {
  const JobSpec& spec = job.spec;
  Attribute list{.name = "Variable_List", .type = Attribute::Type::variables};
  StringMap origin = spec.origin;
  origin["PBS_O_WORKDIR"] = spec.workdir;
  origin["PBS_O_QUEUE"] = job.row.queue;
  const auto add_origin = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (const auto found = origin.find(name); found != origin.end()) list.items.emplace_back(*found);
    }
  };
  add_origin({"PBS_O_HOME", "PBS_O_LANG", "PBS_O_LOGNAME", "PBS_O_PATH", "PBS_O_MAIL", "PBS_O_SHELL", "PBS_O_TZ",
              "PBS_O_WORKDIR", "PBS_O_SYSTEM"});
  StringMap own = spec.variables;
  own.insert(spec.exported.begin(), spec.exported.end());
  for (const auto& variable : own) {
    if (!origin.contains(variable.first)) list.items.emplace_back(variable);
  }
  add_origin({"PBS_O_QUEUE", "PBS_O_HOST"});

  for (const auto& [name, value] : list.items) {
    list.value.append(list.value.empty() ? "" : ",").append(name).append("=");
    for (const char letter : value) {
      if (contains(",\\\"'", {&letter, 1})) list.value += '\\';
      list.value += letter;
    }
  }
  return list;
}

std::string jsdl(std::string_view element, const std::string& text) {
  const std::string escaped = replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
  return fmt::format("<jsdl-hpcpa:{0}>{1}</jsdl-hpcpa:{0}>", element, escaped);
}

class JobDescriber {
 public:
  JobDescriber(const JobDetails& job, const std::string& server, Seconds now)
      : job_(job),
        row_(job.row),
        spec_(job.spec),
        server_(server),
        now_(now),
        host_(value_or(job.spec.origin, "PBS_O_HOST", server)) {}

  Record describe() {
    record_.id = to_string(row_.id, server_);
    record_.attributes.reserve(48);
    add_identity();
    add_request();
    add_progress();
    add_command();
    add_array();
    add_estimate();
    if (row_.ended != 0) record_.add("history_timestamp", row_.ended);
    record_.add("project", spec_.project.empty() ? std::string(kDefaultProject) : spec_.project);
    record_.add_unless_empty("Remove_Files", spec_.remove);
    record_.add("Submit_Host", host_);
    if (row_.id.is_array() && spec_.array && spec_.array->max_running) {
      record_.add("max_run_subjobs", *spec_.array->max_running);
    }
    add_extras();
    return std::move(record_);
  }

 private:
  bool has_run() const { return row_.started != 0 && !row_.id.is_array(); }
  std::string take_attribute(const std::string& name, const std::string& otherwise = "") {
    const auto node = unplaced_.extract(name);
    return node ? node.mapped() : otherwise;
  }

  std::string shown_path(char stream) const {
    const std::string& given = stream == 'o' ? spec_.stdout_path : spec_.stderr_path;
    return host_ + ":" + (given.ends_with('/') ? given : stream_path(spec_, stream, row_.id, server_));
  }

  void add_identity() {
    record_.add("Job_Name", row_.name);
    record_.add("Job_Owner", row_.owner + "@" + host_);
    if (has_run()) {
      record_.add_member("resources_used", "cput", format_duration(row_.cpu_used));
      if (job_.memory_used_bytes > 0)
        record_.add_member("resources_used", "mem", fmt::format("{}kb", job_.memory_used_bytes / 1024));
      record_.add_member("resources_used", "ncpus", row_.cpus);
      // Of another user's job only the row is known.
      const Seconds used = job_.run_count > 0 || job_.exit_status ? job_.walltime_used : elapsed_of(row_, now_);
      record_.add_member("resources_used", "walltime", format_duration(used));
    }
    record_.add("job_state", std::string(1, row_.state));
    record_.add("queue", row_.queue);
    record_.add("server", server_);
  }

  void add_request() {
    record_.add_unless_empty("Account_Name", spec_.account);
    record_.add("Checkpoint", take_attribute("Checkpoint", "u"));
    record_.add_time("ctime", job_.created);
    record_.add_unless_empty("depend", depend_text(spec_.dependencies, server_));
    record_.add("Error_Path", shown_path('e'));
    if (const std::string host = exec_host_of(job_); !host.empty()) {
      record_.add("exec_host", host);
      const Chunk& first = spec_.resources.chunks.at(0);
      const std::string memory =
          first.memory_bytes > 0 ? fmt::format(":mem={}kb", (first.memory_bytes + 1023) / 1024) : "";
      record_.add("exec_vnode", fmt::format("({}:ncpus={}{})", job_.exec_host, first.cpus, memory));
    }
    record_.add_time("Execution_Time", spec_.start_after);
    record_.add_unless_empty("group_list", spec_.group);
    record_.add("Hold_Types", hold_types(job_));
    record_.add("Join_Path", spec_.join);
    record_.add("Keep_Files", spec_.keep);
    record_.add("Mail_Points", spec_.mail_points);
    record_.add_unless_empty("Mail_Users", spec_.mail_users);
    record_.add_time("mtime", job_.modified);
    record_.add("Output_Path", shown_path('o'));
    record_.add("Priority", spec_.priority);
    record_.add_time("qtime", job_.created);
    record_.add_flag("Rerunable", spec_.rerunnable);
    for (const auto& [name, value] : spec_.resource_list) {
      const bool counted = name == "ncpus" || name == "nodect" || name == "mpiprocs" || name == "ngpus";
      if (const auto number = counted ? parse_integer(value) : std::nullopt) {
        record_.add_member("Resource_List", name, *number);
      } else {
        record_.add_member("Resource_List", name, value);
      }
    }
  }

  void add_progress() {
    record_.add_time("stime", row_.started);
    if (has_run()) record_.add_time("obittime", row_.ended);
    record_.add_unless_empty("Shell_Path_List", take_attribute("Shell_Path_List"));
    record_.add_unless_empty("stagein", take_attribute("stagein"));
    record_.add_unless_empty("stageout", take_attribute("stageout"));
    record_.add_unless_empty("jobdir", job_.job_directory);
    record_.add("substate", substate_of(job_));
    record_.attributes.push_back(variable_list(job_));
    record_.add_unless_empty("comment", job_.comment);
    if (row_.state != 'H' && row_.state != 'W') record_.add_time("etime", job_.eligible);
    if (spec_.umask) record_.add("umask", fmt::format("{:o}", *spec_.umask));
    if (job_.run_count > 0 && !row_.id.is_array()) record_.add("run_count", job_.run_count);
    if (job_.exit_status) {
      record_.add("Stageout_status", job_.stageout_failed ? 0 : 1);
      record_.add("Exit_status", *job_.exit_status);
    }
  }

  void add_command() {
    if (!row_.id.is_subjob()) record_.add_unless_empty("Submit_arguments", spec_.submit_arguments);
    if (spec_.command.empty()) return;
    record_.add("executable", jsdl("Executable", spec_.command[0]));
    std::string arguments;
    for (std::size_t at = 1; at < spec_.command.size(); ++at) arguments += jsdl("Argument", spec_.command[at]);
    record_.add_unless_empty("argument_list", arguments);
  }

  void add_array() {
    if (row_.id.is_subjob()) {
      record_.add("array_id", to_string({row_.id.number, JobId::kWholeArray}, server_));
      record_.add("array_index", row_.id.index);
    }
    if (!row_.id.is_array() || !job_.array || !spec_.array) return;
    record_.add_flag("array", true);
    record_.add("array_state_count", fmt::format("Queued:{} Running:{} Exiting:0 Expired:{}", job_.array->queued,
                                                 job_.array->running, job_.array->finished));
    record_.add("array_indices_submitted", spec_.array->text);
    record_.add("array_indices_remaining", job_.array->remaining);
  }

  void add_estimate() {
    const StartEstimate& estimate = job_.estimate;
    if (estimate.time == 0 || !is_estimated(row_)) return;
    record_.add_member("estimated", "start_time", format_time(std::max(estimate.time, now_)));
    if (!estimate.cluster.empty()) record_.add_member("estimated", "exec_cluster", estimate.cluster);
  }

  void add_extras() {
    for (const auto& [name, value] : unplaced_) record_.add(name, value);
    record_.add_unless_empty("init_work_dir", spec_.start_dir);
    record_.add_unless_empty("exec_cluster", row_.cluster);
    record_.add_unless_empty("remote_job_id", job_.remote_id);
    for (const CopyView& copy : job_.copies) {
      const std::string id = copy.remote_id.empty() ? "" : fmt::format(" as {}", copy.remote_id);
      record_.add_member("copy", copy.cluster,
                         fmt::format("{}{}{}{}", copy.state, id, copy.holder ? " (holder)" : "",
                                     copy.site_words.empty() ? "" : ": " + copy.site_words));
    }
    record_.add_unless_empty("transfer_notes", join(job_.notes, "; "));
  }

  const JobDetails& job_;
  const JobRow& row_;
  const JobSpec& spec_;
  const std::string& server_;
  Seconds now_;
  std::string host_;
  StringMap unplaced_ = spec_.attributes;
  Record record_;
};

}  // namespace

Record job_record(const JobDetails& job, const std::string& server, Seconds now) {
  return JobDescriber(job, server, now).describe();
}

std::string hold_types(const JobDetails& job) {
  const std::string types = fmt::format("{}{}", job.spec.held ? "u" : "", job.spec.dependencies.empty() ? "" : "s");
  return types.empty() ? "n" : types;
}

std::string exec_host_of(const JobDetails& job) {
  if (job.exec_host.empty() || job.spec.resources.chunks.empty()) return "";
  const std::int64_t cpus = job.spec.resources.chunks[0].cpus;
  return job.exec_host + (cpus > 1 ? fmt::format("/0*{}", cpus) : "/0");
}

Seconds elapsed_of(const JobRow& row, Seconds now) {
  return std::max<Seconds>(0, (row.ended != 0 ? row.ended : now) - row.started);
}

}  // namespace cjs
