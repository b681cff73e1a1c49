#include "slurm/sacct_fields.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

using U = const Usage&;
using UsageText = std::function<std::string(U)>;
constexpr auto kCut = AccountField::Excess::cut;
constexpr auto kKept = AccountField::Excess::kept;

template <class Function>
UsageText of_job(Function function) {
  return [=](U use) { return use.is_step ? "" : fmt::format("{}", std::invoke(function, use.job)); };
}

template <class Function>
UsageText of_step(Function function) {
  return [=](U use) { return use.is_step ? fmt::format("{}", std::invoke(function, use)) : ""; };
}

UsageText option_of_job(const char* option, const char* nothing = "") {
  return of_job([=](const JobView& job) { return or_else(job.given(option), nothing); });
}

UsageText whatever_the_job(const char* text) {
  return [=](U) { return text; };
}

// The batch step is on the first node.
std::int64_t nodes_in(U use) { return use.is_step ? 1 : use.job.nodes(); }
std::int64_t cpus_in(U use) { return use.is_step ? (use.job.row.cpus - 1) / use.job.nodes() + 1 : use.job.row.cpus; }
std::string cpu_count(U use) { return std::to_string(cpus_in(use)); }
std::string node_count(U use) { return std::to_string(nodes_in(use)); }

std::string tres_in(U use) {
  const JobView& job = use.job;
  const std::int64_t share = job.nodes() / nodes_in(use);
  const std::int64_t memory = job.row.memory_bytes / share;
  return fmt::format("{}cpu={}{}{},node={}", use.is_step ? "" : fmt::format("billing={},", job.row.cpus), cpus_in(use),
                     job.gpus() == 0 ? "" : fmt::format(",gres/gpu={}", job.gpus() / share),
                     memory == 0 ? "" : ",mem=" + memory_text(memory, use.memory_unit), nodes_in(use));
}

std::string state_in(U use) {
  const State state = use.job.state();
  if (use.is_step) {
    const bool was_killed = state == kTimeout || (state == kFailed && use.job.exit_code().signal != 0);
    return std::string((was_killed ? kCancelled : state).name);
  }
  const bool by_user = use.job.row.ended != 0 && use.job.details().ending == Ending::deleted;
  return by_user ? "CANCELLED by " + use.job.owner().uid : std::string(state.name);
}

// The signal by which Slurm stops a job shows only in its step.
std::string exit_code_in(U use) {
  const State state = use.job.state();
  return (!use.is_step && (state == kCancelled || state == kTimeout) ? ExitCode{} : use.job.exit_code()).text();
}

// In Slurm the last subjob keeps its array's number, and Snakemake waits for that.
std::string raw_id(U use) {
  const JobView& job = use.job;
  const auto& array = job.row.id.is_subjob() ? job.spec().array : std::nullopt;
  const bool is_last =
      array && !array->ranges.empty() && job.row.id.index + array->ranges.back().step > array->ranges.back().last;
  return fmt::format("{}{}", is_last ? job.row.id.number : job.number(), use.is_step ? ".batch" : "");
}

std::string peak_memory(U use) {
  const std::int64_t bytes = use.job.details().memory_used_bytes;
  return bytes == 0 ? "" : memory_text(bytes, use.memory_unit);
}

std::string submit_line(const JobView& job) {
  return fmt::format("{} {}", job.spec().dialect == Dialect::slurm ? "sbatch" : "qsub", job.spec().submit_arguments);
}

UsageText time_limit(std::string (*text)(Seconds)) {
  return of_job([=](const JobView& job) {
    return job.row.walltime != 0 ? text(job.row.walltime) : job.has_run() ? "UNLIMITED" : "Partition_Limit";
  });
}

