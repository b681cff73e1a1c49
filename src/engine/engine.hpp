// Every decision of the core: step(state, event, now) -> commands. It has no lock, clock or I/O of its own.
// The daemon, the simulation and `cjs replay` are its three drivers. docs/architecture.md follows a job through it.
#pragma once

#include <deque>
#include <set>

#include "engine/events.hpp"
#include "engine/job_table.hpp"
#include "race/complaints.hpp"
#include "race/forecast.hpp"
#include "race/placement.hpp"
#include "race/standing.hpp"

namespace cjs::engine {

using Milliseconds = std::int64_t;  // on a steady clock, which starts above 0

struct Now {
  Seconds wall = 0;
  Milliseconds steady = 0;
};

struct TaskState {
  bool busy = false;  // queued, or under way
  int failures = 0;
  Milliseconds retry_at = 0;
  Milliseconds failing_since = 0;
  std::string error;
  std::int64_t done_bytes = 0;
  std::int64_t total_bytes = 0;
  std::string bundle;  // the name of the one that it is done for
};

// Subjobs that share a directory. What they want done alike is one task, which one of them stands for.
struct Bundle {
  std::vector<Token> members;  // some may have left
  std::set<race::Action> busy;
};

// One entry of the configuration at work. It outlives its place there, for the copies that it has.
struct Cluster {
  std::string key;
  std::string digest;
  std::shared_ptr<const ClusterConfig> config;
  bool has_queue = true;
  bool is_former = false;
  HostUse use = HostUse::free;
  Seconds paused_until = 0;  // by the user
  bool is_full = false;      // it is up, and had no room at the last count
  std::int64_t copies = 0;
  std::int64_t queued = 0;                               // those of them that wait in the site's queue
  std::array<int, std::variant_size_v<Work>> running{};  // commands, by kind

  struct Login {
    bool is_up = false;
    std::string trouble;  // why the last attempt failed; empty until one has
    int failures = 0;
    Milliseconds retry_at = 0;
    Milliseconds wanted_until = 0;
    std::string copies_directory;
    std::int64_t cpus = 1;
    Seconds since = 0;
  } login;

  struct Waits {
    // When the site expected a copy to start.
    struct Foretold {
      Seconds first = 0;
      Seconds latest = 0;  // 0: its last listing did not say
    };
    std::map<Token, Foretold> foretold;
    std::optional<std::vector<race::Wait>> past;  // oldest first; read from the store when first wanted
    bool is_saved = true;
  } waits;

  // For routing.
  struct Facts {
    std::optional<Survey> survey;
    Seconds surveyed = 0;
    Milliseconds survey_tried = 0;
    bool wants_survey = false;
    std::map<Need, bool> has;
    struct Probed {
      Milliseconds answered = 0;
      Milliseconds doubted = 0;  // when a submission last had it asked for again
      Milliseconds lack_stands_for = 0;
    };
    std::map<Need, Probed> probed;
    bool probe_failed = false;  // the last
    std::vector<Need> to_probe;
    Seconds last_start = 0;
    Seconds newest_started = 0;
  } facts;

  struct Pauses {
    race::Pause all;                              // while it does not answer
    std::map<std::string, race::Pause> requests;  // by route key, until it takes one again
    std::map<std::int64_t, race::Pause> jobs;     // by number, after a copy could not be made or started
    std::set<std::string> put_off;                // route keys of copies that wait to be submitted again
    Milliseconds next_submission = INT64_MIN;
  } pauses;

  // Tasks that wait for their turn. Those that work a gate are all under `grant`.
  std::map<race::Action, std::deque<Task>> queues;

