#include "slurm/squeue_fields.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

using J = const JobView&;
using JobText = std::function<std::string(J)>;
constexpr bool kNeverCut = false;

JobText always(const char* text) {
  return [=](J) { return text; };
}

JobText as_given(const char* option, const char* nothing) {
  return [=](J job) { return or_else(job.given(option), nothing); };
}

JobText flag_given(const char* option) {
  return [=](J job) { return job.spec().sbatch_options.contains(option) ? "1" : "0"; };
}

JobText tres_given(const char* option) {
  return [=](J job) { return or_else(job.tres_of(option), "N/A"); };
}

template <class Function>
JobText counted(Function function) {
  return [=](J job) { return std::to_string(std::invoke(function, job)); };
}

template <class Function>
JobText dated(Function function) {
  return [=](J job) { return job.call.date(std::invoke(function, job), "N/A"); };
}

template <class Function>
JobText worded(Function function, const char* nothing) {
  return [=](J job) { return or_else(std::invoke(function, job), nothing); };
}

Seconds time_left(J job) { return std::max<Seconds>(job.row.walltime - job.elapsed(), 0); }

// Without a limit of its own, a job has that of whichever queue it starts in.
std::string limit_text(J job, Seconds time) { return job.row.walltime == 0 ? "UNLIMITED" : short_time_text(time); }

std::string end_text(J job) { return job.call.date(job.end(), job.start() != 0 ? "NONE" : "N/A"); }

std::string reason_or_nodes(J job) {
  const State state = job.state();
  if (state == kPending || state == kFailed || state == kTimeout || state == kOutOfMemory)
    return "(" + job.reason() + ")";
  return job.has_run() && job.call.clusters().size() > 1 ? job.first_node() + "@" + job.row.cluster : job.first_node();
}

std::string sockets_cores_threads(J job) {
  return fmt::format("{}:{}:{}", or_else(job.given("sockets-per-node"), "*"),
                     or_else(job.given("cores-per-socket"), "*"), or_else(job.given("threads-per-core"), "*"));
}

std::string likeliest_cluster(J job) { return is_pending(job.row) ? job.details().estimate.cluster : ""; }

std::string clusters_with_copies(J job) {
  std::vector<std::string> names;
  const auto own = job.call.details_of(job.row.id);  // not its array's
  for (const CopyView& copy : own->copies) names.push_back(copy.cluster);
  return join(names, ",");
}

