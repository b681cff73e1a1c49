// A simulated cluster or host: a spool, a scheduler, and models of the scripts in src/remote/ in which each access to
// the spool is a step of its own.
#pragma once

#include <algorithm>
#include <list>
#include <set>
#include <string_view>

#include "engine/commands.hpp"
#include "test/simulation/referee.hpp"

namespace cjs::simulation {

// What one job has in a directory. A bundle has several.
struct Part {
  Truth* truth = nullptr;
  bool has_output_to_collect = false;
  bool has_result_to_collect = false;
  Milliseconds result_shows_at = 0;  // on the login node
};

// What a look can show of a directory.
struct Gate {
  std::string ticket;  // its name; empty once it has been purged
  StringMap records;
  std::map<std::int64_t, std::string> members;  // of a bundle, by index: what follows the "=" in its ticket
  std::int64_t pulse = -1;
  bool has_job_file = true;
  bool has_job_files = false;  // `stdout`, `files`

  // The index and the place of the member that began last. The place is 0 if none has.
  std::pair<std::int64_t, int> last_member() const;
};

struct Directory : Gate {
  std::vector<Part> parts;
  bool has_inputs = true;
  std::optional<Runner> runner;
  bool is_packed = false;
  bool is_bundle = false;
  Seconds walltime = 0;  // that was asked for

  // For the referee.
  bool made_late = false;
  bool is_foreign = false;  // made by a later store than the one in use

  Truth& truth() const { return *parts.front().truth; }
  Part& part_of(JobId id) {
    return *std::ranges::find(parts, id, [](const Part& part) { return part.truth->id; });
  }
};

struct Batch;

// The wrapper of one directory, at work in an allocation.
struct Wrapper {
  Batch* batch = nullptr;
  std::string directory;
  Truth* truth = nullptr;  // in a bundle, of the subjob that it is at
  bool is_packed = false;
  bool is_bundle = false;
  bool is_in_script = false;
  std::string stop;         // why its own run has had a signal, and not the allocation
  int status = 0;           // of its script
  Milliseconds waited = 0;  // at its gate
  std::string exit;         // the record of its end
  std::weak_ptr<Process> life;
};

// A job as the scheduler knows it.
struct Batch {
  std::string id;
  std::string directory;  // that it was submitted for
  Truth* truth = nullptr;
  bool may_stray = false;  // the core need not know that it is in the queue
  std::weak_ptr<Process> life;
  std::list<Wrapper> wrappers;  // its own, and then those in a runner's slots
  std::set<Truth*> began;       // whose scripts it has begun, and not recorded the end of for good
  std::set<std::string> taken;  // a runner's: the directories that it has turned to, and is not done with
  Milliseconds ends_at = INT64_MAX;
  bool is_started = false;
  bool traps_signals = false;
  bool signalled = false;
  bool requeuing = false;
  bool cancelled = false;
  bool held = false;
  bool suspended = false;

  bool is_in_script() const { return std::ranges::any_of(wrappers, &Wrapper::is_in_script); }
};

struct Offered {
  std::string pack;
  std::int64_t rank = 0;
  Seconds seconds = 0;
  std::string directory;
  auto operator<=>(const Offered&) const = default;
};

class Site {
 public:
  Site(World& world, Referee& referee, std::string name, bool is_host)
      : name(std::move(name)), is_host(is_host), world_(world), referee_(referee) {}

  // spool.cpp. Directories go by their paths.
  bool make_directory(const std::string& path, Directory directory);
  bool may_submit(const std::string& path);
  Process obey(const engine::GateOrder& order, engine::GateReport& report);
  std::vector<std::string> take_news(const std::string& copies);
  std::vector<std::string> list_copies(const std::string& copies) const;
  // Whether it was whole. Nothing if it failed.
  std::optional<bool> collect(const engine::Collect& command);
  void purge();
  void lose_inputs();

  // scheduler.cpp
  SubmitResult submit(const std::string& path, Truth& truth, bool is_late);
  std::string find_by_name(const std::string& path) const;
  void cancel(const std::string& id);
  std::vector<ListedJob> list();
  std::optional<ListedJob> ask(const std::string& id);
  void requeue_a_job();
  void kill_a_job();
  void delete_a_job();
  void evict_a_job();
  void hold_a_job();
  void suspend_a_job();
  // runner.cpp
  void kill_a_packed_job();
  void stop_a_packed_job();