  struct Watch {
    std::set<Token> to_look_at;
    std::map<std::string, race::Outlook> outlooks;  // for WorkGates
    std::map<Token, Milliseconds> next_refresh;     // of running jobs' live files
    Milliseconds last_activity = 0;
    Milliseconds last_look = 0;
    Milliseconds next_retirement = 0;
    Milliseconds retry_at = 0;
    Milliseconds next_look_at_all = 0;
    Milliseconds next_listing = 0;
    std::int64_t listings = 0;
    struct Asking {
      int count = 0;
      Milliseconds answered = 0;
      Milliseconds next = 0;
    };
    std::map<Token, Asking> asking;
    StringMap names_by_id;  // of jobs in its listing that are no copy's
    // It is listed without copies too, for a site's last output or a submission that lands late.
    bool lingers = false;
    Milliseconds lingers_until = 0;
  } watch;

  Tidy to_tidy;
  Milliseconds next_sweep = 0;
  std::int64_t strangers = 0;  // directories of copies that this store does not know

  template <class Asked>
  int count() const {
    return running[kind_of<Asked>];
  }
  // Why it gets no new copy of that job now; null if it does.
  const race::Pause* pause_for(std::int64_t number, const std::string& route_key, Milliseconds now) const;
};

// Jobs that wait for a first copy and can go to the same clusters.
struct Backlog {
  std::string route_key;
  race::Candidate shape;
};
// By the negated priority and the id of their first jobs, and their names.
using Backlogs = std::map<std::tuple<int, JobId, std::string_view>, Backlog>;
using Verdicts = std::vector<Route::Verdict>;  // for each cluster of the configuration

struct State {
  // `epoch` is random: twelve hexadecimal digits that name this core's life. A new store takes its id from it.
  State(Storage& storage, const std::string& epoch);

  Storage& store;
  JobTable jobs;
  std::string store_id;
  std::int64_t last_number = 0;

  struct Lineage {
    std::string epoch;
    std::int64_t commits = 0;
    std::string branch;
    std::int64_t inherited_number = 0;  // jobs up to this one were there before this core
    bool is_unchecked = false;
    std::set<std::string> checked;  // entries
  } lineage;

  struct Configuration {
    std::shared_ptr<const Config> config;
    std::shared_ptr<const Entries> entries;
    std::map<std::string, Entries> earlier;  // by digest
    std::string error;
    Seconds history = 0;
    Milliseconds read_at = 0;  // 0: it is as the last core left it
  } configuration;

  std::map<std::string, Cluster> clusters;  // by key
  std::map<Task, TaskState> tasks;
  std::set<Token> unprepared;   // this core placed them, and has not begun to make their directories
  std::set<Token> unsubmitted;  // this core prepared them, and knows that no scheduler has them

  std::map<std::string, Bundle> bundles;  // by the names of their directories
  std::shared_ptr<struct Packs> packs;    // see packs.hpp

  struct Placing {
    std::uint64_t facts = 1;  // goes up whenever routes may have changed
    // By route key and needs, while the facts stand.
    std::map<std::tuple<std::string, std::vector<Need>>, std::vector<Route>, std::less<>> routes;
    std::map<std::string, Backlogs::key_type> backlog_keys;  // by name
    Backlogs unrouted;
    std::map<Verdicts, Backlogs> routed;
    std::set<std::string> changed_backlogs;
    std::set<JobId> refusing;
    std::map<std::int64_t, std::map<std::string, SubmitResult>> at_the_prompt;  // with final refusals, by cluster
    std::set<std::string> unanswered;  // route keys for which a prompt has waited in vain
    bool parked = false;
    Milliseconds last_submission = 0;
    Milliseconds last_pass = 0;
    Milliseconds next_pass = 0;
    Milliseconds next_pursuit = 0;
    bool wants_pass = true;
    bool is_placed = false;  // the last pass placed all it could, and awaits no cluster's first answer
  } placing;

  struct Avoiding {
    // By likeness. Only those that have failed lately are stored.
    std::map<std::string, race::Standings> failing;
    std::map<std::string, race::Standings> passing;
    bool wants_review = false;
    bool is_unsaved = false;
    std::uint64_t withdrawn_at = 0;  // of Placing::facts
  } avoiding;