std::vector<UsageField> make_usage_fields() {
  using Job = const JobView&;
  return {
      {{"Account", 10}, [](U use) { return use.job.spec().account; }},
      {{"AdminComment", 15}},
      {{"AllocCPUS", 10, kKept}, cpu_count},
      {{"AllocNodes", 10}, [](U use) { return use.job.has_run() ? node_count(use) : "0"; }},
      {{"AllocTRES", 10}, [](U use) { return use.job.has_run() ? tres_in(use) : ""; }},
      {{"AssocID", 7}, whatever_the_job("0")},
      {{"AveCPU", 10}},
      {{"AveCPUFreq", 10}},
      {{"AveDiskRead", 14}},
      {{"AveDiskWrite", 14}},
      {{"AvePages", 10}},
      {{"AveRSS", 10}},
      {{"AveVMSize", 10}},
      {{"BlockID", 16}},
      {{"Cluster", 10}, [](U use) { return use.job.cluster(); }},
      {{"Comment", 14}, option_of_job("comment")},
      {{"Constraints", 19}, option_of_job("constraint")},
      {{"ConsumedEnergy", 14}},
      {{"ConsumedEnergyRaw", 17}},
      {{"Container", 19}, option_of_job("container")},
      {{"CPUTime", 10, kKept}, [](U use) { return long_time_text(use.elapsed * cpus_in(use)); }},
      {{"CPUTimeRAW", 10, kKept}, [](U use) { return std::to_string(use.elapsed * cpus_in(use)); }},
      {{"DBIndex", -10}},
      {{"DerivedExitCode", 15}, of_job([](Job) { return ExitCode{}.text(); })},
      {{"Elapsed", 10, kKept}, [](U use) { return long_time_text(use.elapsed); }},
      {{"ElapsedRaw", 10, kKept}, [](U use) { return std::to_string(use.elapsed); }},
      {{"Eligible", 19, kCut},
       [](U use) { return use.job.call.date(use.is_step ? use.start : use.job.eligible(), "Unknown"); }},
      {{"End", 19, kCut}, [](U use) { return use.job.call.date(use.end, "Unknown"); }},
      {{"ExitCode", 8}, exit_code_in},
      {{"Flags", 19}},
      {{"GID", 6, kKept}, of_job([](Job job) { return job.owner().gid; })},
      {{"Group", 9}, of_job([](Job job) { return job.owner().group; })},
      {{"JobID", -12}, [](U use) { return use.job.id() + (use.is_step ? ".batch" : ""); }},
      {{"JobIDRaw", -12}, raw_id},
      {{"JobName", 10}, [](U use) { return use.is_step ? "batch" : use.job.row.name; }},
      {{"Layout", 9}},
      {{"MaxDiskRead", 12}},
      {{"MaxDiskReadNode", 15}},
      {{"MaxDiskReadTask", 15}},
      {{"MaxDiskWrite", 12}},
      {{"MaxDiskWriteNode", 16}},
      {{"MaxDiskWriteTask", 16}},
      {{"MaxPages", 8}},
      {{"MaxPagesNode", 12}},
      {{"MaxPagesTask", 14}},
      {{"MaxRSS", 10}, of_step(peak_memory)},
      {{"MaxRSSNode", 10}},
      {{"MaxRSSTask", 10}},
      {{"MaxVMSize", 10}},
      {{"MaxVMSizeNode", 14}},
      {{"MaxVMSizeTask", 14}},
      {{"McsLabel", 12}, option_of_job("mcs-label")},
      {{"MinCPU", 10}},
      {{"MinCPUNode", 10}},
      {{"MinCPUTask", 10}},
      {{"NCPUS", 10, kKept}, cpu_count},
      {{"NNodes", 8, kKept}, node_count},
      {{"NodeList", 15}, [](U use) { return or_else(use.job.first_node(), "None assigned"); }},
      {{"NTasks", 8, kKept}, of_step([](U) { return 1; })},
      {{"Partition", 10}, of_job([](Job job) { return job.row.queue; })},
      {{"Priority", 10, kKept}, of_job(&JobView::priority)},
      {{"QOS", 10}, option_of_job("qos", "normal")},
      {{"QOSRAW", 6}},
      {{"Reason", 22}, of_job([](Job job) { return job.has_run() ? "None" : job.reason(); })},
      {{"ReqCPUFreq", 10}},
      {{"ReqCPUFreqGov", 13}},
      {{"ReqCPUFreqMax", 13}},
      {{"ReqCPUFreqMin", 13}},
      {{"ReqCPUS", 8, kKept}, cpu_count},
      {{"ReqMem", 10}, [](U use) { return use.is_step ? "" : memory_text(use.job.row.memory_bytes, use.memory_unit); }},
      {{"ReqNodes", 8}, node_count},
      {{"ReqTRES", 10}, [](U use) { return use.is_step ? "" : tres_in(use); }},
      {{"Reservation", 20}, option_of_job("reservation")},
      {{"ReservationId", 8}},
      {{"Reserved", 10, kKept}, of_job([](Job job) { return long_time_text(job.waited()); })},
      {{"ResvCPU", 10, kKept}, of_job([](Job job) { return long_time_text(job.waited() * job.row.cpus); })},
      {{"ResvCPURAW", 10, kKept}, of_job([](Job job) { return job.waited() * job.row.cpus; })},
      {{"Start", 19, kCut},
       [](U use) { return use.job.call.date(use.start, has_ended(use.job.row) ? "None" : "Unknown"); }},
      {{"State", 10}, state_in},
      {{"Submit", 19, kCut},
       [](U use) { return use.job.call.date(use.is_step ? use.start : use.job.details().created, "Unknown"); }},
      {{"SubmitLine", 20}, of_job(submit_line)},
      {{"Suspended", 10}},
      {{"SystemComment", 15}, of_job([](Job job) { return job.details().comment; })},
      {{"SystemCPU", 10}},
      {{"Timelimit", 10}, time_limit(long_time_text)},
      {{"TimelimitRaw", 10}, time_limit([](Seconds limit) { return std::to_string((limit + 59) / 60); })},
      {{"TotalCPU", 10}, [](U use) { return long_time_text(use.job.row.cpu_used); }},
      {{"TRESUsageInAve", 14}},
      {{"TRESUsageInMax", 14}},
      {{"TRESUsageInMaxNode", 18}},
      {{"TRESUsageInMaxTask", 18}},
      {{"TRESUsageInMin", 14}},
      {{"TRESUsageInMinNode", 18}},
      {{"TRESUsageInMinTask", 18}},
      {{"TRESUsageInTot", 14}},
      {{"TRESUsageOutAve", 15}},
      {{"TRESUsageOutMax", 15}},
      {{"TRESUsageOutMaxNode", 19}},
      {{"TRESUsageOutMaxTask", 19}},
      {{"TRESUsageOutMin", 15}},
      {{"TRESUsageOutMinNode", 19}},
      {{"TRESUsageOutMinTask", 19}},
      {{"TRESUsageOutTot", 15}},
      {{"UID", 6, kKept}, of_job([](Job job) { return job.owner().uid; })},
      {{"User", 9}, of_job([](Job job) { return job.row.owner; })},
      {{"UserCPU", 10}},
      {{"WCKey", 10}, option_of_job("wckey")},
      {{"WCKeyID", 10}},
      {{"WorkDir", 20}, of_job(&JobView::directory)},
  };
}

}  // namespace

const std::vector<UsageField>& usage_fields() {
  static const std::vector<UsageField> fields = make_usage_fields();
  return fields;
}

}  // namespace cjs::slurm
