// Brings the clusters into line with the configuration. One that has left it takes no new jobs, but its copies are
// still seen to.
#include <algorithm>

#include "base/text.hpp"
#include "engine/packs.hpp"

namespace cjs::engine {
namespace {

Cluster& set_up_cluster(State& state, const ClusterConfig& config, const Entries::Entry& entry) {
  const auto [found, is_new] = state.clusters.try_emplace(entry.key);
  Cluster& cluster = found->second;
  if (cluster.digest == entry.digest) return cluster;
  cluster.key = entry.key;
  cluster.digest = entry.digest;
  cluster.config = std::make_shared<const ClusterConfig>(config);
  cluster.has_queue = traits_of(config).has_queue;
  cluster.login = {.wanted_until = cluster.login.wanted_until};
  cluster.facts = {};
  cluster.pauses = {};
  if (!is_new) return cluster;
  cluster.watch.lingers = !state.store.setting("lingers " + cluster.key).empty();
  if (const std::string survey = state.store.setting("survey " + cluster.digest); !survey.empty()) {
    cluster.facts.survey = decode<Survey>(survey);
    cluster.facts.surveyed = parse_integer(state.store.setting("surveyed " + cluster.digest)).value_or(0);
  }
  return cluster;
}

void set_up_clusters(State& state) {
  for (auto& [key, cluster] : state.clusters) cluster.is_former = true;
  for (const ClusterConfig& config : state.configuration.config->clusters) {
    Cluster& cluster = set_up_cluster(state, config, state.configuration.entries->entries.at(config.name));
    cluster.is_former = false;
    cluster.paused_until = parse_integer(state.store.setting("paused " + config.name)).value_or(0);
  }
  for (const auto& [id, job] : state.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      const std::string stored =
          state.cluster_of(copy) == nullptr ? state.store.setting("entry " + copy.allocation.entry) : "";
      if (stored.empty()) continue;
      const auto config = decode<ClusterConfig>(stored);
      Cluster& cluster = set_up_cluster(state, config, entries_of({.clusters = {config}}, "").entries.at(config.name));
      cluster.is_former = true;
      cluster.copies = 1;  // until they are counted
    }
  }
}

// Gives each copy that `is_chosen` the entry that its cluster's name stands for now.
void rebind_copies(Turn& turn, const std::function<bool(const race::Allocation&)>& is_chosen) {
  const auto& entries = turn.state.configuration.entries->entries;
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [id, job] : turn.state.jobs.active()) {
      for (std::size_t i = 0; i < job.race.copies.size(); ++i) {
        const race::Allocation& allocation = job.race.copies[i].allocation;
        if (is_chosen(allocation) && entries.contains(allocation.cluster))
          change.job(id).race.copies[i].allocation.entry = entries.at(allocation.cluster).key;
      }
    }
  });
}

void remember(Turn& turn, const std::string& choice) {
  State& state = turn.state;
  Storage& store = state.store;
  const Config& config = *state.configuration.config;
  // A command that names other files does not shorten the history of the jobs that are there.
  if (store.setting("config_choice") != choice) store.set_setting("other history", store.setting("history"));
  state.configuration.history = std::max(config.history, parse_integer(store.setting("other history")).value_or(0));
  store.set_setting("history", std::to_string(config.history));
  store.set_setting("config_choice", choice);
  store.set_setting("server", config.server);
  store.set_setting("last configuration", state.configuration.entries->digest);
  store.set_setting("configuration " + state.configuration.entries->digest, encode(*state.configuration.entries));
  // Jobs from before format 2 name no configuration, and their copies no entry. They get the first that are read.
  if (store.setting("configuration ").empty())
    store.set_setting("configuration ", encode(*state.configuration.entries));
  rebind_copies(turn, [](const race::Allocation& allocation) { return allocation.entry.empty(); });
}

// For a cluster whose address has changed for good.
void start_handing_over(Turn& turn, Cluster& former, Cluster& successor) {
  Ask ask{Ask::Purpose::handover, {}, former.key};
  for (const auto& [token, copy] : turn.state.copies_on(former)) {
    const bool has_own_job = copy->allocation.name.empty();
    ask.questions.push_back({has_own_job ? copy->allocation.remote_id : "", copy->run.directory, !has_own_job});
  }
  former.watch.next_listing = turn.now.steady + poll_of(former);
  turn.ask(successor, std::move(ask));
}

}  // namespace