JobFields fields_with_letters(char memory_unit) {
  return {
      {{'a', "account", "ACCOUNT"}, [](J job) { return or_else(job.spec().account, "(null)"); }},
      {{'b', "tres-per-node gres", "TRES_PER_NODE"}, worded(&JobView::tres_per_node, "N/A")},
      {{'c', "mincpus", "MIN_CPUS"}, counted(&JobView::cpus_per_node)},
      {{'d', "mintmpdisk", "MIN_TMP_DISK"}, as_given("tmp", "0")},
      {{'e', "endtime", "END_TIME"}, end_text},
      {{'f', "feature", "FEATURES"}, as_given("constraint", "(null)")},
      {{'g', "groupname", "GROUP"}, [](J job) { return job.owner().group; }},
      {{'h', "oversubscribe shared", "OVER_SUBSCRIBE"}, &JobView::over_subscribe},
      {{'i', "jobarrayid", "JOBID"}, &JobView::id},
      {{'j', "name", "NAME"}, [](J job) { return job.row.name; }},
      {{'k', "comment", "COMMENT"}, as_given("comment", "(null)")},
      {{'l', "timelimit", "TIME_LIMIT", kNeverCut}, [](J job) { return limit_text(job, job.row.walltime); }},
      {{'m', "minmemory", "MIN_MEMORY"}, [=](J job) { return memory_text(job.least_memory_bytes(), memory_unit); }},
      {{'n', "reqnodes", "REQ_NODES"}, as_given("nodelist", "")},
      {{'o', "command", "COMMAND"}, worded(&JobView::command, "(null)")},
      {{'p', "priority", "PRIORITY"},
       [](J job) { return fmt::format("{:.14f}", static_cast<double>(job.priority()) / UINT32_MAX); }},
      {{'q', "qos", "QOS"}, as_given("qos", "normal")},
      {{'r', "reason", "REASON"}, &JobView::reason},
      {{'s', "selectjobinfo", ""}, always("")},
      {{'t', "statecompact", "ST"}, [](J job) { return std::string(job.state().code); }},
      {{'u', "username", "USER"}, [](J job) { return job.row.owner; }},
      {{'v', "reservation", "RESERVATION"}, as_given("reservation", "(null)")},
      {{'w', "wckey", "WCKEY"}, as_given("wckey", "(null)")},
      {{'x', "excnodes", "EXC_NODES"}, as_given("exclude", "")},
      {{'y', "nice", "NICE"}, as_given("nice", "0")},
      {{'z', "sct", "S:C:T"}, sockets_cores_threads},
      {{'A', "jobid", "JOBID"}, counted(&JobView::number)},
      {{'B', "batchhost", "EXEC_HOST"}, worded(&JobView::first_node, "n/a")},
      {{'C', "numcpus maxcpus", "CPUS"}, counted([](J job) { return job.row.cpus; })},
      {{'D', "numnodes maxnodes", "NODES"}, counted(&JobView::nodes)},
      {{'E', "dependency", "DEPENDENCY"}, worded(&JobView::dependency, "(null)")},
      {{'F', "arrayjobid", "ARRAY_JOB_ID"}, counted([](J job) { return job.row.id.number; })},
      {{'G', "groupid", "GROUP"}, [](J job) { return job.owner().gid; }},
      {{'H', "sockets", "SOCKETS_PER_NODE"}, as_given("sockets-per-node", "*")},
      {{'I', "cores", "CORES_PER_SOCKET"}, as_given("cores-per-socket", "*")},
      {{'J', "threads", "THREADS_PER_CORE"}, as_given("threads-per-core", "*")},
      {{'K', "arraytaskid", "ARRAY_TASK_ID"}, worded(&JobView::task_id, "N/A")},
      {{'L', "timeleft", "TIME_LEFT", kNeverCut}, [](J job) { return limit_text(job, time_left(job)); }},
      {{'M', "timeused", "TIME", kNeverCut}, [](J job) { return short_time_text(job.elapsed()); }},
      {{'N', "nodelist", "NODELIST"}, &JobView::first_node},
      {{'O', "contiguous", "CONTIGUOUS"}, flag_given("contiguous")},
      {{'P', "partition", "PARTITION"}, [](J job) { return job.row.queue; }},
      {{'Q', "prioritylong", "PRIORITY"}, counted(&JobView::priority)},
      {{'R', "reasonlist", "NODELIST(REASON)"}, reason_or_nodes},
      {{'S', "starttime", "START_TIME"}, dated(&JobView::start)},
      {{'T', "state", "STATE"}, [](J job) { return std::string(job.state().name); }},
      {{'U', "userid", "UID"}, [](J job) { return job.owner().uid; }},
      {{'V', "submittime", "SUBMIT_TIME"}, dated([](J job) { return job.details().created; })},
      {{'W', "licenses", "LICENSES"}, as_given("licenses", "(null)")},
      {{'X', "corespec", "CORE_SPEC"}, as_given("core-spec", "N/A")},
      {{'Y', "schednodes", "SCHEDNODES"}, worded(likeliest_cluster, "(null)")},
      {{'Z', "workdir", "WORK_DIR"}, &JobView::directory},
  };
}