  bool has_jobs() const { return !batches_.empty(); }

  // Each of these troubles lasts until a time.
  bool has(Milliseconds until) const { return !world_.calm && world_.now < until; }
  Milliseconds cut_off = 0;
  Milliseconds disk_full = 0;
  Milliseconds silent = 0;       // its scheduler does not answer
  Milliseconds only_lists = 0;   // its listings are empty, and it answers no question about a job
  Milliseconds denies_jobs = 0;  // its listings and answers lack them all
  Milliseconds complains = 0;    // of every request, in its own words
  Milliseconds at_limit = 0;
  Milliseconds is_broken = 0;  // every script fails at once
  Milliseconds lags = 0;       // the login node does not show what the nodes write

  const std::string name;
  const bool is_host;
  int link = 0;                         // goes up whenever it breaks
  std::int64_t max_queued = INT64_MAX;  // what the configuration promises it
  std::int64_t slots = INT64_MAX;
  Milliseconds longest_wait = 0;
  Milliseconds starts_every = 0;  // not 0: it starts one job at each such tick
  Milliseconds gate_timeout = 120'000;
  bool has_bad_listings = false;
  Seconds default_walltime = 0;  // 0: no limit
  bool tells_time_limit = true;

  std::string refused_account = "none";

  std::map<std::string, Directory> spool;
  std::map<std::string, std::map<std::string, engine::Mark>> marks;  // by spool and epoch
  std::set<std::string> news;
  std::set<Offered> offers;
  std::map<std::string_view, int> tally;

 private:
  Directory* directory(const std::string& path);
  std::string ticket_of(const std::string& path);
  bool rename(const std::string& path, const std::string& from, const std::string& to);
  bool record(const std::string& path, const std::string& record, const std::string& value);
  Process move(const std::string& path, std::string to, std::vector<std::string> prefixes);
  Process look(const std::string& path, engine::GateReport& report);
  void remove(const std::string& path);

  // wrapper.cpp
  Process wrap(Wrapper& wrapper);
  Process pass_gate(Wrapper& wrapper, bool& passed);
  Process run_script(Wrapper& wrapper);
  std::string judge(Wrapper& wrapper);
  void note_record(Wrapper& wrapper, Truth& truth, const std::string& exit);
  void give_up(const Wrapper& wrapper, const std::string& ticket, const char* why);
  void tell_core(const std::string& path);
  Milliseconds beat(const Wrapper& wrapper, Milliseconds pause);
  bool is_signalled(Wrapper& wrapper);
  std::string heir_for(const Wrapper& wrapper);
  void leave_script(Wrapper& wrapper);

  // runner.cpp
  Process run_slots(Wrapper& own);
  Process run_slot(Wrapper& slot, std::string pack, bool runs_one, std::vector<std::string> again);
  std::string best_offer(const Batch& batch, const std::string& pack);
  void offer(const engine::GateOrder& order);
  void withdraw_offer(const std::string& path);
  Wrapper* any_packed_script();

  // bundle.cpp
  Process run_members(Wrapper& wrapper, int run);
  bool rename_member(const std::string& path, std::int64_t index, const std::string& from, const std::string& to);
  Process lose_members(const std::string& path, std::vector<std::int64_t> indices);
  Process obey_for_members(const engine::GateOrder& order);

  Process live(Batch& batch);
  Batch* any_batch();
  ListedJob word_on(const Batch& batch) const;
  bool is_left_to_the_core(const Batch& batch) const;
  bool is_left_to_the_core(const Wrapper& wrapper) const;
  std::set<Truth*> befall(const Batch& batch);
  void check_queue_limit(JobId newcomer);
  void signal(Batch& batch);
  void end(Batch& batch);
  void leave_node(Batch& batch);

  World& world_;
  Referee& referee_;
  std::list<Batch> batches_;
  std::set<std::string> submitted_;
  std::vector<ListedJob> last_listing_;
  std::map<std::string, ListedJob> others_;  // by id: jobs that have ended, and those that have got their ids
  int last_id_ = 0;
  Milliseconds last_start_ = 0;
};

}  // namespace cjs::simulation
