// What the engine asks of a site over hours in which its copies only wait.
#include <catch2/catch.hpp>
#include <utility>

#include "engine/engine.hpp"
#include "store/job_store.hpp"

using namespace cjs;
using namespace cjs::engine;

namespace {

constexpr Milliseconds kMinute = 60'000;
constexpr Milliseconds kHour = 60 * kMinute;

// An engine with one cluster, which answers at once, takes every job and starts none.
class BusySite {
 public:
  explicit BusySite(ClusterConfig cluster) {
    cluster.name = "a";
    cluster.kind = ClusterKind::pbspro;
    cluster.login.ssh = "a";
    cluster.pack_up_to = 0;
    take(Started{});
    take(Configured{std::make_shared<const Config>(Config{.clusters = {cluster}})});
  }

  void add_jobs(int count) {
    for (int i = 0; i < count; ++i)
      take(AddJob{.id = {state_.last_number + 1}, .configuration = state_.configuration.entries->digest});
  }

  // Forgets the earlier counts.
  void run_for(Milliseconds time) {
    asked_ = {};
    for (const Milliseconds end = now_.steady + time; now_.steady < end;) {
      take(Advance{});
      if (answers_.empty()) now_.steady = std::clamp(state_.wake_at, now_.steady + 1, end);
      now_.wall = kFirstSecond + now_.steady / 1000;
      for (const Event& answer : std::exchange(answers_, {})) take(answer);
    }
  }

  template <class Asked>
  int count() const {
    return asked_[kind_of<Asked>];
  }

 private:
  static constexpr Seconds kFirstSecond = 1'000'000;

  void take(const Event& event) {
    for (const Command& command : step(state_, event, now_).commands) {
      ++asked_[command.work.index()];
      std::visit([&](const auto& work) { answer(command.entry, work); }, command.work);
    }
  }

  template <class Asked>
  void answer(const std::string& entry, const Asked& asked) {
    if constexpr (requires { typename Asked::Result; }) {
      typename Asked::Result result{};
      if constexpr (std::is_same_v<Asked, LogIn>) result.copies = "/copies";
      if constexpr (std::is_same_v<Asked, TakeSnapshot>) result.reference = "none";
      if constexpr (std::is_same_v<Asked, Submit>) {
        result = {SubmitResult::Kind::accepted, std::to_string(queue_.size() + 1)};
        queue_.push_back({.id = result.text, .state = SiteState::waiting});
      }
      if constexpr (std::is_same_v<Asked, List>) result.jobs = queue_;
      answers_.emplace_back(Done<Asked>{entry, asked, result});
    }
  }

  JobStore store_{":memory:"};
  State state_{store_, "0123456789ab"};
  Now now_{kFirstSecond, 1};
  std::vector<Event> answers_;
  std::vector<ListedJob> queue_;
  std::array<int, std::variant_size_v<Work>> asked_{};
};

}  // namespace

TEST_CASE("a burst is submitted at once, the rest at the pace, and a rest earns another burst but no more") {
  BusySite site({.submits_per_minute = 6, .submit_burst = 4});
  site.add_jobs(7);
  site.run_for(1000);
  CHECK(site.count<Submit>() == 4);
  site.run_for(20'000);
  CHECK(site.count<Submit>() == 2);
  site.run_for(2 * kMinute);
  site.add_jobs(7);
  site.run_for(1000);
  CHECK(site.count<Submit>() == 4);
}

TEST_CASE("a loop's first job is forwarded at once, and the rest twice a second while it goes on") {
  BusySite site({.submits_per_minute = 0});
  site.run_for(1000);
  int batches = 0;
  for (int job = 0; job < 80; ++job) {
    site.add_jobs(1);
    site.run_for(10);
    if (job == 0) CHECK(site.count<Submit>() == 1);
    batches += site.count<Submit>() > 0 ? 1 : 0;
  }
  CHECK(batches == 2);
  site.run_for(25);
  CHECK(site.count<Submit>() > 0);
}

TEST_CASE("looks become rarer up to the entry's limit, and never so rare that a claim would give up") {
  const auto [limit, gate_timeout, looks] =
      GENERATE(table<Seconds, Seconds, int>({{1, 120, 60}, {2, 120, 30}, {60, 10, 60}}));
  BusySite site({.gate_timeout = gate_timeout, .max_look_interval = limit});
  site.add_jobs(1);
  site.run_for(kMinute);
  CHECK(site.count<WorkGates>() >= 300);
  site.run_for(10 * kMinute);
  site.run_for(kMinute);
  CHECK(std::abs(site.count<WorkGates>() - looks) <= 1);
}

TEST_CASE("while copies only wait, nothing is surveyed or swept") {
  BusySite site({.max_queued = 1});
  site.add_jobs(2);
  site.run_for(kHour + kMinute);
  CHECK(site.count<ListCopies>() >= 1);
  site.run_for(kHour);
  CHECK(site.count<List>() == 60);
  CHECK(site.count<TakeSurvey>() + site.count<ListCopies>() + site.count<Tidy>() + site.count<Ask>() == 0);
}
