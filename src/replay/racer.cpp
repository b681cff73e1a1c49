#include "replay/racer.hpp"

#include <algorithm>
#include <utility>

#include "race/packing.hpp"

namespace cjs::replay {
namespace {

constexpr Seconds kFirstWallTime = 1'000'000'000;  // to the engine, time 0 means never
// A core gets to work so long after its news, within the same second. The engine's short waits are over by then: for
// its next look, and for a burst of submissions to end.
constexpr engine::Milliseconds kMoment = 400;

constexpr Seconds kRunnersAreLate = race::kShortRunnerAfterSeconds + 1;

// Only what changes a site's queue or a gate takes time.
template <class Asked>
bool takes_time(const Asked& asked) {
  using namespace engine;
  if constexpr (std::is_same_v<Asked, WorkGates>) return !asked.tasks.empty();
  return std::is_same_v<Asked, MakeCopy> || std::is_same_v<Asked, Submit> || std::is_same_v<Asked, Cancel>;
}

}  // namespace

std::shared_ptr<const Config> config_for(const std::vector<Workload>& sites, std::int64_t max_copies, bool packs,
                                         bool polls) {
  Config config{.server = "replay", .max_copies = max_copies, .history = 0};
  for (const Workload& site : sites) {
    // But for their estimates, listings serve to find copies that have gone astray, and none does.
    config.clusters.push_back({.name = std::to_string(config.clusters.size()),
                               .kind = ClusterKind::pbspro,
                               .poll = polls ? ClusterConfig{}.poll : Seconds{7} * 86400,
                               .pack_up_to = packs ? ClusterConfig{}.pack_up_to : 0,
                               .max_cpus = site.processors});
  }
  return std::make_shared<const Config>(std::move(config));
}

Racer::Racer(const World& world) : world_(world) {
  step(engine::Started{});
  step(engine::Configured{.config = world.config, .is_new = false});
  for (std::size_t site = 0; site < world.sites.size(); ++site) {
    const std::string& entry = state_.cluster(world.config->clusters[site].name).key;
    Account& account =
        accounts_.try_emplace(entry, world.gates, world.sites, site, jobs_, [this] { wake(); }).first->second;
    if (world.sites_estimate) account.clock = [&world] { return world.timeline.now(); };
  }
}

void Racer::submit(std::size_t job, const LoggedJob& logged) {
  jobs_.emplace(job, logged);
  add({static_cast<std::int64_t>(job) + 1}, {.resources = {{{.count = logged.processors}}, logged.requested}});
}

void Racer::submit_array(std::size_t first, const std::vector<LoggedJob>& subjobs) {
  for (std::size_t index = 0; index < subjobs.size(); ++index) jobs_.emplace(first + index, subjobs[index]);
  add({static_cast<std::int64_t>(first) + 1, JobId::kWholeArray},
      {.resources = {{{.cpus = subjobs[0].processors}}, subjobs[0].requested},
       .array = ArraySpec{{{0, std::ssize(subjobs) - 1}}}});
}

void Racer::add(JobId id, JobSpec spec) {
  step(engine::AddJob{.id = id,
                      .spec = std::move(spec),
                      .configuration = state_.configuration.entries->digest,
                      .snapshot = kNoSnapshot});
  wake();
}

std::optional<Estimated> Racer::estimate(std::size_t job) {
  work();
  const auto found = state_.jobs.active().find({static_cast<std::int64_t>(job) + 1});
  if (found == state_.jobs.active().end()) return std::nullopt;
  const race::Race& race = found->second.race;
  const Seconds now = world_.timeline.now();
  std::optional<Estimated> estimated;
  for (const race::Copy& copy : race.copies) {
    if (copy.phase != race::Phase::queued) continue;
    const std::size_t site = std::stoul(copy.allocation.cluster);
    const auto& plan = world_.sites[site].plan(now);
    const auto start = plan.find(std::stoul(copy.allocation.remote_id));
    if (start != plan.end() && (!estimated || start->second < estimated->soonest_of_sites.time))
      estimated = Estimated{.soonest_of_sites = {start->second, site}, .asked_at = now};
  }
  if (const auto ours = engine::likeliest_start(state_, found->second, kFirstWallTime + now); ours && estimated)
    estimated->ours = {now + ours->forecast.in, std::stoul(race.find(ours->serial)->allocation.cluster)};
  return estimated;
}

void Racer::step(const engine::Event& event) {
  const Seconds now = world_.timeline.now();
  steady_ = std::max(steady_, now * 1000);
  engine::Output output = engine::step(state_, event, {kFirstWallTime + now, steady_});
  for (engine::Command& command : output.commands) {
    std::visit([&](auto& asked) { start(command.entry, std::move(asked)); }, command.work);
  }
  // So that the engine forgets it.
  for (const auto& [before, job] : output.notices) {
    if (job.is_finished()) step(engine::Settled{{{job.row.id, job.row.ended, job.walltime_used}}});
  }
}

template <class Asked>
void Racer::start(const std::string& entry, Asked asked) {
  if constexpr (requires { typename Asked::Result; }) {
    const bool is_slow = takes_time(asked);
    engine::Done<Asked> done{entry, std::move(asked)};
    if (!is_slow) {
      done.result = accounts_.at(entry).perform(done.asked);
      answers_.emplace_back(std::move(done));
      return;
    }
    ++awaited_;
    world_.timeline.after(world_.latency, [this, done = std::move(done)]() mutable {
      --awaited_;
      done.result = accounts_.at(done.entry).perform(done.asked);
      // The engine looks again at runners that have not started by then.
      if constexpr (std::is_same_v<Asked, engine::Submit>) {
        if (is_runner(done.asked.token.job)) world_.timeline.after(kRunnersAreLate, [this] { wake(); });
      }
      step(std::move(done));
      wake();
    });
  }
}

// After all else that is due now.
void Racer::wake() {
  if (!std::exchange(is_woken_, true)) world_.timeline.after(0, [this] { work(); });
}

void Racer::work() {
  is_woken_ = false;
  steady_ = std::max(steady_, world_.timeline.now() * 1000) + kMoment;
  while (true) {
    step(engine::Advance{});
    if (answers_.empty() && !state_.placing.wants_pass && state_.wake_at > steady_) break;
    if (answers_.empty()) steady_ = std::max(steady_, state_.wake_at);
    for (const engine::Event& answer : std::exchange(answers_, {})) step(answer);
  }
  // A task with no command under way waits to be tried again.
  const bool has_task = awaited_ == 0 && !state_.tasks.empty();
  if (!has_task || std::exchange(has_alarm_, true)) return;
  world_.timeline.after(1, [this] {
    has_alarm_ = false;
    wake();
  });
}

}  // namespace cjs::replay
