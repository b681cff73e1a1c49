// Carries out the engine's commands, and keeps the links that they go over. All but `stager` is for the loop only.
#pragma once

#include <atomic>

#include "base/attempt.hpp"
#include "base/task_queue.hpp"
#include "cluster/client.hpp"
#include "engine/engine.hpp"

namespace cjs {

class Daemon;

class Executor {
 public:
  explicit Executor(Daemon& daemon);
  Stager stager;

  // Its answer becomes a step of the engine, later.
  void run(const engine::Command& command);
  // For a new state, which knows nothing of the commands under way: their answers are dropped, and a cluster is logged
  // in to again only once its own have ended.
  void disown_commands();

  std::shared_ptr<const ClusterClient> client(const std::string& entry) const;
  // Entries with equal logins share one.
  std::shared_ptr<Link> link_for(const Login& login);
  std::vector<std::shared_ptr<Link>> links() const;
  void use_ssh_agent(const std::string& socket);
  // Tell the engine of links that have broken. The second also closes those that no cluster uses any more.
  void check_link(const std::string& entry);
  void check_links();

 private:
  template <class Asked>
  void start(const std::string& entry, const Asked& asked);
  template <class Asked>
  void finish(engine::Done<Asked> done, int life);
  template <class Asked>
  void in_pool(TaskQueue& pool, const std::string& entry, const Asked& asked,
               std::function<typename Asked::Result(const Asked&)> work);
  Progress progress_of(const engine::Task& task);

  Daemon& daemon_;
  std::vector<std::pair<Login, std::shared_ptr<Link>>> links_;
  std::map<std::string, std::shared_ptr<const ClusterClient>> clients_;  // by entry
  std::string ssh_agent_ = environment_value("SSH_AUTH_SOCK");
  std::pair<const void*, std::size_t> links_checked_for_;

  std::atomic<int> life_ = 0;  // goes up with disown_commands()
  std::map<std::string, int> running_;
  std::map<std::string, int> disowned_;
  std::map<Token, std::shared_ptr<std::atomic<bool>>> transfers_;  // true: it is to stop

  // What can hang for different reasons has different threads.
  TaskQueue logins_{32};
  TaskQueue commands_{64};
  TaskQueue files_{32};
};

}  // namespace cjs
