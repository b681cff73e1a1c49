#include "software/builds.hpp"

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "base/system.hpp"
#include "stage/spool.hpp"

namespace cjs {
namespace {

// Longer than a job that waits takes to ask again.
constexpr std::int64_t kUnwantedMilliseconds = 180'000;

struct RunningBuild {
  std::shared_future<void> end;
  std::atomic<std::int64_t> done_bytes = 0;
  std::atomic<std::int64_t> total_bytes = 0;
  std::atomic<std::int64_t> wanted_at = steady_milliseconds();
  std::set<std::string> submissions;

  bool ends_within(std::chrono::milliseconds time) const { return end.wait_for(time) == std::future_status::ready; }
  bool was_refused() const {
    try {
      end.get();
    } catch (const StageRefused&) {
      return true;
    } catch (const std::exception&) {
      return false;
    }
    return false;
  }
};

struct RunningBuilds {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<RunningBuild>> by_entry;
  std::set<std::string> awaited_spools;
};

// Never destroyed: builds go on until the process ends.
RunningBuilds& running_builds() {
  static RunningBuilds& builds = *new RunningBuilds;
  return builds;
}

std::shared_ptr<RunningBuild> start_build(Stager& stager, const BuildOrder& order) {
  auto build = std::make_shared<RunningBuild>();
  std::promise<void> promise;
  build->end = promise.get_future();
  std::thread([&stager, order, build, promise = std::move(promise)]() mutable {
    try {
      build_environment(stager, order, [&](std::int64_t done_bytes, std::int64_t total_bytes) {
        if (steady_milliseconds() > build->wanted_at + kUnwantedMilliseconds) throw Error("no longer needed");
        build->done_bytes = done_bytes;
        build->total_bytes = total_bytes;
      });
      promise.set_value();
    } catch (const std::exception&) {
      promise.set_exception(std::current_exception());
    }
  }).detach();
  return build;
}

// The right to wait for a build on one cluster.
class BuildWaiter {
 public:
  BuildWaiter(std::string spool, const std::string& waiting) : spool_(std::move(spool)) {
    const std::lock_guard lock(running_builds().mutex);
    if (!running_builds().awaited_spools.insert(spool_).second) throw StageWaits(waiting);
  }
  BuildWaiter(const BuildWaiter&) = delete;
  BuildWaiter& operator=(const BuildWaiter&) = delete;
  ~BuildWaiter() {
    const std::lock_guard lock(running_builds().mutex);
    running_builds().awaited_spools.erase(spool_);
  }

 private:
  std::string spool_;
};

}  // namespace

void await_build(Stager& stager, const BuildOrder& order, const std::string& submission, const std::string& waiting,
                 const Progress& progress) {
  using namespace std::chrono_literals;
  RunningBuilds& builds = running_builds();
  const std::string spool = spool_key(order.endpoint);
  const std::string name = spool + " " + order.placing.entry;
  // What another job has met is tried anew, as is trouble that may pass.
  const auto join_build = [&](bool starts) {
    const std::lock_guard lock(builds.mutex);
    std::shared_ptr<RunningBuild>& build = builds.by_entry[name];
    if (build && build->ends_within(0ms) && !(build->was_refused() && build->submissions.contains(submission)))
      build.reset();
    if (!build && starts) build = start_build(stager, order);
    if (build) {
      build->submissions.insert(submission);
      build->wanted_at = steady_milliseconds();
    }
    return build;
  };
  std::shared_ptr<RunningBuild> build = join_build(false);
  if (!build) {
    std::vector<std::string> entries{order.placing.entry};
    if (!order.placing.python_entry.empty()) entries.push_back(order.placing.python_entry);
    if (Meter meter(progress); are_built(order.endpoint, entries, meter)) return;
    build = join_build(true);
  }
  if (!build->ends_within(0ms)) {
    const BuildWaiter waiter(spool, waiting);
    while (!build->ends_within(200ms)) {
      build->wanted_at = steady_milliseconds();
      if (progress) progress(build->done_bytes, build->total_bytes);
    }
  }
  build->end.get();
}

}  // namespace cjs