void on(Turn& turn, const Configured& event) {
  State& state = turn.state;
  State::Configuration& current = state.configuration;
  current.error = event.error;
  if (event.is_new) current.read_at = turn.now.steady;
  if (event.config || !current.config) {
    // After a mistake the last good one stays in use. Without one, there is enough to list the jobs.
    const std::string server = state.store.setting("server");
    current.config =
        event.config ? event.config : std::make_shared<const Config>(Config{.server = server.empty() ? "cjs" : server});
    current.entries = std::make_shared<const Entries>(entries_of(*current.config, event.choice));
    current.history = std::max(current.config->history, parse_integer(state.store.setting("history")).value_or(0));
  }
  set_up_clusters(state);
  state.placing.unanswered.clear();
  facts_changed(state);
  if (event.config) remember(turn, event.choice);
}

// One that may be only half saved must not decide what is old enough to remove.
bool has_stood(const Turn& turn) {
  constexpr Milliseconds kStandsAfter = 10'000;
  const State::Configuration& current = turn.state.configuration;
  return current.error.empty() && (current.read_at == 0 || turn.now.steady > current.read_at + kStandsAfter);
}

void see_to_former_clusters(Turn& turn) {
  State& state = turn.state;
  std::erase_if(state.clusters, [&](const auto& entry) {
    const Cluster& cluster = entry.second;
    const bool is_idle = std::ranges::count(cluster.running, 0) == std::ssize(cluster.running);
    const bool is_listed = cluster.watch.lingers && cluster.login.trouble.empty();
    if (!cluster.is_former || cluster.copies > 0 || !is_idle || is_listed) return false;
    // Its successor takes these up.
    for (const auto& [action, queue] : cluster.queues) {
      for (const Task& task : queue) end_task(turn, task);
    }
    for (const auto& [token, kept] : cluster.to_tidy.retired) end_task(turn, {token, race::Action::retire});
    return true;
  });
  for (auto& [key, cluster] : state.clusters) {
    if (!cluster.is_former || cluster.copies == 0 || cluster.login.trouble.empty()) continue;
    const ClusterConfig* now_named = state.configuration.config->find(cluster.config->name);
    if (now_named == nullptr || now_named->kind != cluster.config->kind) continue;
    Cluster& successor = state.cluster(now_named->name);
    want(turn, successor);
    if (successor.login.is_up && successor.count<Ask>() == 0 && turn.now.steady >= cluster.watch.next_listing)
      start_handing_over(turn, cluster, successor);
  }
}

// It is the same place if it shows any of the copies' gates, and its scheduler has no other jobs by their ids.
void hand_over(Turn& turn, const Cluster& successor, const Done<Ask>& done) {
  if (!done.result || !done.result->answered || successor.is_former) return;
  for (std::size_t i = 0; i < done.asked.questions.size(); ++i) {
    const auto& job = done.result->jobs[i];
    if (job && !job->name.empty() && job->name != name_of_copy(done.asked.questions[i].directory) &&
        !is_runners_name(turn.state, job->name))
      return;
  }
  if (std::ranges::none_of(done.result->reports, [](const GateReport& one) { return one.gate && one.gate->present; }))
    return;
  rebind_copies(turn, [&](const race::Allocation& allocation) { return allocation.entry == done.asked.former_entry; });
}

const Entries& State::entries_named(const std::string& digest) {
  if (configuration.earlier.contains(digest)) return configuration.earlier.at(digest);
  const std::string stored = store.setting("configuration " + digest);
  return stored.empty() ? *configuration.entries : configuration.earlier[digest] = decode<Entries>(stored);
}

std::string no_such_cluster(const Config& config, const std::string& name) {
  std::vector<std::string> names;
  for (const ClusterConfig& cluster : config.clusters) {
    names.push_back(cluster.name);
    if (!cluster.pool.empty() && cluster.pool != name) names.push_back(cluster.pool);
  }
  return "no cluster is named " + one_line(name) + (names.empty() ? "" : "; the nearest is " + nearest(name, names));
}

}  // namespace cjs::engine
