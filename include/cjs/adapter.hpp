// One scheduler's language. Text in, text out: an adapter runs nothing and keeps no state.
//
// Every *_command is POSIX sh for the cluster's login node, complete in itself (it applies the entry's `path` and
// `commands`). Its standard output and error come back together as a Reply.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

struct ClusterConfig;

struct Reply {
  int status = 0;
  std::string output;
};

// A job in one site's own names.
struct SiteRequest {
  std::string queue;
  std::string account;
  std::string project;
  std::string group;
  Resources resources;
  int priority = 0;
  bool rerunnable = true;
  bool once_per_node = false;
  Dialect dialect = Dialect::pbspro;
  std::vector<std::string> native_options;
  StringMap sbatch_options;
  StringMap variables;  // the few that the scheduler itself reads. Other users may see them
};

struct SubmitResult {
  enum class Kind {
    accepted,
    limit,      // certainly not queued: a limit on queued jobs, a disabled queue
    trouble,    // known to pass, as a busy server or a full disk does; not queued, or in doubt
    unknown,    // it may have been queued: the server was down or timed out, or the reply made no sense
    mistake,    // the request's own fault: an unknown queue or account, an access list, a size beyond the limits
    complaint,  // any other words, such as a site's own
  };
  Kind kind = Kind::unknown;
  std::string text;  // the scheduler's job id if accepted, else its own words
  // Of a mistake or complaint: the one line that OpenPBS's qsub would print, and its exit status.
  std::string headline;
  int exit_status = 0;
};

enum class SiteState {
  waiting,
  held,     // it will not start until someone acts: a hold, a stopped queue, a request that nothing satisfies
  running,  // also while it exits, and if its state cannot be read
  suspended,
  ended,
};

enum class EndCause { none, walltime, memory, deleted, preempted, node_failure };

// The site's word on a job.
struct ListedJob {
  std::string id;            // a listing may cut it after the sequence number: compare with same_remote_job()
  std::string name;          // whole, or empty
  bool may_be_ours = false;  // its name, even if cut, begins as a token does
  SiteState state = SiteState::running;
  std::string words;  // the site's own state and reason: one short line, stable from poll to poll
  EndCause cause = EndCause::none;
  std::optional<int> exit_status;  // only if the scheduler killed it and numbers its reasons; in OpenPBS's numbering
  std::int64_t peak_memory_bytes = 0;
  Seconds starts_in = -1;  // the site's estimate for a waiting job, from now by its own clock; -1: it has none
};

struct QueueInfo {
  std::string name;
  bool open = true;
  bool is_default = false;
  Seconds max_walltime = 0;  // 0, here and below: no limit known
  std::int64_t max_cpus = 0;
  std::int64_t max_nodes = 0;
  std::int64_t waiting = 0;  // jobs of all users
  std::int64_t running = 0;
  std::int64_t max_queued = 0;  // jobs of one user
  DefaultChunk default_chunk;
  std::string nodes;  // as Slurm lists hosts, "n[1-4]"; empty: unknown
};

struct NodeInfo {
  std::string name;
  std::string state;  // PBS's words: free, job-busy, offline, down
  std::int64_t cpus = 0;
  std::int64_t cpus_used = 0;
  std::int64_t gpus = 0;
  std::int64_t gpus_used = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t memory_used_bytes = 0;
};

struct Survey {
  std::vector<QueueInfo> queues;  // empty: unknown, or there are none
  std::vector<NodeInfo> nodes;    // likewise
};

class Adapter {
 public:
  virtual ~Adapter() = default;

  // Why this scheduler cannot be asked for that, if so. Nothing is dropped silently.
  virtual std::optional<std::string> cannot_express(const SiteRequest& request) const = 0;
  // The name of a resource that it has nothing for, if any. A scheduler that judges resources itself has none such.
  virtual std::optional<std::string> unknown_resource(const SiteRequest& /*request*/) const { return std::nullopt; }

  // The file `batch` in the copy's directory: directives, then `exec /bin/sh DIRECTORY/wrapper`, or a quiet exit 0
  // if that is gone. The scheduler's job is named `token`, sends no mail and takes no variables along. Its own
  // output goes to site_output_path().
  virtual std::string batch_script(const SiteRequest& request, const std::string& token,
                                   const std::string& directory) const = 0;
  virtual std::string submit_command(const SiteRequest& request, const std::string& token,
                                     const std::string& directory) const = 0;
  virtual SubmitResult parse_submit(const Reply& reply) const = 0;

