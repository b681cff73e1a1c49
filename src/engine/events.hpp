// All that can happen to the engine. Those from users throw JobError if they are turned down, and then change nothing.
#pragma once

#include "engine/commands.hpp"
#include "model/entries.hpp"
#include "model/host_use.hpp"

namespace cjs::engine {

// Time has passed, or other events have come. Most commands come of this one. The driver sends it after any others,
// and by State::wake_at.
struct Advance {};
// The first event. `moved`: the store is not the very one that the last core used.
struct Started {
  bool moved = false;
  bool was_stopped = false;  // and that core was stopped cleanly
};
struct Configured {
  std::shared_ptr<const Config> config;  // null: the files have a mistake
  std::string choice;
  std::string error;
  bool is_new = true;  // the files have changed since a core last read them
};
struct LinkLost {
  std::string entry;
};
struct Progressed {
  Task task;
  std::int64_t done_bytes = 0;
  std::int64_t total_bytes = 0;
};

// The job from inside which another is submitted.
struct Parent {
  JobId id;
  std::int64_t chain = 0;
  bool ran_here = false;
  bool has_private_files = false;
  std::string root;  // all that its requests may reach
};
struct AddJob {
  JobId id;
  JobSpec spec;
  std::vector<Need> needs;
  std::string key;            // empty: a user has typed it
  std::string configuration;  // the digest of the entries that it may use
  bool had_route = true;
  bool at_the_prompt = false;  // the user waits to hear whether any cluster takes it
  std::optional<Parent> parent;
  std::string snapshot;  // of a job that is eligible at once
  std::string outline;   // from outline_of()
};
struct PromptEnded {
  JobId id;
  bool was_answered = true;
};
struct DeleteJob {
  JobId id;
  bool force = false;
  std::vector<IndexRange> subjobs;  // of an array: only these, ascending and disjoint
};
struct HoldJob {
  JobId id;
  bool held = true;
  std::string reason;  // if it is not the user's wish
};
struct AlterJob {
  JobId id;
  JobSpec spec;
  bool was_waiting = true;  // when the user asked
};
struct RerunJob {
  JobId id;
  JobSpec spec;
};
struct RetryJob {
  JobId id;
  JobSpec spec;           // counts only if all of the job has finished
  bool anywhere = false;  // also where it has failed
};
struct ForgetJob {
  JobId id;
};
struct AddNote {
  JobId id;
  std::string note;
};
// The extensions have heard of its end, as it then was.
struct Settled {
  struct End {
    JobId id;
    Seconds ended = 0;
    Seconds walltime_used = 0;
  };
  std::vector<End> ends;
};
struct Park {  // cjs sync, or its end when this machine has slept
  bool parked = true;
};
inline constexpr Seconds kUntilResumed = INT64_MAX;
struct PauseCluster {
  std::string cluster;
  Seconds until = 0;  // 0: it takes jobs again, and what was held against it is forgotten
};
struct UseHost {
  std::string cluster;
  HostUse use = HostUse::free;
};
// Someone waits for these clusters: to be logged in to, and to answer what the routes still need to know.
struct Pursue {
  std::vector<Route> routes;
  bool survey = false;          // ask for queues and nodes anyway
  bool second_opinion = false;  // ask again those whose last survey rules the job out
};
struct Want {
  std::string entry;
};

using Event = std::variant<Advance, Started, Configured, LinkLost, Progressed, AddJob, PromptEnded, DeleteJob, HoldJob,
                           AlterJob, RerunJob, RetryJob, PauseCluster, ForgetJob, AddNote, Settled, Park, UseHost,
                           Pursue, Want, Done<LogIn>, Done<WorkGates>, Done<TakeSnapshot>, Done<SendInputs>,
                           Done<MakeCopy>, Done<Submit>, Done<Cancel>, Done<List>, Done<Ask>, Done<TakeSurvey>,
                           Done<Probe>, Done<AnswerRequests>, Done<ReadSiteOutput>, Done<Collect>,
                           Done<BringSiteOutput>, Done<ListCopies>, Done<Tidy>, Done<WriteRefusal>>;

}  // namespace cjs::engine
