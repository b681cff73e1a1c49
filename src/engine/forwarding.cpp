// Getting a copy into a scheduler's queue, and out again.
#include <algorithm>

#include "base/text.hpp"
#include "engine/packs.hpp"

namespace cjs::engine {
namespace {

constexpr int kUploadsAtOnce = 4;
constexpr std::size_t kCancelsAtOnce = 200;
constexpr Seconds kLongestJobPausePolls = 15;
// For as long, a submission whose answer never came may still reach the queue.
constexpr Milliseconds kLandsLateFor = 600'000;

void pause_cluster(Turn& turn, Cluster& cluster, const std::string& reason) {
  cluster.pauses.all.renew(turn.now.steady, poll_of(cluster), reason);
  turn.waits_until(cluster.pauses.all.until);
}

// Each submission uses up one gap of time, and a rest saves up enough for a burst.
void pace(Cluster& cluster, Milliseconds now) {
  const ClusterConfig& config = *cluster.config;
  if (config.submits_per_minute == 0) return;
  const Milliseconds gap = 60'000 / config.submits_per_minute;
  const Milliseconds rested = now - (config.submit_burst - 1) * gap;
  Milliseconds& next = cluster.pauses.next_submission;
  next = std::max(next, rested) + gap;
}

void start_submission(Turn& turn, Cluster& cluster) {
  State& state = turn.state;
  while (cluster.count<Submit>() == 0 && !turn.is_before(cluster.pauses.next_submission)) {
    const std::vector<Task> tasks = take(turn, cluster, race::Action::submit, 1);
    if (tasks.empty()) return;
    const Token token = tasks[0].token;
    if (submission_waits(turn, cluster, token)) {
      end_task(turn, tasks[0]);
      continue;
    }
    pace(cluster, turn.now.steady);
    turn.ask(cluster,
             Submit{token, state.copy(token)->run.directory, state.unsubmitted.erase(token) != 0, mark_of(state)});
  }
}

void start_cancelling(Turn& turn, Cluster& cluster) {
  State& state = turn.state;
  const std::vector<Task> tasks =
      take(turn, cluster, race::Action::cancel, cluster.count<Cancel>() == 0 ? kCancelsAtOnce : 0);
  if (tasks.empty()) return;
  // A scheduler that has crashed may give out an id again: deleting a loser by it would hit the other job.
  std::set<std::string> live_ids;
  for (const auto& [token, copy] : state.copies_on(cluster)) {
    if (copy->is_live() && !copy->is_packed()) live_ids.insert(copy->allocation.remote_id);
  }
  Cancel cancel;
  for (const Task& task : tasks) {
    const race::Copy& copy = *state.copy(task.token);
    const std::string& id = copy.allocation.remote_id;
    cancel.copies.emplace_back(task.token, id);
    if (id.empty() && !state.unsubmitted.contains(task.token)) cancel.names.push_back(name_of_copy(copy.run.directory));
    if (!id.empty() && (copy.is_live() || !live_ids.contains(id))) cancel.ids.push_back(id);
  }
  turn.ask(cluster, std::move(cancel));
}

// What they wait for, such as an environment that one copy builds for all, may be there now.
void hurry_waiting_copies(Turn& turn, const Cluster& cluster) {
  State& state = turn.state;
  for (const Token token : state.unprepared) {
    const auto task = state.tasks.find({token, race::Action::prepare});
    const race::Copy* copy = task != state.tasks.end() && task->second.retry_at != 0 ? state.copy(token) : nullptr;
    if (copy == nullptr || copy->allocation.entry != cluster.key) continue;
    task->second.retry_at = 0;
    state.to_dispatch.insert(token.job);
  }
}

// Returns whether the refusal is final.
bool note_refusal(Turn& turn, Cluster& cluster, const Job& job, const SubmitResult& result) {
  Cluster::Pauses& pauses = cluster.pauses;
  if (result.kind == SubmitResult::Kind::unknown) {
    pause_cluster(turn, cluster, result.text);
    if (pauses.requests.contains(job.route_key)) pauses.requests.at(job.route_key).complaints = 0;
    return false;
  }
  // However many requests meet a limit, the site sees about ten tries in a poll.
  const Milliseconds longest = poll_of(cluster) * (1 + std::ssize(pauses.put_off) / 10);
  return race::is_final(
      pauses.requests[job.route_key], result,
      {turn.now.steady, longest, turn.state.store.has_taken_request(request_name(cluster, job.route_key)),
       turn.state.placing.at_the_prompt.contains(job.row.id.number)});
}

// From here on it is never begun again.
void make_copy(Turn& turn, Cluster& cluster, Token token, const std::shared_ptr<const JobSpec>& spec,
               const std::optional<SendInputs::Result>& inputs, const std::optional<std::string>& refusal) {
  State& state = turn.state;
  const Task task{token, race::Action::prepare};
  const std::vector<Token> tokens = served_by(state, task);
  for (const Token one : tokens) state.unprepared.erase(one);
  const std::vector<Route> routes = current_routes(state, *spec, {});
  const auto route = std::ranges::find(routes, cluster.config->name, &Route::cluster);
  if (!inputs || !cluster.login.is_up || cluster.is_former || route == routes.end() ||
      route->verdict != Route::Verdict::yes) {
    end_task(turn, task);
    return turn.edit([&](JobTable::Edit& change) {
      for (const Token one : tokens) change.apply(one.job, race::GiveUp{one.serial, refusal});
    });
  }
  const Job& job = state.jobs.active().at(token.job);
  const race::Copy& copy = *state.copy(token);
  const auto open = open_for(*cluster.config, turn.now.wall);
  MakeCopy make{.token = token,
                .spec = spec,
                .server = state.configuration.config->server,
                .request = route->request,
                .directory = copy.run.directory,
                .entrusted = job.race.unattended && job.race.holder == token.serial,
                .closes_at = open ? turn.now.wall + *open : 0,
                .inputs = *inputs,
                .mark = mark_of(state),
                .runner = job.runner,
                .is_packed = copy.is_packed(),
                .default_walltime = default_walltime(state, copy)};
  for (const Token one : tokens) {
    if (copy.run.is_bundled) make.members.push_back(one.job.index);
  }
  turn.ask(cluster, std::move(make));
}

}  // namespace

const race::Pause* Cluster::pause_for(std::int64_t number, const std::string& route_key, Milliseconds now) const {
  if (pauses.all.until > now) return &pauses.all;
  // One copy that is put off is enough to find out when it takes such requests again.
  const auto request = pauses.requests.find(route_key);
  if (request != pauses.requests.end() && (request->second.until > now || pauses.put_off.contains(route_key)))
    return &request->second;
  const auto job = pauses.jobs.find(number);
  return job != pauses.jobs.end() && job->second.until > now ? &job->second : nullptr;
}

void pause_job(Turn& turn, Cluster& cluster, std::int64_t number, const std::string& reason) {
  cluster.pauses.jobs[number].renew(turn.now.steady, kLongestJobPausePolls * poll_of(cluster), reason);
}

bool submission_waits(Turn& turn, const Cluster& cluster, Token token) {
  const auto request = cluster.pauses.requests.find(turn.state.jobs.active().at(token.job).route_key);
  // Copies that were put off were made beyond the cluster's room.
  return cluster.queued >= cluster.config->max_queued || turn.waits_until(cluster.pauses.all.until) ||
         (request != cluster.pauses.requests.end() && turn.waits_until(request->second.until));
}

std::string request_name(const Cluster& cluster, const std::string& route_key) { return cluster.digest + route_key; }

void forward(Turn& turn, Cluster& cluster) {
  State& state = turn.state;
  const int room = kUploadsAtOnce - cluster.count<SendInputs>() - cluster.count<MakeCopy>();
  for (const Task& task : take(turn, cluster, race::Action::prepare, std::max(room, 0))) {
    const Job& job = state.jobs.active().at(task.token.job);
    if (job.runner) {
      make_copy(turn, cluster, task.token, state.jobs.spec(job.row.id.number), SendInputs::Result(), std::nullopt);
    } else if (const std::string snapshot = snapshot_for(state, job); snapshot.empty()) {
      end_task(turn, task);
    } else {
      turn.ask(cluster, SendInputs{task.token, full_spec(state, job.row.id), state.configuration.config,
                                   job.confined_to, snapshot});
    }
  }
  start_submission(turn, cluster);
  start_cancelling(turn, cluster);
}

void on(Turn& turn, Cluster& cluster, const Done<SendInputs>& done) {
  State& state = turn.state;
  const Token token = done.asked.token;
  const Task task{token, race::Action::prepare};
  if (!is_wanted(state, task)) return end_task(turn, task);
  if (done.result) hurry_waiting_copies(turn, cluster);
  if (!done.result && done.failure.kind == Failure::Kind::waits) return end_task(turn, task, done.failure.words);
  const bool has_changed = !done.result && done.failure.kind == Failure::Kind::changed;
  if (has_changed) hold_for_changed_input(turn, done);
  if (!done.result && (has_changed ? !state.jobs.find(token.job)->held : done.failure.kind == Failure::Kind::other))
    pause_job(turn, cluster, token.job.number, done.failure.words);
  if (!is_wanted(state, task)) return end_task(turn, task);
  const bool is_refused = !done.result && done.failure.kind == Failure::Kind::refused;
  make_copy(turn, cluster, token, done.asked.spec, done.result,
            is_refused ? std::optional(done.failure.words) : std::nullopt);
}

void on(Turn& turn, Cluster& cluster, const Done<MakeCopy>& done) {
  State& state = turn.state;
  const MakeCopy& made = done.asked;
  const Token token = made.token;
  end_task(turn, {token, race::Action::prepare});
  if (!done.result && done.failure.kind != Failure::Kind::link) {
    // Not even a copy's own few files can be written, so no other job's can.
    pause_cluster(turn, cluster, done.failure.words);
    cluster.to_tidy.makes_room = true;
  }
  if (!done.result || !is_wanted(state, {token, race::Action::prepare})) return;
  // One that has been given up on meanwhile has a ticket there, so the whole bundle must never be offered.
  const std::vector<Token> tokens = served_by(state, {token, race::Action::prepare});
  if (tokens.size() < made.members.size()) return;
  turn.edit([&](JobTable::Edit& change) {
    if (JobSpec stored = *state.jobs.spec(token.job.number); !contains(stored.targets_seen, made.inputs.targets_seen)) {
      stored.targets_seen += made.inputs.targets_seen;
      change.replace_spec(token.job, stored);
    }
    for (const Token one : tokens) {
      if (!made.runner) state.store.set_manifest(one.job, one.serial, made.inputs.manifest);
      change.job(one.job).input_notes[cluster.config->name] = made.inputs.notes;
      change.apply(one.job, race::Prepared{one.serial, made.entrusted});
    }
  });
  state.unsubmitted.insert(tokens.begin(), tokens.end());
}

void on(Turn& turn, Cluster& cluster, const Done<Submit>& done) {
  using enum SubmitResult::Kind;
  State& state = turn.state;
  const auto& [token, directory, first_try, mark] = done.asked;
  const SubmitResult result = done.result.value_or(SubmitResult{unknown, done.failure.words});
  end_task(turn, {token, race::Action::submit}, result.text.empty() ? "its directory has changed" : "");
  cluster.watch.last_activity = turn.now.steady;
  if (state.copy(token) == nullptr) return;
  const Job& job = state.jobs.active().at(token.job);
  if (result.kind == accepted) {
    cluster.pauses.all = {};
    ++cluster.queued;
    if (cluster.pauses.requests.erase(job.route_key) != 0) state.next_recheck = 0;
    if (!first_try) linger(turn, cluster, kLandsLateFor);
    state.store.add_taken_request(request_name(cluster, job.route_key), turn.now.wall);
    return turn.apply(token.job, race::Submitted{token.serial, result.text, first_try});
  }
  if (result.kind == limit && first_try) state.unsubmitted.insert(token);
  if (result.kind != limit) cluster.watch.to_look_at.insert(token);
  if (result.text.empty()) return;
  // It may be only the longer walltime that the site objects to. The jobs themselves will show.
  if (job.runner && (result.kind == mistake || result.kind == complaint)) {
    go_unpacked(turn, job.runner->pack, cluster, "since it said of an allocation: " + one_line(result.text));
    return turn.apply(token.job, race::GiveUp{token.serial});
  }
  if (!note_refusal(turn, cluster, job, result)) return turn.apply(token.job, race::PutOff{token.serial, result.text});
  if (state.placing.at_the_prompt.contains(token.job.number))
    state.placing.at_the_prompt[token.job.number][cluster.config->name] = result;
  turn.apply(token.job, race::GiveUp{token.serial, result.text});
}

void on(Turn& turn, Cluster& cluster, const Done<Cancel>& done) {
  for (const auto& [token, id] : done.asked.copies) end_task(turn, {token, race::Action::cancel}, done.failure.words);
  if (!done.result) return;
  // A winner that was requeued may have begun again since it was last seen.
  for (const auto& [token, id] : done.asked.copies) cluster.watch.to_look_at.insert(token);
  if (!done.asked.names.empty()) linger(turn, cluster, kLandsLateFor);
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [token, id] : done.asked.copies) {
      if (turn.state.copy(token) != nullptr) change.apply(token.job, race::Cancelled{token.serial, id});
    }
  });
}

}  // namespace cjs::engine
