#include <catch2/catch.hpp>

#include "engine/engine.hpp"
#include "store/job_store.hpp"

using namespace cjs;
using namespace cjs::engine;

namespace {

// An engine whose clusters let it log in, and answer nothing else.
struct Driver {
  JobStore store{":memory:"};
  std::optional<State> state{std::in_place, store, "0123456789ab"};
  Config config;
  Now now{1000, 1};

  Driver(Config settings, std::int64_t max_queued) : config(std::move(settings)) {
    for (const char* name : {"a", "b", "c"})
      config.clusters.push_back({.name = name, .kind = ClusterKind::pbspro, .login = {name}, .max_queued = max_queued});
    step(*state, Started{}, now);
    configure(config);
  }

  void configure(const Config& files) { step(*state, Configured{std::make_shared<const Config>(files)}, now); }

  void pass() {
    now.steady += 1000;
    for (const Command& command : step(*state, Advance{}, now).commands) {
      if (const auto* login = std::get_if<LogIn>(&command.work))
        step(*state, Done<LogIn>{command.entry, *login, LogIn::Result{"/copies"}}, now);
    }
  }

  JobId add(const JobSpec& spec) {
    const JobId id{state->last_number + 1};
    step(*state, AddJob{.id = id, .spec = spec, .configuration = state->configuration.entries->digest}, now);
    pass();
    pass();
    return id;
  }

  std::string clusters_of(JobId id) {
    const Job job = state->jobs.find(id).value();
    std::string names;
    for (const race::Copy& copy : job.race.copies) names += copy.allocation.cluster;
    return names;
  }
};

}  // namespace

TEST_CASE("with a cap on copies, clusters that look alike take turns") {
  Driver driver({.max_copies = 1}, 100);
  std::string chosen;
  for (int count = 0; count < 4; ++count) {
    const JobId id = driver.add({});
    chosen += driver.clusters_of(id);
    step(*driver.state, DeleteJob{id}, driver.now);
  }
  CHECK(chosen == "abca");
}

TEST_CASE("a prompt does not wait for full clusters, and their next room goes to the most urgent request") {
  Driver driver({}, 1);
  const auto is_awaited = [&] {
    return is_worth_awaiting(*driver.state, "new", current_routes(*driver.state, {}, {}));
  };
  CHECK(is_awaited());
  const JobId first = driver.add({});
  CHECK(driver.clusters_of(first) == "abc");
  driver.pass();
  CHECK(!is_awaited());

  const JobId last = driver.add({.resources = {.walltime = 60}, .priority = -1});
  const JobId early = driver.add({.resources = {.walltime = 61}});
  const JobId only_on_a = driver.add({.destinations = {{.cluster = "a"}}, .priority = 1});
  const JobId late = driver.add({.resources = {.walltime = 62}});
  step(*driver.state, DeleteJob{first}, driver.now);
  driver.pass();
  CHECK(driver.clusters_of(only_on_a) == "a");
  CHECK(driver.clusters_of(early) == "b");
  CHECK(driver.clusters_of(late) == "c");
  CHECK(driver.clusters_of(last).empty());
}

TEST_CASE("a moved store keeps its jobs held if a spool that it was left with is no longer configured") {
  const bool had_other_spool = GENERATE(false, true);
  Driver driver({}, 1);
  const JobId id = driver.add({.held = true});
  Config other = driver.config;
  other.clusters[0].spool = "/scratch";
  if (had_other_spool) driver.configure(other);

  driver.state.emplace(driver.store, "ba9876543210");
  step(*driver.state, Started{.moved = true, .was_stopped = true}, driver.now);
  driver.configure(driver.config);
  driver.pass();
  CHECK(driver.state->jobs.find(id).value().race.frozen == had_other_spool);
}
