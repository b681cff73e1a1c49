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
#include "core/entries.hpp"
#include "core/gate_protocol.hpp"
#include "core/job_table.hpp"
#include "core/lane.hpp"
#include "extension/extension.hpp"
#include "race/complaints.hpp"
#include "route/route.hpp"
#include "stage/stage.hpp"

namespace cjs {

using Lock = std::unique_lock<std::mutex>;
using Milliseconds = std::int64_t;  // of steady_milliseconds()

// What one login has found out about a cluster.
struct Reach {
  Endpoint site;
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
  Milliseconds failing_since = 0;
  std::string error;
  std::int64_t done_bytes = 0;
  std::int64_t total_bytes = 0;
};

// When a scheduler was last asked about a copy.
struct Asking {
  int count = 0;
  Milliseconds answered = 0;
  Milliseconds next = 0;
};

// One cluster's entry at work. It outlives its place in the configuration, for the copies that it has.
struct Station {
  std::string key;     // entry_key()
  std::string digest;  // entry_digest()
  std::shared_ptr<const ClusterConfig> config;
  std::shared_ptr<Link> link;
  std::shared_ptr<const Reach> reach;  // null while it cannot be used
  std::string trouble;                 // why the last attempt to reach it failed; empty until one has
  Milliseconds wanted_until = 0;
  std::int64_t copies = 0;
  Milliseconds watched_until = 0;  // without copies: for a site's last output, or a submission that lands late
  bool is_watched = false;         // until a listing after that time has left nothing of ours; the store remembers it
  bool is_former = false;          // not in the configuration now
  bool is_closed = false;          // its link is
  std::int64_t strangers = 0;      // directories of copies that this store does not know

  std::optional<Survey> survey;
  Seconds surveyed = 0;
  Milliseconds survey_tried = 0;
  bool surveying = false;
  std::map<Need, bool> has;
  bool probing = false;

  race::Pause pause;                                  // of all new copies and submissions, while it does not answer
  std::map<std::string, race::Pause> request_pauses;  // by route key, until it takes one again
  std::map<std::int64_t, race::Pause> job_pauses;     // by number, after a copy could not be made or started
  std::set<std::string> put_off;                      // route keys of copies that wait to be submitted again
  Milliseconds next_submission = 0;
  Seconds last_start = 0;
  Seconds newest_started = 0;
  Services::HostUse use = Services::HostUse::free;

  std::vector<Task> gate_tasks;
  std::vector<Task> cancel_tasks;
  std::vector<Task> ask_tasks;
  std::map<Token, Asking> asking;
  StringMap names_by_id;                           // of jobs in its listing that are no copy's
  std::vector<std::pair<Task, bool>> trash_tasks;  // retired by renaming and still to be removed, or kept
  bool making_room = false;
  bool handing_over = false;
  std::set<Token> to_look_at;
  std::condition_variable wake;
  bool has_watcher = false;
  Milliseconds last_activity = 0;
  Milliseconds next_listing = 0;
  bool listing = false;
  std::int64_t listings = 0;

  Lane outbound{4};
  Lane submissions{1};
  Lane inbound{4};
  Lane control{1};
  Lane queries{1};
  Lane asks{1};
  Lane probes{1};
  Lane chores{1};
  Lane requests{1};

  std::mutex answering;  // held, without the core's lock, while requests from inside jobs are answered

  bool is_up() const;
  bool has_work() const;
  // Why it gets no new copy of that job now; null if it does.
  const race::Pause* pause_for(std::int64_t number, const std::string& route_key) const;
  void pause_job(std::int64_t number, const std::string& reason);
};

struct Core {
  Core(const std::string& state_directory, EndpointFinder find_endpoint);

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
  std::function<void()> before_exit;
  bool is_ready = false;  // all extensions are there
  bool stopping = false;

  // See core/lineage.hpp.
  std::string branch;
  std::int64_t inherited_number = 0;  // jobs up to this one were there before this core
  bool is_unchecked = false;
  std::set<std::string> checked_entries;

  std::shared_ptr<const Config> config;
  std::shared_ptr<const AcceptedUnder> accepting;  // for a job that is submitted now
  std::map<std::string, std::shared_ptr<const AcceptedUnder>> configurations;
  Seconds history = 0;
  Milliseconds config_read_at = 0;  // 0: it is as the last core left it
  std::string config_choice;        // $CJS_CONFIG
  std::string config_stamp;
  std::string config_error;
  Seconds config_since = 0;
  std::string ssh_agent;
  std::map<std::string, Station> stations;           // by key
  std::map<std::string, std::vector<Route>> routes;  // by route key, while the facts stand
  std::set<std::string> unanswered_routes;           // a qsub has waited in vain for a scheduler's answer to these

  Milliseconds next_reprobe = 0;

  std::map<Task, TaskState> tasks;
  std::set<Token> unprepared;   // this process placed them, and knows that it has not begun to make their directories
  std::set<Token> unsubmitted;  // this process prepared them, and knows that no scheduler has them
  std::set<std::int64_t> at_the_prompt;  // qsub waits to hear whether any cluster takes it
  bool parked = false;                   // by `cjs sync`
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
  // Where the copy is. Null if that has never been configured in this store's memory.
  Station* station_of(const race::Copy& copy);
  // Null if it is no longer there.
  const race::Copy* copy(Token token) const;
  const race::Copy* copy_named(const std::string& name) const;
  const AcceptedUnder& accepted_under(const Job& job);
  // For at least so long, or else for two more listings.
  void keep_watching(Station& station, Milliseconds at_least = 0);
  void set_watched(Station& station, bool watched);
  // Whether the station has ever taken a request like the job's.
  bool has_taken(const Station& station, const std::string& route_key);
  // One that may be only half saved must not decide what is old enough to remove.
  bool config_has_stood() const;
  bool is_wanted(const Task& task) const;
  // An `error` has the task tried again after a while, if it is still wanted.
  void end_task(const Task& task, const std::string& error);
  // Whole, and with a subjob's index in the names of its staged files.
  JobSpec full_spec(JobId id);
  std::string name_of(JobId id) const { return to_string(id, jobs.server); }
};

std::string request_name(const Station& station, const std::string& route_key);
std::string no_such_cluster(const Config& config, const std::string& name);

}  // namespace cjs