  struct Snapshots {
    std::set<JobId> wanted;
    std::map<JobId, bool> under_way;  // false: the job has been held since
    std::map<JobId, std::string> troubles;
  } snapshots;

  std::set<JobId> to_dispatch;
  Milliseconds next_recheck = 0;  // of all jobs that have copies
  Milliseconds next_chores = 0;
  Milliseconds last_step = 0;
  Milliseconds wake_at = 0;

  // Throws, with the nearest name, if there is none.
  Cluster& cluster(const std::string& name);
  // Null if its entry has never been configured in this store's memory.
  Cluster* cluster_of(const race::Copy& copy);
  // Null if it is no longer there.
  const race::Copy* copy(Token token) const;
  std::vector<std::pair<Token, const race::Copy*>> copies_on(const Cluster& cluster) const;
  const Entries& entries_named(const std::string& digest);
  const Entries& accepted_under(const Job& job) { return entries_named(job.configuration); }
  std::string name_of(JobId id) const { return to_string(id, configuration.config->server); }
};

struct Output {
  std::vector<Command> commands;
  std::set<JobId> changed;
  std::vector<std::pair<Job, Job>> notices;  // before and after, of jobs that have started or ended
};

// If it throws anything but JobError, or its writes cannot be committed, the state is spoilt. The driver then waits for
// the commands under way, drops their answers, and makes a new state, as after a crash.
Output step(State& state, const Event& event, Now now);

// Questions that change nothing but caches.

// One route for each cluster of the configuration, in its order.
std::vector<Route> current_routes(State& state, const JobSpec& spec, const std::vector<Need>& needs);
// Less the clusters that have refused this job or that it may not use, and without their requests.
std::vector<Route> routes_of(State& state, const Job& job);
// Heeds how like jobs have done, as routes_of() will once the job is there.
void keep_new_job_away(State& state, const std::string& likeness, std::vector<Route>& routes, Now now);
// Those that have yet to answer for the needs, as Pursue takes them; none, if one cluster has them all.
std::vector<Route> routes_to_probe(State& state, const std::vector<Route>& routes, const std::vector<Need>& needs);
std::string unmet_needs(State& state, const std::vector<Route>& routes, const std::vector<Need>& needs);
// Whether an answer that the routes need is still to come from a cluster that may be reachable.
bool awaits_clusters(State& state, const std::vector<Route>& routes);
// "hamel: why not", a line for each.
std::string reasons_against(const std::vector<Route>& routes);
std::vector<race::Load> current_loads(State& state, Now now);

// Whether a user who has submitted the job should go on waiting to hear if any cluster takes it.
enum class Answer { awaited, being_judged, given };
bool is_worth_awaiting(State& state, const std::string& route_key, const std::vector<Route>& routes);
Answer answer_to(State& state, JobId id, const std::vector<Route>& routes, Now now);

struct LikeliestStart {
  int serial = 0;
  race::Forecast forecast;
};
// Of the job's copies that wait in a site's queue. Nothing if there is no basis.
std::optional<LikeliestStart> likeliest_start(State& state, const Job& job, Seconds now);

// Empty until it has been taken.
std::string snapshot_for(State& state, const Job& job);

// Whether copies that are already queued would differ.
bool changes_copies(const JobSpec& before, const JobSpec& after);
// These throw what the event of that name would.
void check(State& state, const AlterJob& event);
void check(State& state, const RerunJob& event);

struct RetryPlan {
  std::vector<JobId> jobs;
  std::int64_t never_placed = 0;  // subjobs of a deleted array that have no records
  std::string why_not;            // follows the job's id

  std::int64_t count() const { return std::ssize(jobs) + never_placed; }
};
RetryPlan plan_retry(State& state, JobId id);

// Whether anything is under way that has not failed yet.
bool is_progressing(State& state);
// Those that have yet to show their marks, before the jobs of a moved store are let go.
std::vector<std::string> clusters_to_check(const State& state);
std::string no_such_cluster(const Config& config, const std::string& name);

}  // namespace cjs::engine
