// When and where jobs will start. It asks no site anything: their estimates come with the listing.
#include <algorithm>
#include <utility>

#include "engine/turn.hpp"

namespace cjs::engine {
namespace {

// A start that is seen this soon after a login may have come at any time while we were away.
constexpr Seconds kCatchingUpSeconds = 30;

std::string waits_setting(const Cluster& cluster) { return "waits " + cluster.key; }

std::vector<race::Wait>& past_waits(State& state, Cluster& cluster) {
  auto& past = cluster.waits.past;
  if (!past) past = race::parse_waits(state.store.setting(waits_setting(cluster)));
  return *past;
}

race::Wait wait_of(const Cluster& cluster, const Job& job, const race::Copy& copy, Seconds until) {
  const auto word = cluster.waits.foretold.find({job.row.id, copy.serial});
  const Seconds placed = copy.allocation.placed_at;
  return {job.row.cpus, job.row.walltime, std::max<Seconds>(0, until - placed),
          word == cluster.waits.foretold.end() ? 0 : std::max<Seconds>(0, word->second.first - placed)};
}

bool is_in_line(const race::Copy& copy) {
  return copy.phase == race::Phase::queued && !copy.unwanted && !copy.is_held();
}

std::optional<race::Forecast> forecast_for(State& state, const Job& job, const race::Copy& copy, Seconds now) {
  Cluster* cluster = state.cluster_of(copy);
  if (cluster == nullptr || !cluster->login.is_up || !is_in_line(copy)) return std::nullopt;
  const auto word = cluster->waits.foretold.find({job.row.id, copy.serial});
  const race::Wait so_far = wait_of(*cluster, job, copy, now);
  if (word == cluster->waits.foretold.end() || word->second.latest == 0)
    return race::forecast_from_past(so_far, past_waits(state, *cluster));
  std::vector<race::Wait> everywhere;
  for (const race::Copy& any : job.race.copies) {
    Cluster* its = is_in_line(any) ? state.cluster_of(any) : nullptr;
    if (its != nullptr) std::ranges::copy(past_waits(state, *its), std::back_inserter(everywhere));
  }
  return race::forecast_from_site(so_far, std::max<Seconds>(0, word->second.latest - now), everywhere);
}

// Only the holder can start while this machine is off.
void favour_likeliest(State& state, JobTable::Edit& change, const Job& job, Seconds now) {
  const race::Copy* holder = job.race.find(job.race.holder);
  if (holder == nullptr || !is_in_line(*holder) || !job.race.unattended || job.race.copies.size() < 2) return;
  const auto likeliest = likeliest_start(state, job, now);
  if (!likeliest) return;
  // With nothing else to go by, what has waited so long will wait as long again.
  const Seconds holder_in =
      forecast_for(state, job, *holder, now).value_or(race::Forecast{now - holder->allocation.placed_at}).in;
  const int serial = race::is_clearly_sooner(likeliest->forecast.in, holder_in) ? likeliest->serial : holder->serial;
  if (serial != (job.race.favourite != 0 ? job.race.favourite : holder->serial))
    change.apply(job.row.id, race::Favour{serial});
}

}  // namespace

std::optional<LikeliestStart> likeliest_start(State& state, const Job& job, Seconds now) {
  std::optional<LikeliestStart> best;
  for (const race::Copy& copy : job.race.copies) {
    const auto forecast = forecast_for(state, job, copy, now);
    if (forecast && (!best || forecast->in < best->forecast.in)) best = {copy.serial, *forecast};
  }
  return best;
}

void take_estimates(Turn& turn, Cluster& cluster, const std::map<Token, Seconds>& starts_in) {
  auto& foretold = cluster.waits.foretold;
  std::erase_if(foretold, [&](const auto& one) { return turn.state.copy(one.first) == nullptr; });
  for (auto& [token, word] : foretold) word.latest = 0;
  for (const auto& [token, seconds] : starts_in) {
    const Seconds start = turn.now.wall + seconds;
    foretold.try_emplace(token, Cluster::Waits::Foretold{start}).first->second.latest = start;
  }
  favour_likeliest_copies(turn);
}

void favour_likeliest_copies(Turn& turn) {
  if (turn.state.placing.parked) return;
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : turn.state.jobs.active()) favour_likeliest(turn.state, change, job, turn.now.wall);
  });
}

bool was_watched(const Cluster& cluster, const race::Copy& copy, Seconds now) {
  const Seconds since = cluster.login.since;
  return cluster.login.is_up && (copy.allocation.placed_at >= since || now > since + kCatchingUpSeconds);
}

void count_waits(Turn& turn, const Job& started) {
  for (const race::Copy& copy : started.race.copies) {
    Cluster* cluster = turn.state.cluster_of(copy);
    if (cluster == nullptr || !cluster->has_queue || copy.allocation.remote_id.empty() || copy.is_packed()) continue;
    if (!started.start_was_seen || !was_watched(*cluster, copy, turn.now.wall) ||
        copy.allocation.site.state == SiteState::held)
      continue;
    race::Wait wait = wait_of(*cluster, started, copy, copy.run.claimed_at != 0 ? copy.run.claimed_at : turn.now.wall);
    wait.started = copy.run.claimed_at != 0 || copy.serial == started.race.holder;
    std::vector<race::Wait>& past = past_waits(turn.state, *cluster);
    if (past.size() >= race::kWaitsKept) past.erase(past.begin());
    past.push_back(wait);
    cluster->waits.is_saved = false;
  }
}

void save_waits(State& state) {
  for (auto& [key, cluster] : state.clusters) {
    if (!std::exchange(cluster.waits.is_saved, true))
      state.store.set_setting(waits_setting(cluster), race::format_waits(past_waits(state, cluster)));
  }
}

}  // namespace cjs::engine
