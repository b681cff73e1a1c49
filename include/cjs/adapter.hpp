// One scheduler's language. Text in, text out: an adapter runs nothing and keeps no state.
//
// Every *_command is POSIX sh for the cluster's login node, complete in itself (it applies the entry's `path` and
// `commands`). Its standard output and error come back together as a Reply.
#pragma once

#include <memory>
#include <optional>
#include <string>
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
};

struct SubmitResult {
  enum class Kind {
    accepted,
    later,    // certainly not queued, and worth trying again: too many jobs, a disabled queue
    refused,  // certainly not queued, and never will be
    unknown,  // it may have been queued: the server was down or timed out, or the reply made no sense
  };
  Kind kind = Kind::unknown;
  std::string text;  // the scheduler's job id if accepted, else its own words
};

struct ListedJob {
  std::string id;        // may be cut after the sequence number: compare with same_remote_job()
  std::string name;      // empty where the listing does not show it whole
  bool waiting = false;  // certainly not running now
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

  // The file `batch` in the copy's directory: directives, then `exec /bin/sh DIRECTORY/wrapper`, or a quiet exit 0
  // if that is gone. The scheduler's job is named `token`, sends no mail, writes no file and takes no variables along.
  virtual std::string batch_script(const SiteRequest& request, const std::string& token,
                                   const std::string& directory) const = 0;
  virtual std::string submit_command(const SiteRequest& request, const std::string& token,
                                     const std::string& directory) const = 0;
  virtual SubmitResult parse_submit(const Reply& reply) const = 0;

  // One query for all the user's unfinished jobs. Nothing is returned unless the answer is surely complete.
  virtual std::string list_command() const = 0;
  virtual std::optional<std::vector<ListedJob>> parse_list(const Reply& reply) const = 0;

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
  //   cjs_node        0, unless the scheduler itself starts the batch script on several nodes: then this one's number
  //   cjs_starts_all  1 if the scheduler does so for this request, else empty
  // and defines
  //   cjs_nodefile    prints PBS's node file: a line per rank, or per chunk that names no ranks
  //   cjs_each_node   runs its arguments once on each of the job's nodes, and waits
  virtual std::string job_prelude(const SiteRequest& request) const = 0;

  // Gives a terminal on a compute node, when run in a terminal on the login node.
  virtual std::string interactive_command(const SiteRequest& request) const = 0;
};

std::unique_ptr<Adapter> make_adapter(const ClusterConfig& cluster);
bool same_remote_job(const std::string& id, const std::string& other);

}  // namespace cjs
