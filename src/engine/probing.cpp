// What clusters have of jobs' needs, and for how long an answer stands.
#include <algorithm>

#include "engine/turn.hpp"

namespace cjs::engine {
namespace {

// Whoever submits a job again may have installed what was missing. A loop over qsub has it asked for ever more rarely.
constexpr Milliseconds kShortestLack = 500;
constexpr Milliseconds kLongestLack = 60'000;
constexpr Milliseconds kMetFor = 600'000;
constexpr Milliseconds kAnswersKnownFor = 86'400'000;

bool has_all(const Cluster& cluster, const std::vector<Need>& needs) {
  return std::ranges::all_of(needs, [&](const Need& need) {
    const auto answer = cluster.facts.has.find(need);
    return answer != cluster.facts.has.end() && answer->second;
  });
}

}  // namespace

void on(Turn& turn, Cluster& cluster, const Done<Probe>& done) {
  facts_changed(turn.state);
  if (!cluster.login.is_up) return;
  Cluster::Facts& facts = cluster.facts;
  facts.probe_failed = !done.result;
  for (const Need& need : done.asked.needs) {
    // A probe that fails takes nothing back, and must not leave a job waiting.
    bool& has = facts.has[need];
    if (done.result) has = done.result->contains(need) && done.result->at(need);
    facts.probed[need].answered = turn.now.steady;
  }
}

void refresh_needs(Turn& turn, const std::vector<Need>& needs) {
  const Milliseconds now = turn.now.steady;
  for (auto& [key, cluster] : turn.state.clusters) {
    Cluster::Facts& facts = cluster.facts;
    for (const Need& need : needs) {
      const auto answer = facts.has.find(need);
      if (answer == facts.has.end()) continue;
      Cluster::Facts::Probed& probed = facts.probed[need];
      if (answer->second) {
        const bool is_idle = facts.to_probe.empty() && cluster.count<Probe>() == 0;
        if (now > probed.answered + kMetFor && is_idle && cluster.paused_until == 0) facts.to_probe = needs;
        continue;
      }
      if (now > probed.doubted + 2 * kLongestLack) probed.lack_stands_for = 0;
      if (now < probed.answered + probed.lack_stands_for) continue;
      probed.doubted = now;
      probed.lack_stands_for = std::clamp(2 * probed.lack_stands_for, kShortestLack, kLongestLack);
      facts.has.erase(answer);
      facts_changed(turn.state);
    }
  }
}

void forget_met_needs(State& state, Cluster& cluster, const std::vector<Need>& needs) {
  if (needs.empty() || !has_all(cluster, needs)) return;
  for (const Need& need : needs) cluster.facts.has.erase(need);
  facts_changed(state);
}

void forget_old_answers(Turn& turn, Cluster& cluster) {
  Cluster::Facts& facts = cluster.facts;
  const Milliseconds now = turn.now.steady;
  std::erase_if(facts.probed, [&](const auto& one) { return now > one.second.answered + kAnswersKnownFor; });
  const auto is_old = [&](const auto& answer) {
    const auto probed = facts.probed.find(answer.first);
    return probed == facts.probed.end() || (!answer.second && now > probed->second.answered + kLongestLack);
  };
  if (std::erase_if(facts.has, is_old) > 0) facts_changed(turn.state);
}

std::vector<Route> routes_to_probe(State& state, const std::vector<Route>& routes, const std::vector<Need>& needs) {
  std::vector<Route> unanswered;
  for (const Route& route : routes) {
    if (route.verdict == Route::Verdict::no || !state.configuration.entries->entries.contains(route.cluster)) continue;
    const Cluster& cluster = state.cluster(route.cluster);
    if (has_all(cluster, needs)) return {};
    const auto is_answered = [&](const Need& need) { return cluster.facts.has.contains(need); };
    if (route.verdict != Route::Verdict::not_now && !std::ranges::all_of(needs, is_answered))
      unanswered.push_back({.cluster = route.cluster, .verdict = Route::Verdict::unknown, .ask = needs});
  }
  return unanswered;
}

std::string unmet_needs(State& state, const std::vector<Route>& routes, const std::vector<Need>& needs) {
  std::map<std::string, ClusterFacts> known;
  for (const auto& [key, cluster] : state.clusters) {
    if (cluster.is_former) continue;
    ClusterFacts& facts = known[cluster.config->name];
    facts.has = answers_on(cluster, needs);
    facts.probe_failed = cluster.facts.probe_failed;
  }
  return cjs::unmet_needs(routes, needs, known);
}

std::map<Need, bool> answers_on(const Cluster& cluster, const std::vector<Need>& needs) {
  std::map<Need, bool> answers;
  for (const Need& need : needs) {
    if (const auto answer = cluster.facts.has.find(need); answer != cluster.facts.has.end()) answers.insert(*answer);
  }
  return answers;
}

}  // namespace cjs::engine
