// Carries the engine's commands to the sites, and answers each exactly once, as src/daemon/executor.cpp does. One that
// has been answered with a failure may still take effect, and long after.
#pragma once

#include <functional>

#include "engine/events.hpp"
#include "test/simulation/site.hpp"

namespace cjs::simulation {

// One login, as a ClusterClient is.
struct Client {
  Site* site = nullptr;
  int link = 0;
  std::string address;
  std::string spool;
  std::string copies;
};

struct Call {
  virtual ~Call() = default;
  virtual engine::Event failure(const char* words) = 0;

  std::string entry;
  std::shared_ptr<const Client> client;
  Truth* truth = nullptr;  // for a command about one copy
  std::weak_ptr<Process> process;
  bool is_abandoned = false;  // no one waits for its answer any more, so it sends nothing further
};

class Network {
 public:
  using Listener = std::function<void(const engine::Event& done, bool has_failed)>;
  Network(World& world, Referee& referee, std::deque<Site>& sites) : world_(world), referee_(referee), sites_(sites) {}

  void send(engine::Command command, const std::string& store_id);
  bool is_up(const std::string& entry) const;
  bool has_late_calls() const;

  // Faults.
  void break_link(Site& site);
  void time_out_a_call();
  // The core has died. Without `may_land`, so have all its commands.
  void disown_calls(bool may_land);

  Listener listener;
  bool hangs = false;        // some commands or answers take very long
  std::string dead_address;  // of a site that may be alive under another

 private:
  template <class Asked>
  struct CallOf;
  template <class Asked>
  void start(const std::string& entry, Asked asked, const std::string& store_id);
  template <class Asked>
  Process carry(std::shared_ptr<CallOf<Asked>> call);
  std::shared_ptr<const Client> client_for(const ClusterConfig& config, const std::string& store_id);
  bool is_up(const Client& client) const;
  void abandon(Call& call);
  void fail(const std::shared_ptr<Call>& call, const char* words);
  void note_answer(const Call& call, const engine::Done<engine::Submit>& done);
  Milliseconds latency();

  World& world_;
  Referee& referee_;
  std::deque<Site>& sites_;
  std::map<std::string, std::shared_ptr<const Client>> clients_;  // by entry
  std::vector<std::shared_ptr<Call>> calls_;
  std::vector<std::weak_ptr<Process>> late_;
};

}  // namespace cjs::simulation
