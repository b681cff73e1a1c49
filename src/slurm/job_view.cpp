#include "slurm/job_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.hpp"
#include "job/paths.hpp"
#include "job/sbatch_values.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

constexpr std::array kStates{kPending,
                             kRunning,
                             kSuspended,
                             kCompleted,
                             kCancelled,
                             kFailed,
                             kTimeout,
                             kNodeFail,
                             State{"PREEMPTED", "PR"},
                             State{"BOOT_FAIL", "BF"},
                             State{"DEADLINE", "DL"},
                             kOutOfMemory,
                             State{"COMPLETING", "CG"},
                             State{"CONFIGURING", "CF"},
                             State{"RESIZING", "RS"},
                             State{"RESV_DEL_HOLD", "RD"},
                             State{"REQUEUED", "RQ"},
                             State{"REQUEUE_FED", "RF"},
                             State{"REQUEUE_HOLD", "RH"},
                             State{"REVOKED", "RV"},
                             State{"SIGNALING", "SI"},
                             State{"SPECIAL_EXIT", "SE"},
                             State{"STAGE_OUT", "SO"},
                             State{"STOPPED", "ST"}};

State state_at_end(const JobDetails& job) {
  if (job.ending == Ending::deleted || job.ending == Ending::dependency || job.kill == Kill::deleted) return kCancelled;
  if (job.ending == Ending::unknown) return kNodeFail;
  if (job.kill == Kill::walltime) return kTimeout;
  if (job.kill == Kill::memory) return kOutOfMemory;
  return job.ending == Ending::exited && job.exit_status == 0 ? kCompleted : kFailed;
}

const char* reason_at_end(const JobDetails& job, ExitCode code) {
  const State state = state_at_end(job);
  if (job.ending == Ending::dependency) return "DependencyNeverSatisfied";
  if (job.ending == Ending::refused) return "BadConstraints";
  if (state == kTimeout) return "TimeLimit";
  if (state == kOutOfMemory) return "OutOfMemory";
  if (state == kNodeFail) return "NodeDown";
  if (state != kFailed) return "None";
  return code.signal != 0 ? "JobLaunchFailure" : "NonZeroExitCode";
}

}  // namespace

std::optional<State> state_named(std::string_view word) {
  const auto* found = std::ranges::find_if(kStates, [&](const State& state) {
    return equal_in_any_case(word, state.name) || equal_in_any_case(word, state.code);
  });
  return found == kStates.end() ? std::nullopt : std::optional(*found);
}

std::string all_state_names() {
  std::vector<std::string> names;
  names.reserve(kStates.size());
  for (const State& state : kStates) names.emplace_back(state.name);
  return join(names, ",");
}

const JobDetails& JobView::details() const {
  // Subjobs that have never run wait for the same things as their array, and there may be a million.
  const bool is_as_array = row.id.is_subjob() && is_pending(row) && row.started == 0;
  if (!details_) details_ = call.details_of(is_as_array ? JobId{row.id.number, JobId::kWholeArray} : row.id);
  return *details_;
}

std::string JobView::given(const std::string& option) const {
  const auto found = spec().sbatch_options.find(option);
  return found == spec().sbatch_options.end() ? "" : found->second;
}

std::string JobView::id() const {
  if (!row.id.is_subjob()) return std::to_string(row.id.number);
  return entry.indices.empty() ? fmt::format("{}_{}", row.id.number, row.id.index)
                               : fmt::format("{}_[{}]", row.id.number, task_id());
}

std::string JobView::task_id() const {
  if (entry.indices.empty()) return row.id.is_subjob() ? std::to_string(row.id.index) : "";
  const std::int64_t limit = spec().array.value_or(ArraySpec{}).max_running.value_or(0);
  return indices_text(entry.indices) + (limit > 0 ? "%" + std::to_string(limit) : "");
}

std::int64_t JobView::number() const { return entry.indices.empty() ? slurm_job_number(row.id) : row.id.number; }

State JobView::state() const {
  if (has_ended(row)) return state_at_end(details());
  return row.state == 'R' ? kRunning : row.state == 'S' ? kSuspended : kPending;
}

std::string JobView::reason() const {
  if (has_ended(row)) return reason_at_end(details(), exit_code());
  if (row.is_running()) return "None";
  if (row.state == 'W') return "BeginTime";
  if (row.state == 'H') return row.is_dependent ? "Dependency" : "JobHeldUser";
  if (!row.id.is_subjob()) return "Resources";
  const auto& progress = details().array;
  const std::int64_t limit = spec().array.value_or(ArraySpec{}).max_running.value_or(INT64_MAX);
  return progress && progress->running >= limit ? "JobArrayTaskLimit" : "Resources";
}

