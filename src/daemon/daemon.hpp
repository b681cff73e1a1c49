// The engine's driver in cjs-core. One thread, the loop, owns the engine's state and the store: it commits each step
// and then hands its commands to the executor. All other threads reach them through call() and await(), so they need no
// lock. The loop waits for nothing but the store's own disk. All of this lives until the process ends.
#pragma once

#include <atomic>
#include <future>
#include <list>
#include <mutex>

#include "base/attempt.hpp"
#include "daemon/executor.hpp"
#include "extension/extension.hpp"
#include "store/job_store.hpp"

namespace cjs {

class Daemon {
 public:
  explicit Daemon(const std::string& state_directory);

  const std::string directory;
  std::vector<std::unique_ptr<Extension>> extensions;  // all there once `is_ready`
  std::atomic<bool> is_ready = false;
  std::atomic<bool> stopping = false;
  std::atomic<std::int64_t> last_number = 0;  // the state's, as of its last commit
  const Seconds started = now();

  // From any thread.
  void post(std::function<void()> work);
  std::shared_ptr<const Config> config() const;  // the state's, as of its last commit
  // From any thread but the loop's. Returns what `work` does there, or throws what it throws.
  template <class Work>
  auto call(Work work) {
    std::packaged_task<decltype(work())()> task(std::move(work));
    auto result = task.get_future();
    post([task = std::make_shared<decltype(task)>(std::move(task))] { (*task)(); });
    return result.get();
  }
  void send(const engine::Event& event) {
    call([&] { step(event); });
  }
  // Returns whether `is_met` came to hold within the limit. It is asked on the loop, whenever the engine has advanced.
  bool await(std::chrono::milliseconds limit, const std::function<bool()>& is_met);
  // These wait for the cluster to be logged in to. They throw LinkError once that has failed.
  std::shared_ptr<const ClusterClient> client_named(const std::string& cluster);
  std::shared_ptr<const ClusterClient> client_of(const race::Copy& copy);

  // On the loop only.
  engine::State& state() { return *state_; }
  JobStore& store() { return store_; }
  Executor& executor() { return executor_; }
  // Commits, and runs the commands. Throws if the event is turned down, or cannot be committed.
  void step(const engine::Event& event);
  // Once the job has finished, or is no longer there, `tell` gets the caller. It is dropped if it hangs up first.
  void when_finished(JobId id, Connection caller, std::function<void(Connection)> tell);
  std::uint64_t generation = 0;  // goes up whenever a job changes
  // Whether `cjs poll` is to start a core.
  void mark_busy(bool busy);

  // Runs the loop on this thread, for ever. `each_second` runs there; `serve` and `stop` must not block it.
  struct Hooks {
    std::function<void(Connection)> serve;
    std::function<void()> each_second;
    std::function<void()> stop;
  };
  void listen();
  [[noreturn]] void run(Hooks hooks);
  // Makes the file by which a moved or restored state directory is told.
  void renew_identity(bool is_stopping);

 private:
  struct Loop;
  struct Waiter {
    const std::function<bool()>* is_met;
    std::promise<void> met;
  };

  void restart();
  void commit(const engine::Event& event);
  void advance();
  void accept_callers();
  void tick();
  std::shared_ptr<const ClusterClient> await_client(const std::function<engine::Cluster*()>& find,
                                                    const std::string& name);

  std::shared_ptr<Loop> loop_;
  JobStore store_;
  std::unique_ptr<engine::State> state_;
  Executor executor_{*this};
  std::optional<engine::Configured> configured_;
  engine::Started start_;
  std::string trouble_;  // why the state is spoilt; empty if it is not
  std::list<Waiter> waiters_;
  Hooks hooks_;
  mutable std::mutex config_mutex_;
  std::shared_ptr<const Config> config_;
};

engine::Now clocks();

}  // namespace cjs
