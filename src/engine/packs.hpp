// Short jobs that share allocations: what packing.cpp and the files beside it have in common.
// All that matters is in the jobs' records. What is here is only what has been learnt, and a new core learns it again.
#pragma once

#include "engine/turn.hpp"
#include "race/packing.hpp"

namespace cjs::engine {

// The like jobs of one backlog.
struct Pack {
  struct Site {
    Seconds default_walltime = 0;     // for jobs that name none, once a runner has told it; 0: no limit
    int fruitless_runners = 0;        // in a row, each made after the one before had ended
    std::int64_t judged_runners = 0;  // up to this number, they were there at the last start or fruitless end
    Milliseconds unpacked_until = 0;
    Milliseconds starved_until = 0;           // its slots have lately waited for the core, so more would be of no use
    std::map<Token, race::Outlook> outlooks;  // as its runners have been told
    // What its queue allows, as of State::Placing::facts.
    std::uint64_t facts = 0;
    Seconds most_spare = 0;  // 0: not even the least
    bool has_time_limit = false;
  };
  std::string backlog;
  std::map<std::string, Site> sites;  // by entry
  std::int64_t pace_ms = 0;
  std::int64_t pace_of = 0;  // the number of the job that it was measured on
  bool is_long = false;      // its jobs name no walltime, and one has outrun `pack_up_to`
};

struct Packs {
  race::PackingRule rule;
  std::int64_t last_runner = 0;                    // as stored
  std::map<std::string, Pack> open;                // by key
  std::map<std::string, std::int64_t> short_runs;  // by likeness and route key
};

// Where one pack's runners and jobs stand on one cluster.
struct Census {
  std::vector<Token> waiting_runners;
  std::vector<Token> working_runners;
  // Requeued or suspended, by their site's word, which may be old; or with a job that cannot be stopped alone.
  std::vector<JobId> halted_runners;
  std::int64_t waiting_slots = 0;
  std::int64_t slots = 0;
  bool has_narrow_waiting = false;
  bool has_short_waiting = false;
  Seconds oldest_runner = INT64_MAX;  // when it began
  Seconds spare = 0;                  // that its runners have left for beginning jobs
  Seconds job_walltime = 0;           // that they allow for
  Seconds time_limit = 0;             // that one has reported: see race::GateState

  std::vector<std::vector<Token>> offers;  // oldest first
  std::int64_t offered_jobs = 0;
  std::int64_t ready_offers = 0;  // so the inputs are there
  std::int64_t withdrawing = 0;   // directories
  std::int64_t busy_slots = 0;
  std::vector<Token> next_in_bundles;  // jobs that wait in a directory that has been taken
  std::int64_t uncollected_jobs = 0;   // in directories where no more will run
  Seconds longest_run = 0;

  std::int64_t idle_slots() const { return race::Share{.slots = slots, .busy_slots = busy_slots}.idle_slots(); }
};

struct PackCensus {
  std::map<std::string, Census> on;  // by entry
  std::optional<JobId> sample;       // one of its jobs; one that waits, if there is any
  // Directories of copies. A runner takes what is offered beside it, even under another entry for the same spool.
  std::set<std::string> with_work;  // offers too; not jobs that have ended or are to be stopped
  std::set<std::string> with_stopping_runner;
};

// census.cpp. By the packs' keys.
std::map<std::string, PackCensus> take_census(const State& state, Seconds now);

// packing.cpp
// What to allow for a job when nobody will be there to make up for a wrong guess.
Milliseconds cautious_pace(const Pack& pack, Seconds walltime);
// For a backlog that has changed.
void consider_packing(Turn& turn, const Job& first);
bool packs_on(Turn& turn, Pack& pack, const Job& job, Cluster& cluster);
// After the pass has placed what is not packed.
void place_packs(Turn& turn);
Offer offer_for(State& state, const Task& task);
Seconds default_walltime(State& state, const race::Copy& copy);
// A job's script has begun; has ended; the files of so many that took so long have come home.
void count_start(Turn& turn, const race::Copy& copy);
void count_short_run(State& state, const Job& job, const race::Exit& exit);
void count_pace(State& state, const Job& job, const race::Copy& copy, std::int64_t jobs, Seconds seconds);

// runners.cpp
void learn_limits(State& state, const Job& job, const Cluster& cluster, Pack::Site& site);
// False if its queue does not allow one like that.
bool add_runner(Turn& turn, Cluster& cluster, const Job& job, const Runner& runner, Seconds spare);
void go_unpacked(Turn& turn, const std::string& pack, const Cluster& cluster, const std::string& why);
void count_ended_runner(Turn& turn, const Job& before);
bool is_runners_name(const State& state, const std::string& name);
// Null if it has been cleared away.
const Job* runner_of(const State& state, const race::Copy& packed);
// Whether a run that it has taken is still to be collected.
bool carries_runs(const State& state, const race::Copy& runner);

// bundles.cpp
void find_bundles(State& state);
// The copies in the directory of that name.
std::vector<Token> copies_in(const State& state, const std::string& name);
// Those that the task is done for: its own copy, or all of its bundle that want the same.
std::vector<Token> served_by(const State& state, const Task& task);
// For the directory of that name.
Task task_under_way(const State& state, const std::string& name, race::Action action);
// Whether it is this copy that stands for its bundle, and the bundle is ready.
bool stands_for_bundle(const State& state, const Task& task);
// Whether another copy will see to its directory.
bool can_leave_bundle(const State& state, Token token);
// Those of its bundle that ran before it, and wait to be collected.
std::vector<Token> earlier_in_bundle(const State& state, Token token);
// Keeps subjobs from waiting for a slow or dead one, to begin or to come home.
void see_to_bundles(Turn& turn);

}  // namespace cjs::engine