std::string JobView::dependency() const {
  constexpr std::array kKinds{"after", "afterok", "afternotok", "afterany", "aftercorr", "singleton"};
  std::string text;
  for (const Dependency& awaited : spec().dependencies) {
    const JobId job = awaited.job;
    if (!text.empty()) text += awaited.is_alternative ? '?' : ',';
    text += kKinds.at(static_cast<std::size_t>(awaited.kind));
    if (awaited.kind != Dependency::Kind::singleton) text += fmt::format(":{}", job.number);
    if (awaited.kind != Dependency::Kind::singleton && job.index != JobId::kPlain)
      text += job.is_array() ? "_*" : fmt::format("_{}", job.index);
    if (awaited.delay > 0) text += fmt::format("+{}", awaited.delay / 60);
    text += details().ending == Ending::dependency ? "(failed)" : "(unfulfilled)";
  }
  return text;
}

ExitCode JobView::exit_code() const {
  constexpr int kSignalled = 256;  // and the signal's number, in PBS's statuses
  constexpr int kOutOfMemorySignal = 125;
  if (!has_ended(row)) return {};
  if (details().kill == Kill::walltime) return {.signal = SIGTERM};
  if (details().kill == Kill::memory) return {.signal = kOutOfMemorySignal};
  const int status = details().exit_status.value_or(0);
  return status > kSignalled ? ExitCode{.signal = status - kSignalled} : ExitCode{status < 0 ? 1 : status};
}

std::int64_t JobView::priority() const {
  constexpr std::int64_t kUsual = 1025;  // PBS's begin at -1024, and Slurm's 0 means held
  return is_held() ? 0 : kUsual + spec().priority;
}

std::int64_t JobView::restarts() const { return std::max<std::int64_t>(details().run_count - (has_run() ? 1 : 0), 0); }

Seconds JobView::eligible() const {
  return row.state == 'H' ? 0 : row.state == 'W' ? spec().start_after : details().eligible;
}

Seconds JobView::start() const {
  if (!is_pending(row)) return has_run() ? row.started : row.ended;
  return row.state == 'H' ? 0 : std::max(details().estimate.time, row.state == 'W' ? spec().start_after : 0);
}

Seconds JobView::end() const {
  if (has_ended(row)) return row.ended;
  return start() == 0 || row.walltime == 0 ? 0 : start() + row.walltime;
}

Seconds JobView::elapsed() const { return has_run() ? details().walltime_used : 0; }

Seconds JobView::waited() const {
  return eligible() == 0 ? 0 : std::max<Seconds>((is_pending(row) ? call.now : start()) - eligible(), 0);
}

std::int64_t JobView::tasks() const { return std::max(spec().resources.total(&Chunk::ranks), row.nodes); }

std::int64_t JobView::cpus_per_task() const { return std::max<std::int64_t>(row.cpus / tasks(), 1); }

std::int64_t JobView::cpus_per_node() const {
  return parse_integer(given("ntasks-per-node")).value_or(1) * cpus_per_task();
}

std::int64_t JobView::least_memory_bytes() const {
  if (row.memory_bytes == 0) return 0;
  return row.memory_bytes / std::max<std::int64_t>(given("mem-per-cpu").empty() ? nodes() : row.cpus, 1);
}

std::string JobView::tres_of(const std::string& option) const {
  return given(option).empty() ? "" : "gres:gpu:" + given(option);
}

std::string JobView::tres_per_node() const {
  if (spec().dialect != Dialect::slurm) return gpus() == 0 ? "" : fmt::format("gres:gpu:{}", gpus() / nodes());
  std::vector<std::string> items = split(tres_of("gpus-per-node"), ',');
  for (const std::string& item : split(given("gres"), ',')) items.push_back("gres:" + item);
  return join(items, ",");
}

std::string JobView::tres() const {
  return fmt::format("cpu={0}{1},node={2},billing={0}{3}", row.cpus,
                     row.memory_bytes == 0 ? "" : ",mem=" + memory_text(row.memory_bytes), nodes(),
                     gpus() == 0 ? "" : fmt::format(",gres/gpu={}", gpus()));
}

std::string JobView::over_subscribe() const {
  if (contains(spec().resources.place, "excl")) return "NO";
  return spec().sbatch_options.contains("oversubscribe") ? "YES" : "OK";
}

std::string JobView::command() const {
  const auto script = spec().attributes.find("Command");
  if (script == spec().attributes.end()) return join(spec().command, " ");
  return spec().arguments.empty() ? script->second : script->second + " " + join(spec().arguments, " ");
}

std::string JobView::directory() const { return spec().start_dir.empty() ? spec().workdir : spec().start_dir; }

std::string JobView::stream_file(char stream) const {
  if (stream == 'i') return or_else(given("input"), "/dev/null");
  if (spec().workdir.empty()) return "";  // another user's
  const char file = spec().join == "oe" ? 'o' : spec().join == "eo" ? 'e' : stream;
  const JobId id = entry.indices.empty() ? row.id : JobId{row.id.number, JobId::kWholeArray};
  return stream_path(spec(), file, id, call.server_name);
}

}  // namespace cjs::slurm
