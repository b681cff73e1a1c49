// A simulated cluster: a spool, a scheduler, and models of src/remote/wrapper.sh and src/remote/gate.sh in which each
// access to the spool is a step of its own.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/gate_protocol.hpp"
#include "test/simulation/process.hpp"
#include "test/simulation/world.hpp"

namespace cjs::simulation {

struct Record {
  std::string name;
  std::string value;
};
using Gate = std::vector<Record>;

struct Directory {
  Gate gate;
  bool has_inputs = true;
  bool has_job_file = true;
  bool has_job_files = false;  // `stdout`, `files`
  std::int64_t pulse = -1;
  // For the referee.
  bool made_late = false;
  bool has_output_to_collect = false;
  bool has_result_to_collect = false;
};

// A job as the scheduler knows it.
struct Batch {
  std::string id;
  Token token;
  bool rerunnable = true;
  bool may_stray = false;  // the core has no way to know of it, so only a sweep finds it
  Process wrapper;
  bool traps_signals = false;
  bool signalled = false;
  bool requeuing = false;
  bool cancelled = false;
  bool began_script = false;
  bool was_requeued = false;
  bool held = false;
};

using Listing = std::map<std::string, race::SiteWord>;  // by id

class Cluster {
 public:
  Cluster(World& world, std::string name) : world_(world), name_(std::move(name)) {}
  const std::string& name() const { return name_; }

  // What the core asks of it.
  void make_directory(Token token, Directory directory, bool entrusted);
  std::string submit(Token token, bool rerunnable, bool late);
  std::optional<std::string> find_by_token(Token token) const;
  bool awaits_submission(Token token);
  void cancel(Token token, const std::string& id);
  Listing list();
  std::optional<race::SiteWord> ask(const std::string& id);
  bool collect(Token token);
  // As in gate.sh. `action` is entrust, demote, grant, revoke or seal; with none it only looks.
  Process use_gate(Token token, std::optional<race::Action> action, int ticket, GateReport& report);
  Process retire(Token token, bool is_collected, bool& kept);
  void sweep();

  // What happens by itself.
  void start_a_job();
  void advance_a_job();

  // Faults.
  void requeue_a_job();
  void kill_a_job();
  void delete_a_job();
  void evict_a_job();
  void hold_a_job();
  void purge();
  void lose_inputs();

  bool is_clean() const;

  bool reachable = true;
  bool disk_full = false;
  bool has_news = false;
  bool denies_jobs = false;  // its listings and answers lack them all

 private:
  using Batches = std::list<Batch>;

  Directory* directory(Token token);
  const std::string* value_of(Token token, std::string_view name);
  bool has(Token token, std::string_view name) { return value_of(token, name) != nullptr; }
  std::string ticket_of(Token token);
  bool rename(Token token, const std::string& from, const std::string& to);
  Process move(Token token, std::string to, std::vector<std::string> prefixes);
  void note_cancellation(const Batch& batch);
  Listing true_listing() const;
  bool record(Token token, const std::string& name, const std::string& value);
  void remove(Token token);

  Process pass_gate(const Batch& batch, bool& passed);
  Process wrapper(Batch& batch);
  void begin_script(Batch& batch);
  bool is_left_to_the_core(const Batch& batch) const;
  void note_death(const Batch& batch);
  void signal(Batches::iterator batch);
  void end(Batches::iterator batch);

  World& world_;
  std::string name_;
  std::map<Token, Directory> spool_;
  Batches batches_;
  std::map<Token, int> submissions_;
  Listing cached_;
  std::map<std::string, race::SiteWord> history_;
  int last_id_ = 0;
};

}  // namespace cjs::simulation
