// What the PBS commands need of the core. The core implements it, and runs the commands against it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/wire.hpp"
#include "cjs/adapter.hpp"
#include "cjs/error.hpp"
#include "cjs/job.hpp"
#include "model/ending.hpp"
#include "model/happening.hpp"

namespace cjs {

// OpenPBS's error numbers modulo 256, which are its commands' exit statuses.
namespace pbs_status {
inline constexpr int kFinished = 35;
inline constexpr int kFinishedSubjob = 55;
inline constexpr int kUnknownJob = 153;
inline constexpr int kUnauthorized = 159;
inline constexpr int kUnknownServer = 160;
inline constexpr int kCannotConnect = 162;
inline constexpr int kRunning = 167;
inline constexpr int kWrongState = 168;
inline constexpr int kUnknownQueue = 170;
inline constexpr int kUnknownResource = 187;
inline constexpr int kExceedsLimits = 188;
inline constexpr int kNotRerunnable = 190;
}  // namespace pbs_status

// A line of a listing: cheap for any number of jobs.
struct JobRow {
  JobId id;
  char state = 'Q';  // Q H W R S B F, or X for a finished subjob of an unfinished array
  std::string owner;
  std::string name;
  std::string queue;  // the one asked for, else Server::default_queue()
  std::int64_t nodes = 1;
  std::int64_t cpus = 1;
  std::int64_t memory_bytes = 0;
  Seconds walltime = 0;
  Seconds started = 0;  // 0: never
  Seconds ended = 0;
  Seconds cpu_used = 0;
  std::string cluster;        // the winner's
  bool is_dependent = false;  // in state H, only because it waits for other jobs
  bool operator==(const JobRow&) const = default;

  bool is_running() const { return state == 'R' || state == 'S'; }
};

struct CopyView {
  std::string cluster;
  std::string remote_id;
  std::string state;  // in words: "queued", "sending inputs 40%", "running", "refused: ..."
  bool holder = false;
  std::string site_words;  // its scheduler's own state and reason
};

struct ArrayProgress {
  std::int64_t queued = 0;
  std::int64_t running = 0;
  std::int64_t finished = 0;
  std::string remaining;  // "3-4", or "-"
};

struct StartEstimate {
  Seconds time = 0;  // 0: there is no basis for one
  std::string cluster;
  std::string basis;  // in words, also if there is none
};

struct JobDetails {
  JobRow row;
  JobSpec spec;  // `held` is the user's hold now; `dependencies` are those not yet met
  Seconds created = 0;
  Seconds modified = 0;
  Seconds eligible = 0;
  std::string comment;  // in plain words: why it waits, where it runs, how it ended
  Ending ending = Ending::none;
  std::optional<int> exit_status;
  bool stageout_failed = false;
  std::vector<std::string> notes;  // of its transfers
  std::int64_t run_count = 0;
  Seconds walltime_used = 0;           // over all its runs
  std::int64_t memory_used_bytes = 0;  // at its peak; 0: it was never measured
  Seconds gate_seconds = 0;            // what losing copies spent waiting at their gates
  std::string exec_host;               // the first node
  std::string remote_id;
  std::string job_directory;
  std::vector<CopyView> copies;
  std::optional<ArrayProgress> array;
  Kill kill = Kill::none;
  std::vector<std::string> raced_on;          // the clusters that have had a copy
  std::map<std::string, Seconds> seconds_on;  // of walltime_used, by cluster
  bool start_was_seen = true;                 // false: it began while we were away, some time before `row.started`
  std::vector<Happening> history;
  StartEstimate estimate;  // while it waits
};

struct ClusterView {
  enum class Link { idle, connecting, up, down };  // down: the last try to reach it failed
  std::string name;
  std::string kind;
  bool reachable = false;
  std::string state;     // in words, with the cause if it is down
  Survey survey;         // queues under our names
  Seconds surveyed = 0;  // 0: never
  std::int64_t copies_waiting = 0;
  std::int64_t copies_running = 0;
  std::int64_t logins = 0;
  std::int64_t status_queries = 0;
  std::int64_t bytes_sent = 0;
  std::int64_t bytes_received = 0;
  Link link = Link::idle;
  bool has_trouble = false;  // `state` says what

  // Twice the period of a gateway's poll, which thus spares its users' logins.
  static constexpr Seconds kSurveyShownFor = 600;
  bool has_old_survey(Seconds time) const { return surveyed != 0 && surveyed <= time - kSurveyShownFor; }
  const char* link_name() const {
    return link == Link::up ? "up" : link == Link::down ? "down" : link == Link::connecting ? "connecting" : "idle";
  }
};

struct ListOptions {
  bool finished = false;  // those too
  std::optional<std::int64_t> number;
};

// Changes throw Error(OpenPBS's words without the id, its status), e.g. Error("Job has finished", 35).
class Server {
 public:
  virtual ~Server() = default;
  virtual std::string name() = 0;
  virtual std::string default_queue() = 0;
  virtual std::vector<ClusterView> clusters() = 0;

  virtual std::vector<JobRow> list(const ListOptions& options) = 0;  // by id, without subjobs
  // A page of an array's subjobs, finished or not, by index from `first` on. It is shorter than `limit` only at the
  // array's end, and empty if there is no such array.
  virtual std::vector<JobRow> subjobs(JobId array, std::int64_t first, std::size_t limit) = 0;
  virtual std::optional<JobRow> row(JobId id) = 0;
  virtual std::optional<JobDetails> details(JobId id) = 0;

  virtual void remove(JobId id, bool force) = 0;
  // As remove() of each, in one commit. The ranges are ascending and disjoint, and hold only indices of the array.
  // Subjobs that have finished are passed over, even if that is all of them.
  virtual void remove_subjobs(JobId array, const std::vector<IndexRange>& ranges, bool force) = 0;
  virtual void forget(JobId id) = 0;  // qdel -x of a finished job
  virtual void hold(JobId id, bool held) = 0;
  // `spec` is details().spec, changed. The caller refuses what cannot change in a running job.
  virtual void alter(JobId id, const JobSpec& spec) = 0;
  virtual void signal(JobId id, const std::string& name) = 0;  // "USR1"
  virtual void rerun(JobId id) = 0;
};

// A command line, and where it was typed.
struct Invocation {
  std::string program;  // "qstat"
  std::vector<std::string> arguments;
  std::string directory;
  StringMap environment;  // only for qsub
};

// The status of a Printout that is not a command's last.
inline constexpr int kMoreFollows = -1;
using PrintoutSink = std::function<void(const Printout&)>;

// Any of the PBS commands but qsub. Long output goes to `sink` as it is made, in pieces with status kMoreFollows.
// Returns the rest, with all errors and the exit status; without a sink, that is everything.
Printout run_pbs_command(const Invocation& invocation, Server& server, const PrintoutSink& sink = {});

}  // namespace cjs
