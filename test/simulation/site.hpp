// A simulated cluster or host: a spool, a scheduler, and models of src/remote/wrapper.sh and src/remote/gate.sh in
// which each access to the spool is a step of its own.
#pragma once

#include <list>
#include <set>
#include <string_view>

#include "engine/commands.hpp"
#include "test/simulation/referee.hpp"

namespace cjs::simulation {

struct Directory {
  Truth* truth = nullptr;
  std::string ticket;  // its name; empty once it has been purged
  StringMap records;
  std::int64_t pulse = -1;
  bool has_inputs = true;
  bool has_job_file = true;
  bool has_job_files = false;        // `stdout`, `files`
  Milliseconds result_shows_at = 0;  // on the login node

  // For the referee.
  bool made_late = false;
  bool is_foreign = false;  // made by a later store than the one in use
  bool has_output_to_collect = false;
  bool has_result_to_collect = false;
};

// A job as the scheduler knows it.
struct Batch {
  std::string id;
  std::string directory;
  Truth* truth = nullptr;
  bool may_stray = false;  // the core need not know that it is in the queue
  std::weak_ptr<Process> life;
  bool is_started = false;
  bool traps_signals = false;
  bool is_in_script = false;
  bool began_script = false;
  int status = 0;  // of its script
  bool signalled = false;
  bool requeuing = false;
  bool cancelled = false;
  bool held = false;
  bool suspended = false;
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
  Milliseconds gate_timeout = 120'000;
  bool has_bad_listings = false;

  std::string refused_account = "none";

  std::map<std::string, Directory> spool;
  std::map<std::string, std::map<std::string, engine::Mark>> marks;  // by spool and epoch
  std::set<std::string> news;

 private:
  Directory* directory(const std::string& path);
  std::string ticket_of(const std::string& path);
  bool rename(const std::string& path, const std::string& from, const std::string& to);
  bool record(const std::string& path, const std::string& record, const std::string& value);
  Process move(const std::string& path, std::string to, std::vector<std::string> prefixes);
  Process look(const std::string& path, engine::GateReport& report);
  void remove(const std::string& path);

  // wrapper.cpp
  Process wrapper(Batch& batch);
  Process pass_gate(Batch& batch, bool& passed);
  Process run_script(Batch& batch);
  void give_up(const Batch& batch, const std::string& ticket, const char* why);
  void tell_core(const Batch& batch);
  Milliseconds beat(const Batch& batch, Milliseconds pause);

  Process live(Batch& batch);
  Batch* any_batch();
  ListedJob word_on(const Batch& batch) const;
  bool is_left_to_the_core(const Batch& batch) const;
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
};

}  // namespace cjs::simulation
