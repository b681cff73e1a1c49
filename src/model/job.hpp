// All that the core remembers of a job, subjob or array, apart from its JobSpec.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/ending.hpp"
#include "race/race.hpp"
#include "route/route.hpp"

namespace cjs {

enum class JobState { waiting, held, deferred, running, suspended, array_running, finished, dependent };

// What a listing needs: cheap for any number of jobs.
struct JobSummary {
  JobId id;
  JobState state = JobState::waiting;
  std::string name;
  std::string queue;  // the one asked for, if any
  std::int64_t nodes = 1;
  std::int64_t cpus = 1;
  std::int64_t memory_bytes = 0;
  Seconds walltime = 0;
  Seconds started = 0;  // 0: never
  Seconds ended = 0;
  Seconds cpu_used = 0;
  std::string cluster;  // the winner's
  bool operator==(const JobSummary&) const = default;

  bool is_running() const { return state == JobState::running || state == JobState::suspended; }
};

// Subjobs that were deleted together before they had records.
struct DeletedSubjobs {
  std::vector<IndexRange> ranges;
  Seconds at = 0;
  bool operator==(const DeletedSubjobs&) const = default;
};

// Subjobs exist as records only from when they are first placed or changed.
struct ArrayState {
  std::int64_t size = 0;
  std::optional<std::int64_t> max_running;
  std::int64_t next = 0;  // all positions before this one have records
  std::int64_t live = 0;  // records that have not finished
  std::int64_t running = 0;
  std::int64_t finished = 0;
  std::int64_t failed = 0;
  std::vector<DeletedSubjobs> deleted;
  bool operator==(const ArrayState&) const = default;
};

// The site's own output for one of the job's output files, which may go on after the job has ended.
struct SiteStream {
  std::int64_t bytes_home = 0;
  std::string path;   // here; empty: it is not wanted
  std::string stamp;  // of that file as we left it
  bool operator==(const SiteStream&) const = default;
};

// Whether a job may share an allocation with others. docs/packing.md has the rule.
enum class Packing { never, once_seen_short, at_once };

// A job of our own that runs the jobs of a pack. It has a negative number, and users do not see it.
struct Runner {
  std::string pack;
  std::int64_t slots = 1;
  Seconds job_walltime = 0;  // 0: its jobs name none, and nor does it
  bool operator==(const Runner&) const = default;
};
inline bool is_runner(JobId id) { return id.number < 0; }

// As Job::snapshot, where no cluster gets a copy.
inline constexpr const char* kNoSnapshot = "none";

struct Job {
  JobSummary row;
  int priority = 0;
  std::int64_t chain = 0;  // the number of the job that a user submitted and this one descends from

  // Derived from the rest whenever the job changes, so that the store can be asked for them.
  std::string backlog;  // while it waits for a first copy: a name shared by jobs that can go to the same clusters
  Seconds wake_at = 0;
  bool unsettled = false;  // finished, and the extensions have yet to hear of it

  Seconds created = 0;
  Seconds modified = 0;
  Seconds eligible = 0;
  bool held = false;
  Seconds start_after = 0;
  std::vector<Dependency> waits_for;
  std::optional<JobId> awaits_files_of;  // the job that submitted it, until what that one wrote is home
  std::string snapshot;                  // of its files, while it is eligible: see owner_of_snapshot()
  std::string hold_reason;               // if it was not the user who held it
  std::int64_t deleted_at = 0;           // the last job's number when it was deleted
  bool has_live_files = false;           // some come home while it runs
  bool is_exclusive = false;             // it wants its nodes to itself
  std::vector<Need> needs;
  std::string route_key;
  std::string likeness;                // shared by jobs that have the same needs and run the same programs
  std::vector<std::string> failed_on;  // the clusters that cjs retry keeps it from, the latest last
  std::string configuration;           // the digest of the Entries that say where it may go; empty: the store's first
  bool had_route = true;               // when it was accepted, some cluster was known to fit it
  bool not_here = false;               // submitted by a job that ran elsewhere
  std::string confined_to;             // submitted by a job: the directory that it may reach
  std::string preferred_cluster;
  Seconds preferred_for = 0;
  std::optional<ArrayState> array;
  Packing packing = Packing::never;
  std::optional<Runner> runner;

  race::Race race;
  std::string spec_before_alter;  // encoded; until it is known that the job had not started as it was

  Ending ending = Ending::none;
  Kill kill = Kill::none;
  std::optional<int> exit_status;   // the script's own, or the site's for a kill; an array's is 1 if any subjob failed
  std::optional<JobId> blocked_by;  // for Ending::dependency
  std::string reason;               // for the ending
  std::vector<std::string> notes;
  std::map<std::string, std::vector<std::string>> input_notes;  // by cluster; only the winner's will count
  bool stageout_failed = false;
  std::int64_t earlier_runs = 0;          // by copies that are no longer the winner
  std::int64_t runs_before_snapshot = 0;  // of a subjob: those that its array's snapshot shows the results of
  Seconds walltime_used = 0;
  std::map<std::string, Seconds> seconds_on;  // of walltime_used, by cluster
  bool start_was_seen = true;                 // false: it began while we were away, some time before `row.started`
  Seconds run_began = 0;
  std::string node;
  std::string remote_id;
  std::string directory;
  std::int64_t memory_used_bytes = 0;
  std::string history;                   // see history.hpp
  std::vector<SiteStream> site_streams;  // of the latest run: output, then error

  bool operator==(const Job&) const = default;
  bool is_finished() const { return ending != Ending::none; }
};

}  // namespace cjs
