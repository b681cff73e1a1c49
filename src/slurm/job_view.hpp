// A job in Slurm's terms. Whatever its row tells is cheap; the rest is fetched when it is first asked for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "slurm/call.hpp"

namespace cjs::slurm {

// What takes one line of a listing: a job, a subjob, or subjobs of one array that wait, or that ended unstarted.
struct Entry {
  JobRow row;                         // of the first, if there are several
  std::vector<std::int64_t> indices;  // only if there are several
};

struct State {
  std::string_view name;
  std::string_view code;
  bool operator==(const State&) const = default;
};
inline constexpr State kPending{"PENDING", "PD"};
inline constexpr State kRunning{"RUNNING", "R"};
inline constexpr State kSuspended{"SUSPENDED", "S"};
inline constexpr State kCompleted{"COMPLETED", "CD"};
inline constexpr State kCancelled{"CANCELLED", "CA"};
inline constexpr State kFailed{"FAILED", "F"};
inline constexpr State kTimeout{"TIMEOUT", "TO"};
inline constexpr State kNodeFail{"NODE_FAIL", "NF"};
inline constexpr State kOutOfMemory{"OUT_OF_MEMORY", "OOM"};

// Any of Slurm's states, also those that no job of ours has, by name or code.
std::optional<State> state_named(std::string_view word);
std::string all_state_names();

inline bool has_ended(const JobRow& row) { return row.state == 'F' || row.state == 'X'; }
inline bool is_pending(const JobRow& row) { return !has_ended(row) && !row.is_running(); }

struct ExitCode {
  int status = 0;
  int signal = 0;
  std::string text() const { return std::to_string(status) + ":" + std::to_string(signal); }
};

// Texts are empty, and times 0, where there is nothing to say: each command has its own word for that.
class JobView {
 public:
  JobView(Call& asking, const Entry& shown) : call(asking), entry(shown), row(shown.row) {}

  Call& call;
  const Entry& entry;
  const JobRow& row;

  const JobDetails& details() const;
  const JobSpec& spec() const { return details().spec; }
  const Identity& owner() const { return call.identity_of(row.owner); }
  // The value that sbatch was given for an option.
  std::string given(const std::string& option) const;

  std::string id() const;       // "993", "993_4" or "993_[5-9%2]"
  std::string task_id() const;  // "4" or "5-9%2"
  std::int64_t number() const;  // as $SLURM_JOB_ID

  State state() const;
  std::string reason() const;
  std::string dependency() const;
  ExitCode exit_code() const;
  bool has_run() const { return !is_pending(row) && row.started != 0; }
  bool is_held() const { return row.state == 'H' && !row.is_dependent; }
  std::int64_t priority() const;
  std::int64_t restarts() const;

  Seconds eligible() const;
  // Slurm shows what it expects as these, while a job waits or runs.
  Seconds start() const;
  Seconds end() const;
  Seconds elapsed() const;
  Seconds waited() const;

  std::string cluster() const { return has_run() ? row.cluster : call.server_name; }
  std::string first_node() const { return has_run() ? details().exec_host : ""; }
  std::int64_t nodes() const { return row.nodes; }
  std::int64_t tasks() const;
  std::int64_t cpus_per_task() const;
  std::int64_t cpus_per_node() const;
  std::int64_t gpus() const { return spec().resources.total(&Chunk::gpus); }
  // For each CPU if that is how it was asked for, else for each node.
  std::int64_t least_memory_bytes() const;
  // "gres:gpu:2", if GPUs were asked for with --gpus-per-node, --gpus, or --gpus-per-task.
  std::string tres_per_node() const;
  std::string tres_of(const std::string& option) const;
  // "cpu=4,mem=2G,node=1,billing=4"
  std::string tres() const;
  std::string over_subscribe() const;

  std::string command() const;
  std::string directory() const;
  std::string stream_file(char stream) const;  // 'i', 'o' or 'e'

 private:
  mutable std::shared_ptr<const JobDetails> details_;
};

inline std::string or_else(std::string text, const char* nothing) { return text.empty() ? nothing : std::move(text); }

}  // namespace cjs::slurm
