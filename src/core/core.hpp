// The state that the core's threads share, under one lock.
//
// Nothing waits on a cluster while it holds the lock: it takes what it needs, lets go, does its I/O, and comes back
// with an event. So a dead or hanging cluster delays only its own threads. All of it lives until the process ends.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "core/copy_files.hpp"
#include "core/extension.hpp"
#include "core/gate_protocol.hpp"
#include "core/job_table.hpp"
#include "core/lane.hpp"
#include "route/route.hpp"
#include "stage/stage.hpp"

namespace cjs {

using Lock = std::unique_lock<std::mutex>;
using Milliseconds = std::int64_t;  // of steady_milliseconds()

// What one login has found out about a cluster.
struct Reach {
  Site site;
  std::shared_ptr<const Adapter> adapter;
  RemoteUser user;
  std::string copies;  // where the directories of its copies go
  std::int64_t cpus = 1;
  std::int64_t login = 0;
};

struct Task {
  Token token;
  race::Action action = race::Action::prepare;
  auto operator<=>(const Task&) const = default;
};

struct TaskState {
  bool busy = false;
  int failures = 0;
  Milliseconds retry_at = 0;
  std::string error;
  std::int64_t done_bytes = 0;
  std::int64_t total_bytes = 0;
};

// One cluster's entry at work.
struct Station {
  std::shared_ptr<const ClusterConfig> config;
  std::shared_ptr<Link> link;
  std::shared_ptr<const Reach> reach;  // null while it cannot be used
  std::string trouble;                 // why the last attempt to reach it failed; empty until one has
  Milliseconds wanted_until = 0;
  std::int64_t copies = 0;

  std::optional<Survey> survey;
  Seconds surveyed = 0;
  Milliseconds survey_tried = 0;
  bool surveying = false;
  std::map<Need, bool> has;
  bool probing = false;

  // After a refusal for now, or a failure: no new copies and no submissions.
  Milliseconds paused_until = 0;
  Milliseconds pause = 0;
  std::string pause_reason;
  Milliseconds next_submission = 0;
  Seconds last_start = 0;
  Seconds newest_started = 0;
  Services::HostUse use = Services::HostUse::free;

  std::vector<Task> gate_tasks;
  std::vector<Task> cancel_tasks;
  std::vector<Task> trash_tasks;  // retired by renaming, and still to be removed
  std::set<Token> to_look_at;
  std::condition_variable wake;
  bool watched = false;
  Milliseconds last_activity = 0;
  Milliseconds next_listing = 0;
  bool listing = false;
  std::int64_t listings = 0;

  Lane outbound{4};
  Lane submissions{1};
  Lane inbound{4};
  Lane control{1};
  Lane queries{1};
  Lane probes{1};
  Lane chores{1};
  Lane requests{1};

  std::mutex answering;  // held, without the core's lock, while requests from inside jobs are answered

  bool is_up() const;
};

struct Core {
  Core(const std::string& state_directory, SiteFinder find_site);

  // Members need the lock, but for these four.
  const std::string directory;
  std::string store_id;
  Stager stager;
  std::vector<std::unique_ptr<Extension>> extensions;

  std::mutex admission;  // taken before `mutex`: one job at a time gets its number
  std::mutex mutex;
  JobTable jobs;
  Seconds started = 0;
  std::int64_t last_number = 0;
  bool is_ready = false;  // all extensions are there
  bool stopping = false;

  std::shared_ptr<const Config> config;
  std::string config_choice;  // $CJS_CONFIG
  std::string config_stamp;
  std::string config_error;
  Seconds config_since = 0;
  std::string ssh_agent;
  std::map<std::string, Station> stations;
  std::map<std::string, std::vector<Route>> routes;  // by route key, while the facts stand
  std::set<std::string> accepted_routes;             // some scheduler has taken a job with this route key

  Milliseconds next_reprobe = 0;

  std::map<Task, TaskState> tasks;
  std::set<Token> unprepared;     // this process placed them, and knows that it has not begun to make their directories
  std::set<Token> unsubmitted;    // this process prepared them, and knows that no scheduler has them
  std::set<JobId> at_the_prompt;  // qsub waits to hear whether any cluster takes it
  bool parked = false;            // by `cjs sync`
  Milliseconds last_submission = 0;

  std::condition_variable changed;
  std::uint64_t generation = 0;
  std::condition_variable dispatch;
  std::set<JobId> to_dispatch;
  bool wants_pass = false;
  bool is_placed = false;  // the last pass placed all it could, and awaits no cluster's first answer

  // Commits, and then wakes whoever acts on it.
  void edit(const std::function<void(JobTable::Edit&)>& change);
  void apply(JobId id, const race::Event& event);
  // After a change to anything but jobs.
  void poke();
  void facts_changed();

  // Throws, with the nearest name, if there is none.
  Station& station(const std::string& cluster);
  // Null if it is no longer there.
  const race::Copy* copy(Token token) const;
  bool is_wanted(const Task& task) const;
  // An `error` has the task tried again after a while, if it is still wanted.
  void end_task(const Task& task, const std::string& error);
  // Whole, and with a subjob's index in the names of its staged files.
  JobSpec full_spec(JobId id);
  std::string name_of(JobId id) const { return to_string(id, jobs.server); }
};

std::string no_such_cluster(const Config& config, const std::string& name);

}  // namespace cjs
