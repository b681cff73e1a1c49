// A simulated cluster: a spool, a scheduler, and models of src/remote/wrapper.sh and src/remote/gate.sh in which each
// access to the spool is a step of its own.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "race/race.hpp"
#include "test/simulation/process.hpp"
#include "test/simulation/world.hpp"

namespace cjs::simulation {

struct Record {
  std::string name;
  std::string value;
};
using Gate = std::vector<Record>;  // oldest first

struct Directory {
  Gate gate;
  bool has_inputs = true;
  bool has_job_file = true;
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
  bool was_overlooked = false;
};

using Listing = std::map<Token, race::Listed::As>;

class Cluster {
 public:
  Cluster(World& world, std::string name) : world_(world), name_(std::move(name)) {}
  const std::string& name() const { return name_; }

  // What the core asks of it.
  void make_directory(Token token, Directory directory, bool entrusted);
  std::string submit(Token token, bool rerunnable, bool late);
  std::optional<std::string> find_by_token(Token token) const;
  bool awaits_submission(Token token) { return has(token, "made") && !has(token, "verdict"); }
  void cancel(Token token, const std::string& id);
  Listing list();
  bool collect(Token token);
  // As in gate.sh. `action` is entrust, grant, revoke or seal; with none it only looks.
  Process use_gate(Token token, std::optional<race::Action> action, std::optional<race::Sight>& sight);
  Process retire(Token token);
  void sweep();

  // What happens by itself.
  void start_a_job();
  void advance_a_job();

  // Faults.
  void requeue_a_job();
  void kill_a_job();
  void delete_a_job();
  void evict_a_job();
  void purge();
  void lose_inputs();

  bool is_clean() const;

  bool reachable = true;
  bool disk_full = false;
  bool has_news = false;

 private:
  using Batches = std::list<Batch>;

  Directory* directory(Token token);
  const std::string* value_of(Token token, std::string_view name);
  bool has(Token token, std::string_view name) { return value_of(token, name) != nullptr; }
  bool says(Token token, std::string_view name, std::string_view value);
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
  int last_id_ = 0;
};

}  // namespace cjs::simulation