  // One query for all the user's unfinished jobs. Nothing if it failed. It may lag, and lacks jobs that have moved.
  virtual std::string list_command() const = 0;
  virtual std::optional<std::vector<ListedJob>> parse_list(const Reply& reply) const = 0;

  // One question about these jobs, wherever they have moved, and finished ones too where the site keeps them.
  // Nothing if the scheduler did not answer. Otherwise an id has no entry only if the scheduler said that it knows no
  // such job; one that it passed over in silence counts as running. Each `id` is exactly as asked.
  virtual std::string ask_command(const std::vector<std::string>& ids) const = 0;
  virtual std::optional<std::vector<ListedJob>> parse_ask(const Reply& reply,
                                                          const std::vector<std::string>& ids) const = 0;
  // From the scheduler's own message in the job's output.
  virtual EndCause cause_in(std::string_view site_output) const = 0;

  // The ids of unfinished jobs named `token`, after a lost reply. Nothing if the query failed.
  virtual std::string find_command(const std::string& token) const = 0;
  virtual std::optional<std::vector<std::string>> parse_find(const Reply& reply, const std::string& token) const = 0;

  // Deletes jobs in any state: SIGTERM to all their processes, then SIGKILL. Jobs already gone are no failure.
  virtual std::string cancel_command(const std::vector<std::string>& ids) const = 0;
  virtual bool parse_cancel(const Reply& reply) const = 0;
  // Sends a signal, named as in "USR1", to all the job's processes.
  virtual std::string signal_command(const std::string& id, const std::string& signal) const = 0;

  virtual std::string survey_command() const = 0;
  virtual std::optional<Survey> parse_survey(const Reply& reply) const = 0;

  // sh that the wrapper reads on the compute node. It sets
  //   cjs_remote_id   the scheduler's id of this job: one word, the same on all its nodes and after a requeue
  //   cjs_queue       the queue or partition in which it runs; empty if unknown
  //   cjs_node        0, unless the scheduler itself starts the batch script on several nodes: then this one's number
  //   cjs_starts_all  1 if the scheduler does so for this request, else empty
  // and defines
  //   cjs_nodefile    prints PBS's node file: a line per rank, or per chunk that names no ranks
  //   cjs_each_node   runs its arguments once on each of the job's nodes, and waits
  virtual std::string job_prelude(const SiteRequest& request) const = 0;
  // sh for a running job, whose scheduler's id is in $cjs_site_jobid and own node file in $cjs_site_nodefile.
  // It runs "$2" and the words after it on the job's node "$1", and waits. Output and status may be lost.
  virtual std::string on_node_command() const = 0;
  // Likewise: prints the job's time limit as [[DAYS-]HOURS:]MINUTES:SECONDS, if the scheduler tells it.
  virtual std::string time_limit_command() const = 0;

  // Gives a terminal on a compute node, when run in a terminal on the login node.
  virtual std::string interactive_command(const SiteRequest& request) const = 0;
};

// How a scheduler's submit command reads its options.
struct SubmitSyntax {
  std::string program;
  std::string prefix;  // of a directive
  std::string flags;   // the letters that take no value
  StringMap harmful;   // an option that would undo ours, and why
};

// All that code outside the adapters may ask about a cluster's kind.
struct SchedulerTraits {
  // Without one, it is a bare machine: a job starts at once, nothing is refused or printed for it, and answers about it
  // are never old.
  bool has_queue = true;
  bool lists_queues = true;  // a survey can name them
  bool sets_pbs_jobid = false;
  bool shows_job_its_id = false;                // in a variable that a script may pass to our own qsub or qdel
  const SubmitSyntax* submit_syntax = nullptr;  // null: none of its options is known to do harm
  std::optional<Dialect> dialect;               // of the scripts that are written for it
};
SchedulerTraits traits_of(const ClusterConfig& cluster);

std::unique_ptr<Adapter> make_adapter(const ClusterConfig& cluster);
// The number that a scheduler's job id begins with. Ids of the same job have the same.
std::string sequence_of(const std::string& id);
// Either id may lack its server (".pbs1") or cluster (";north"), have it cut short, or say where it has moved
// ("@pbs2").
bool same_remote_job(const std::string& id, const std::string& other);
// Where the scheduler puts its own output for the copy in `directory`: prologue, epilogue and the reason for a kill.
// It is outside that directory, which may be gone by then. The file's own directory must exist before submission.
std::string site_output_path(const std::string& directory, bool error);

}  // namespace cjs
