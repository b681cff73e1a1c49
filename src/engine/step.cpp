// The step itself: time, logins, and the order in which the engine's parts get their turn.
#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "engine/packs.hpp"

namespace cjs::engine {
namespace {

constexpr Milliseconds kTick = 1000;
constexpr Milliseconds kWantedFor = 30'000;
// A pass looks at every job that has copies. This keeps a stream of changes from having it run without a break.
constexpr Milliseconds kPassEvery = 20;
constexpr std::int64_t kJobsPerMillisecond = 100;
constexpr std::size_t kFewJobs = 20;

// Passes on to the other parts what edits have done.
void take_news(Turn& turn) {
  auto& [state, now, output] = turn;
  JobTable::News news = std::exchange(state.jobs.news, {});
  if (news.changed.empty()) return;
  state.to_dispatch.insert(news.changed.begin(), news.changed.end());
  state.placing.changed_backlogs.merge(news.backlogs);
  state.placing.wants_pass = true;
  state.placing.is_placed = false;
  for (const auto& [id, needs] : news.needs_snapshot) {
    if (needs) state.snapshots.wanted.insert(id);
    if (!needs && state.snapshots.under_way.contains(id)) state.snapshots.under_way[id] = false;
    state.snapshots.troubles.erase(id);
  }
  for (const auto& [before, job] : news.notices) {
    if (before.row.started == 0 && job.row.started != 0) count_waits(turn, job);
    if (job.runner && job.is_finished()) count_ended_runner(turn, before);
  }
  std::erase_if(news.notices, [](const auto& notice) { return notice.second.runner.has_value(); });
  output.changed.merge(news.changed);
  std::ranges::move(news.notices, std::back_inserter(output.notices));
}

void recheck(Turn& turn) {
  State& state = turn.state;
  end_pauses(turn);
  state.next_recheck = turn.now.steady + kTick;
  state.avoiding.wants_review = true;
  state.placing.wants_pass = true;
  for (const auto& [id, job] : state.jobs.active()) state.to_dispatch.insert(id);
  const std::vector<JobId> due = state.store.due(turn.now.wall);
  turn.edit([&](JobTable::Edit& change) {
    for (const JobId id : due) change.job(id);
  });
  for (const JobId id : due) {
    const auto parent = state.jobs.find(id)->awaits_files_of;
    parent ? collect_so_far(turn, *parent) : void(state.snapshots.wanted.insert(id));
  }
  refresh_live_files(turn);
  see_to_bundles(turn);
  release_hopeless_claimants(turn);
  release_losers(turn);
  for (const std::string& name : clusters_to_check(state)) want(turn, state.cluster(name));
  see_to_former_clusters(turn);
  forget_old_things(turn);
  save_waits(state);
}

void run_cluster(Turn& turn, Cluster& cluster) {
  if (cluster.login.is_up) {
    for (const auto part : {watch, forward, collect, learn_facts, sweep}) part(turn, cluster);
    return;
  }
  for (const auto& [action, queue] : std::exchange(cluster.queues, {})) {
    for (const Task& task : queue) end_task(turn, task);
  }
  const bool is_wanted = cluster.copies > 0 || cluster.watch.lingers || turn.now.steady < cluster.login.wanted_until;
  if (is_wanted && cluster.count<LogIn>() == 0 && !turn.is_before(cluster.login.retry_at)) {
    turn.ask(cluster, LogIn{cluster.config, mark_of(turn.state)});
  }
}

void on(Turn& turn, const Advance& /*event*/) {
  State& state = turn.state;
  State::Placing& placing = state.placing;
  state.wake_at = INT64_MAX;
  if (turn.now.steady >= state.next_recheck) recheck(turn);
  avoid_clusters(turn);
  const auto dispatch_all = [&] {
    for (take_news(turn); !state.to_dispatch.empty(); take_news(turn)) {
      for (const JobId id : std::exchange(state.to_dispatch, {})) dispatch(turn, id);
    }
  };
  dispatch_all();
  if (placing.wants_pass && !turn.is_before(placing.next_pass)) {
    placing.wants_pass = false;
    placing.last_pass = turn.now.steady;
    place_jobs(turn);
    const bool is_busy = state.jobs.active().size() > kFewJobs || placing.backlog_keys.size() > kFewJobs;
    placing.next_pass =
        is_busy ? turn.now.steady + kPassEvery + std::ssize(state.jobs.active()) / kJobsPerMillisecond : 0;
    dispatch_all();
  }
  take_snapshots(turn);
  for (auto& [key, cluster] : state.clusters) run_cluster(turn, cluster);
  take_news(turn);
  state.wake_at = std::min(state.wake_at, state.next_recheck);
  if (placing.wants_pass) state.wake_at = std::min(state.wake_at, std::max(placing.next_pass, turn.now.steady));
  if (!state.to_dispatch.empty()) state.wake_at = turn.now.steady;
}

void on(Turn& turn, Cluster& cluster, const Done<LogIn>& done) {
  if (done.asked.config != cluster.config) return;
  Cluster::Login& login = cluster.login;
  if (done.result || done.failure.words != login.trouble) {
    turn.log(cluster.config->name + ": " + (done.result ? "connected" : done.failure.words));
    facts_changed(turn.state);
  }
  login.trouble = done.failure.words;
  if (!done.result) {
    // The link has a back-off of its own, which this only polls. A spool that cannot be made has none.
    const Milliseconds longest = std::max<Milliseconds>(500, 20 * std::ssize(turn.state.clusters));
    const Milliseconds delay = std::min(longest, Milliseconds{250} << std::min(login.failures++, 10));
    login.retry_at = turn.now.steady + (done.failure.kind == Failure::Kind::link ? delay : 5000);
    return;
  }
  if (const std::string entry = encode(*cluster.config); turn.state.store.setting("entry " + cluster.key) != entry) {
    turn.state.store.set_setting("entry " + cluster.key, entry);
  }
  read_marks(turn, cluster, done.result->marks);
  login = {.is_up = true,
           .wanted_until = login.wanted_until,
           .copies_directory = done.result->copies,
           .cpus = done.result->cpus,
           .since = turn.now.wall};
  // Anything may have happened meanwhile, and what failed for want of a link need not wait.
  cluster.watch.retry_at = cluster.watch.next_look_at_all = cluster.next_sweep = 0;
  cluster.facts.wants_survey = cluster.facts.wants_survey || !cluster.facts.survey;
  for (auto& [task, state] : turn.state.tasks) state.retry_at = 0;
}

void on(Turn& turn, const LinkLost& event) {
  if (const auto found = turn.state.clusters.find(event.entry); found != turn.state.clusters.end()) {
    found->second.login.is_up = false;
    turn.state.placing.wants_pass = true;
  }
}

void on(Turn& turn, const Progressed& event) {
  if (const auto task = turn.state.tasks.find(event.task); task != turn.state.tasks.end()) {
    task->second.done_bytes = event.done_bytes;
    task->second.total_bytes = event.total_bytes;
  }
}

void on(Turn& turn, const Park& event) {
  favour_likeliest_copies(turn);
  turn.state.placing.parked = event.parked;
  turn.state.placing.wants_pass = true;
  turn.state.placing.is_placed = false;
}

void on(Turn& turn, const Want& event) {
  if (turn.state.clusters.contains(event.entry)) want(turn, turn.state.clusters.at(event.entry));
}

void on(Turn& turn, const Done<WriteRefusal>& done) {
  turn.state.placing.refusing.erase(done.asked.job);
  refuse(turn, done.asked.job, done.asked.reason);
}

template <class Asked>
void on(Turn& turn, const Done<Asked>& done) {
  Cluster& cluster = turn.state.clusters.at(done.entry);
  --cluster.running[kind_of<Asked>];
  if (!done.result && !std::is_same_v<Asked, LogIn>) turn.log(cluster.config->name + ": " + done.failure.words);
  on(turn, cluster, done);
}

}  // namespace

State::State(Storage& storage, const std::string& epoch)
    : store(storage),
      jobs(storage),
      store_id(storage.setting("id").empty() ? epoch.substr(epoch.size() - 8) : storage.setting("id")),
      last_number(parse_integer(storage.setting("last_number")).value_or(0)),
      lineage{.epoch = epoch, .inherited_number = last_number},
      packs(std::make_shared<Packs>()) {
  find_bundles(*this);
  packs->last_runner = parse_integer(store.setting("last runner")).value_or(0);
  for (std::string& name : store.backlogs()) placing.changed_backlogs.insert(std::move(name));
  load_standings(*this);
}

Output step(State& state, const Event& event, Now now) {
  Turn turn{state, now};
  state.last_step = now.steady;
  std::visit([&](const auto& happened) { on(turn, happened); }, event);
  take_news(turn);
  if (!turn.output.changed.empty())
    state.store.set_setting("epoch " + state.lineage.epoch, std::to_string(++state.lineage.commits));
  return std::move(turn.output);
}

void Turn::apply(JobId id, const race::Event& event) {
  if (state.jobs.active().contains(id)) edit([&](JobTable::Edit& change) { change.apply(id, event); });
}

bool Turn::is_before(Milliseconds time) {
  if (now.steady < time) state.wake_at = std::min(state.wake_at, time);
  return now.steady < time;
}

bool Turn::waits_until(Milliseconds time) {
  if (now.steady < time) state.next_recheck = std::min(state.next_recheck, time);
  return now.steady < time;
}

void facts_changed(State& state) {
  ++state.placing.facts;
  state.placing.routes.clear();
  for (auto& [verdicts, backlogs] : state.placing.routed) state.placing.unrouted.merge(backlogs);
  state.placing.is_placed = false;
  state.placing.wants_pass = true;
  state.next_recheck = 0;
}

Milliseconds poll_of(const Cluster& cluster) { return cluster.config->poll * 1000; }

void want(Turn& turn, Cluster& cluster) {
  const bool was_idle = turn.now.steady >= cluster.login.wanted_until && cluster.copies == 0 && !cluster.watch.lingers;
  cluster.login.wanted_until = turn.now.steady + kWantedFor;
  if (!was_idle || cluster.login.trouble.empty()) return;
  cluster.login.trouble.clear();  // it is old news
  cluster.login.retry_at = 0;
  facts_changed(turn.state);
}

Cluster& State::cluster(const std::string& name) {
  const auto found = configuration.entries->entries.find(name);
  if (found != configuration.entries->entries.end()) return clusters.at(found->second.key);
  throw Error(configuration.error.empty() ? no_such_cluster(*configuration.config, name) : configuration.error);
}

Cluster* State::cluster_of(const race::Copy& copy) {
  const auto found = clusters.find(copy.allocation.entry);
  return found == clusters.end() ? nullptr : &found->second;
}

std::vector<std::pair<Token, const race::Copy*>> State::copies_on(const Cluster& cluster) const {
  std::vector<std::pair<Token, const race::Copy*>> found;
  for (const auto& [id, job] : jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      if (copy.allocation.entry == cluster.key) found.emplace_back(Token{id, copy.serial}, &copy);
    }
  }
  return found;
}

const race::Copy* State::copy(Token token) const {
  const auto job = jobs.active().find(token.job);
  return job == jobs.active().end() ? nullptr : job->second.race.find(token.serial);
}

}  // namespace cjs::engine