JobFields fields_with_only_names() {
  const auto stream = [](char which) { return [=](J job) { return job.stream_file(which); }; };
  return {
      {{0, "accruetime", "ACCRUE_TIME"}, dated(&JobView::eligible)},
      {{0, "admin_comment", "ADMIN_COMMENT"}, always("(null)")},
      {{0, "allocnodes", "ALLOC_NODES"}, [](J job) { return job.call.server_name; }},
      {{0, "batchflag", "BATCH_FLAG"}, always("1")},
      {{0, "cluster", "CLUSTER"}, &JobView::cluster},
      {{0, "clusterfeature", "CLUSTER_FEATURES"}, as_given("cluster-constraint", "(null)")},
      {{0, "container", "CONTAINER"}, as_given("container", "(null)")},
      {{0, "cpuspertask cpus-per-task", "CPUS_PER_TASK"}, counted(&JobView::cpus_per_task)},
      {{0, "deadline", "DEADLINE"}, as_given("deadline", "N/A")},
      {{0, "derivedec", "DERIVED_EC"}, always("0")},
      {{0, "eligibletime", "ELIGIBLE_TIME"}, dated(&JobView::eligible)},
      {{0, "exit_code", "EXIT_CODE"},
       counted([](J job) { return job.exit_code().status * 256 + job.exit_code().signal; })},
      {{0, "hetjobid packjobid", "HET_JOB_ID"}, always("N/A")},
      {{0, "hetjobidset packjobidset", "HET_JOB_ID_SET"}, always("N/A")},
      {{0, "hetjoboffset packjoboffset", "HET_JOB_OFFSET"}, always("N/A")},
      {{0, "mcslabel", "MCSLABEL"}, as_given("mcs-label", "(null)")},
      {{0, "network", "NETWORK"}, as_given("network", "(null)")},
      {{0, "ntpercore", "NTASKS_PER_CORE"}, as_given("ntasks-per-core", "N/A")},
      {{0, "ntpernode", "NTASKS_PER_NODE"}, as_given("ntasks-per-node", "0")},
      {{0, "ntpersocket", "NTASKS_PER_SOCKET"}, as_given("ntasks-per-socket", "N/A")},
      {{0, "numtasks numtask", "TASKS"}, counted(&JobView::tasks)},
      {{0, "pendingtime", "PENDING_TIME"},
       counted([](J job) { return (is_pending(job.row) ? job.call.now : job.start()) - job.details().created; })},
      {{0, "prefer", "PREFER"}, as_given("prefer", "(null)")},
      {{0, "reboot", "REBOOT"}, flag_given("reboot")},
      {{0, "requeue", "REQUEUE"}, [](J job) { return job.spec().rerunnable ? "1" : "0"; }},
      {{0, "restartcnt", "RESTART_COUNT"}, counted(&JobView::restarts)},
      {{0, "siblingsactive", "ACTIVE_SIBLINGS"}, worded(clusters_with_copies, "NA")},
      {{0, "stderr", "STDERR"}, stream('e')},
      {{0, "stdin", "STDIN"}, stream('i')},
      {{0, "stdout", "STDOUT"}, stream('o')},
      {{0, "system_comment", "SYSTEM_COMMENT"}, [](J job) { return or_else(job.details().comment, "(null)"); }},
      {{0, "tres-alloc tres", "TRES_ALLOC"}, &JobView::tres},
      {{0, "tres-per-job", "TRES_PER_JOB"}, tres_given("gpus")},
      {{0, "tres-per-socket", "TRES_PER_SOCKET"}, tres_given("gpus-per-socket")},
      {{0, "tres-per-task", "TRES_PER_TASK"}, tres_given("gpus-per-task")},
  };
}

}  // namespace

JobFields job_fields(char memory_unit) {
  JobFields fields = fields_with_letters(memory_unit);
  std::ranges::move(fields_with_only_names(), std::back_inserter(fields));
  return fields;
}

JobFields step_fields() {
  JobFields fields{
      {{'A', "numtasks", "TASKS"}, always("1")},
      {{'i', "stepid", "STEPID"}, [](J job) { return job.id() + ".batch"; }},
      {{'j', "stepname", "NAME"}, always("batch")},
      {{'N', "nodes", "NODELIST"}, &JobView::first_node},
  };
  for (Field<JobView>& field : job_fields(0)) {
    if (field.letter == 0 || !contains("blMPSUu", {&field.letter, 1})) field.letter = 0;
    fields.push_back(std::move(field));
  }
  return fields;
}

SortKey job_sort_key(const JobView& job, char letter, const JobFields& fields) {
  const auto or_last = [](Seconds time) { return SortKey{time == 0 ? INT64_MAX : time, ""}; };
  switch (letter) {
    case 'e':
      return or_last(job.end());
    case 'i':
      return {job.row.id.number, job.row.id.is_subjob() ? fmt::format("{:019}", job.row.id.index) : ""};
    case 'l':
      return or_last(job.row.walltime);
    case 'L':
      return {job.row.walltime == 0 ? INT64_MAX : time_left(job), ""};
    case 'm':
      return {job.least_memory_bytes(), ""};
    case 'M':
      return {job.elapsed(), ""};
    case 'S':
      return or_last(job.start());
    case 'V':
      return {job.details().created, ""};
    default:
      break;
  }
  const auto field = std::ranges::find(fields, letter, &FieldName::letter);
  if (field == fields.end()) throw Error("Invalid sort specification: " + one_line({&letter, 1}));
  std::string text = field->text(job);
  return {parse_integer(text).value_or(0), std::move(text)};
}

}  // namespace cjs::slurm
