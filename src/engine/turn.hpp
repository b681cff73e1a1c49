// One step in the making: what the engine's files share among themselves.
#pragma once

#include "engine/engine.hpp"

namespace cjs::engine {

struct Turn {
  State& state;
  Now now;
  Output output;

  void ask(Cluster& cluster, Work work) {
    ++cluster.running[work.index()];
    output.commands.push_back({cluster.key, std::move(work)});
  }
  void log(const std::string& line) { output.commands.push_back({"", Log{line}}); }
  void edit(const std::function<void(JobTable::Edit&)>& change) { state.jobs.edit(now.wall, change); }
  // Nothing happens to a job that has no copies any more.
  void apply(JobId id, const race::Event& event);
  // Whether that time is still to come. If so, there is an Advance then.
  bool is_before(Milliseconds time);
  // The same, and all jobs' effects are then looked at again.
  bool waits_until(Milliseconds time);
};

// step.cpp
void facts_changed(State& state);
Milliseconds poll_of(const Cluster& cluster);
// Has it logged in to, and kept so for a while.
void want(Turn& turn, Cluster& cluster);

// tasks.cpp: from the races' effects to commands.
bool is_wanted(const State& state, const Task& task);
void dispatch(Turn& turn, JobId id);
bool is_busy(const State& state, Token token, race::Action action);
void begin_task(State& state, const Task& task);
void enqueue(Turn& turn, Cluster& cluster, const Task& task);
// Up to `count` from the cluster's queue that are still wanted.
std::vector<Task> take(Turn& turn, Cluster& cluster, race::Action queue, std::size_t count);
// An `error` has the task tried again after a while, if it is still wanted.
void end_task(Turn& turn, const Task& task, const std::string& error = "");
void release_hopeless_claimants(Turn& turn);
// Whole, and with a subjob's index in the names of its staged files.
std::shared_ptr<const JobSpec> full_spec(State& state, JobId id);

// Each starts what it can on a cluster that is up.
void forward(Turn& turn, Cluster& cluster);
void watch(Turn& turn, Cluster& cluster);
void collect(Turn& turn, Cluster& cluster);
void sweep(Turn& turn, Cluster& cluster);
void learn_facts(Turn& turn, Cluster& cluster);

// snapshots.cpp
void take_snapshots(Turn& turn);
void hold_for_changed_input(Turn& turn, const Done<SendInputs>& done);

// forwarding.cpp
void pause_job(Turn& turn, Cluster& cluster, std::int64_t number, const std::string& reason);
bool submission_waits(Turn& turn, const Cluster& cluster, Token token);
std::string request_name(const Cluster& cluster, const std::string& route_key);

// watching.cpp: has it listed for at least so long, or else for another poll.
void linger(Turn& turn, Cluster& cluster, Milliseconds at_least = 0);
// estimates.cpp. `starts_in` has all that one listing says of when copies will start.
void take_estimates(Turn& turn, Cluster& cluster, const std::map<Token, Seconds>& starts_in);
void favour_likeliest_copies(Turn& turn);
// Whether what has just been seen of the copy has just happened.
bool was_watched(const Cluster& cluster, const race::Copy& copy, Seconds now);
void count_waits(Turn& turn, const Job& started);
void save_waits(State& state);
// collecting.cpp
void collect_so_far(Turn& turn, JobId running);
void refresh_live_files(Turn& turn);
void bring_late_site_output(Turn& turn, Cluster& cluster, const List::Result& listing);
// passing.cpp. The first comes after an edit has applied what a gate of the job shows, and the second before.
void pass_on_starts(Turn& turn, JobTable::Edit& change, JobId id);
void adopt_allocation(State& state, JobTable::Edit& change, Token token, const race::GateState& gate);
void release_losers(Turn& turn);
// sweeping.cpp
void forget_old_things(Turn& turn);
// placing.cpp
void place_jobs(Turn& turn);
race::Candidate shape_of(const Job& job, Seconds now);
// For a new directory that is named after that copy.
race::Place place_on(Turn& turn, Cluster& cluster, Token token, bool unattended);
// Under its array's limit, beside so many that are about to be placed.
bool must_await_siblings(State& state, JobId subjob, std::int64_t offered);
void refuse(Turn& turn, JobId id, const std::string& reason);
// routing.cpp
void pursue(Turn& turn, const std::vector<Route>& routes);
void survey_again(Turn& turn, const std::vector<Route>& routes, Seconds if_older_than);
// probing.cpp: a job with these needs is submitted; has failed for want of a command.
void refresh_needs(Turn& turn, const std::vector<Need>& needs);
void forget_met_needs(State& state, Cluster& cluster, const std::vector<Need>& needs);
void forget_old_answers(Turn& turn, Cluster& cluster);
std::map<Need, bool> answers_on(const Cluster& cluster, const std::vector<Need>& needs);
// avoiding.cpp
void load_standings(State& state);
void count_ended_run(Turn& turn, Cluster& cluster, const Job& job, const race::Exit& exit);
void give_another_chance(Turn& turn, const std::string& likeness);
// `is_chosen` gets a likeness and a cluster's name.
void forget_standings(State& state, const std::function<bool(const std::string&, const std::string&)>& is_chosen);
void end_pauses(Turn& turn);
// Judges the clusters, and withdraws copies from those that their jobs are to keep away from.
void avoid_clusters(Turn& turn);
void keep_away(State& state, const Job& job, std::vector<Route>& routes);
// configuration.cpp
bool has_stood(const Turn& turn);
void see_to_former_clusters(Turn& turn);
void hand_over(Turn& turn, const Cluster& successor, const Done<Ask>& done);
// lineage.cpp
Mark mark_of(const State& state);
void read_marks(Turn& turn, Cluster& cluster, const std::vector<Mark>& marks);

// What each event does, in the order of a job's life.
void on(Turn& turn, const Started& event);
void on(Turn& turn, const Configured& event);
void on(Turn& turn, const Pursue& event);
void on(Turn& turn, const AddJob& event);
void on(Turn& turn, const PromptEnded& event);
void on(Turn& turn, const DeleteJob& event);
void on(Turn& turn, const HoldJob& event);
void on(Turn& turn, const AlterJob& event);
void on(Turn& turn, const RerunJob& event);
void on(Turn& turn, const RetryJob& event);
void on(Turn& turn, const PauseCluster& event);
void on(Turn& turn, const ForgetJob& event);
void on(Turn& turn, const AddNote& event);
void on(Turn& turn, const Settled& event);
void on(Turn& turn, const UseHost& event);
void on(Turn& turn, const Done<TakeSnapshot>& done);
void on(Turn& turn, Cluster& cluster, const Done<TakeSurvey>& done);
void on(Turn& turn, Cluster& cluster, const Done<Probe>& done);
void on(Turn& turn, Cluster& cluster, const Done<SendInputs>& done);
void on(Turn& turn, Cluster& cluster, const Done<MakeCopy>& done);
void on(Turn& turn, Cluster& cluster, const Done<Submit>& done);
void on(Turn& turn, Cluster& cluster, const Done<WorkGates>& done);
void on(Turn& turn, Cluster& cluster, const Done<List>& done);
void on(Turn& turn, Cluster& cluster, const Done<Ask>& done);
void on(Turn& turn, Cluster& cluster, const Done<Cancel>& done);
void on(Turn& turn, Cluster& cluster, const Done<AnswerRequests>& done);
void on(Turn& turn, Cluster& cluster, const Done<ReadSiteOutput>& done);
void on(Turn& turn, Cluster& cluster, const Done<Collect>& done);
void on(Turn& turn, Cluster& cluster, const Done<BringSiteOutput>& done);
void on(Turn& turn, Cluster& cluster, const Done<ListCopies>& done);
void on(Turn& turn, Cluster& cluster, const Done<Tidy>& done);

}  // namespace cjs::engine
