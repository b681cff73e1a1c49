// Learning what has become of copies: from their gates, from the scheduler's listing, and by asking it about them.
#include <algorithm>
#include <utility>

#include "base/invariant.hpp"
#include "engine/packs.hpp"
#include "model/lifecycle.hpp"
#include "race/evidence.hpp"

namespace cjs::engine {
namespace {

// Each starts a process or two, and a grant waits for the whole batch.
constexpr std::size_t kOrdersAtOnce = 12;
constexpr std::size_t kAskedAtOnce = 200;
constexpr Milliseconds kFirstAskAgain = 500;
// Removing a dozen directories takes no more processes than removing one.
constexpr Milliseconds kRetireEvery = 400;

// inotify does not see what other NFS or Lustre clients write, so we look: less often the longer nothing happens.
// What ends a quiet spell is then late by a three-hundredth of it, and a claim is answered long before it gives up.
Milliseconds look_interval(const ClusterConfig& config, Milliseconds quiet_for) {
  if (quiet_for < 3'000) return 25;
  const Milliseconds longest = std::min(config.max_look_interval * 1000, config.gate_timeout * 100);
  return std::max<Milliseconds>(200, std::min(quiet_for / 300, longest));
}

GateOrder look_at(const race::Copy& copy) {
  const race::GateState& seen = copy.run.seen;
  const bool just_runs = copy.phase == race::Phase::won && seen.present && !seen.exit && !copy.run.is_bundled;
  return {.directory = copy.run.directory, .known_run = just_runs ? seen.runs : 0};
}

race::SiteWord word_of(const ListedJob& job) {
  return {job.state, job.words, job.cause, job.exit_status, job.peak_memory_bytes};
}

// Whether a job of the scheduler's with that name can be the copy's. Ids are given out again.
bool may_be_named(const State& state, const race::Copy& copy, const std::string& name) {
  if (name.empty()) return true;
  if (!copy.allocation.name.empty()) return name == copy.allocation.name;
  if (!copy.is_packed()) return name == name_of_copy(copy.run.directory);
  return is_runners_name(state, name);
}

// Applies what the cluster has shown of a copy, and gives the job a pause there if the copy has come to nothing.
void observe(Turn& turn, Cluster& cluster, JobTable::Edit& change, Token token, const race::Event& event) {
  Job& job = change.job(token.job);
  const race::Copy* copy = job.race.find(token.serial);
  if (copy == nullptr) return;
  const race::Copy before = *copy;
  const std::string& name = cluster.config->name;
  const int earlier = job.race.setbacks.contains(name) ? job.race.setbacks.at(name).count : 0;
  change.apply(token.job, event);
  // A bundle's setback is one, for all that it has.
  const bool speaks_for_directory =
      !before.run.is_bundled || parse_token(turn.state.store_id, name_of_copy(before.run.directory)) == token;
  if (speaks_for_directory && job.race.setbacks.contains(name) && job.race.setbacks.at(name).count > earlier) {
    const race::Setback& setback = job.race.setbacks.at(name);
    turn.log(name_of_copy(before.run.directory) + " on " + name + ": " + setback.why);
    pause_job(turn, cluster, token.job.number, setback.why);
    cluster.to_tidy.makes_room = cluster.to_tidy.makes_room || setback.for_room;
  }
  copy = job.race.find(token.serial);
  if (copy == nullptr) return;
  if (copy->phase != before.phase || copy->run.claimed_at != before.run.claimed_at)
    cluster.watch.last_activity = turn.now.steady;
  if (before.is_waiting() && (copy->run.claimed_at != 0 || !copy->run.seen.taken_by.empty())) {
    cluster.facts.last_start = turn.now.wall;
    cluster.facts.newest_started = std::max(cluster.facts.newest_started, copy->allocation.placed_at);
  }
  // A rival that has started too can pass that on only if its claim is seen before it loses.
  for (const race::Copy& rival : job.race.copies) {
    Cluster* its = turn.state.cluster_of(rival);
    if (copy->run.claimed_at != before.run.claimed_at && rival.phase == race::Phase::queued &&
        rival.run.claimed_at == 0 && its != nullptr)
      its->watch.to_look_at.insert({token.job, rival.serial});
  }
  if (job.row.started == 0 && copy->run.seen.runs > 0) job.start_was_seen = was_watched(cluster, *copy, turn.now.wall);
  if (copy->run.seen.runs > before.run.seen.runs) {
    cluster.pauses.jobs.erase(token.job.number);
    count_start(turn, *copy);
  }
  if (copy->run.seen.exit && !before.run.seen.exit) {
    count_ended_run(turn, cluster, job, *copy->run.seen.exit);
    count_short_run(turn.state, job, *copy->run.seen.exit);
  }
  if (copy->run.kept && !before.run.kept && job.race.outcome == race::Outcome::unknown) add_note(job, kept_note(*copy));
}

// For each copy in the directory. `sealed` is the order that came before the look, if it was to seal.
void observe_gate(Turn& turn, Cluster& cluster, JobTable::Edit& change, const GateReport& report,
                  const GateOrder* sealed = nullptr) {
  if (!report.gate) return;
  bool is_watched = false;
  for (const Token token : copies_in(turn.state, report.name)) {
    const race::Copy& copy = *turn.state.copy(token);
    if (copy.allocation.entry != cluster.key) continue;
    race::Seen seen{token.serial, *report.gate, turn.now.wall, sealed != nullptr};
    if (copy.run.is_bundled) {
      const auto member = report.members.find(token.job.index);
      seen.gate = member != report.members.end() ? member->second
                                                 : race::GateState{.present = false,
                                                                   .lacks_own_files = report.gate->lacks_own_files,
                                                                   .has_job_files = report.gate->has_job_files};
      seen.after_seal = seen.after_seal && std::ranges::count(sealed->members, token.job.index) > 0;
      // One of them is enough to ask the scheduler about, and most looks change nothing for the others.
      if (is_watched && seen.gate.verdict == race::Verdict::none) seen.gate.taken_by.clear();
      is_watched = is_watched || (copy.is_live() && !seen.gate.taken_by.empty() && !seen.gate.exit);
      race::Race race = turn.state.jobs.active().at(token.job).race;
      race::apply(race, seen);
      if (race == turn.state.jobs.active().at(token.job).race) continue;
    }
    adopt_allocation(turn.state, change, token, seen.gate);
    observe(turn, cluster, change, token, seen);
    pass_on_starts(turn, change, token.job);
  }
}

GateOrder order_for(State& state, const Task& task) {
  const race::Copy& copy = *state.copy(task.token);
  const bool lets_in = task.action == race::Action::grant || task.action == race::Action::entrust;
  invariant(!lets_in || state.jobs.active().at(task.token.job).race.holder == copy.serial, "only the holder is let in");
  invariant(task.action != race::Action::retire || (!copy.is_live() && copy.allocation.cancelled),
            "a copy is cancelled before it is retired");
  GateOrder order{task.action, copy.run.directory, copy.run.ticket, copy.run.collected};
  for (const Token token : served_by(state, task)) {
    if (copy.run.is_bundled) order.members.push_back(token.job.index);
    if (task.action == race::Action::submit) state.unsubmitted.erase(token);
  }
  if (task.action == race::Action::revoke) order.heir = copy.run.heir;
  if (task.action == race::Action::submit) order.offer = offer_for(state, task);
  return order;
}

// A packed copy has been offered, or told to stop.
void note_obedience(Turn& turn, const GateOrder& order) {
  const bool is_offer = order.action == race::Action::submit;
  turn.edit([&](JobTable::Edit& change) {
    for (const Token token : copies_in(turn.state, name_of_copy(order.directory))) {
      if (is_offer) {
        change.apply(token.job, race::Submitted{token.serial, "", true});
      } else if (order.members.empty() || std::ranges::count(order.members, token.job.index) > 0) {
        change.apply(token.job, race::Cancelled{token.serial});
      }
    }
  });
}

std::vector<Task> take_retirements(Turn& turn, Cluster& cluster, std::size_t most) {
  const std::size_t waiting = cluster.queues[race::Action::retire].size();
  if (waiting == 0 || most == 0 || (waiting < kOrdersAtOnce && turn.is_before(cluster.watch.next_retirement)))
    return {};
  cluster.watch.next_retirement = turn.now.steady + kRetireEvery;
  return take(turn, cluster, race::Action::retire, most);
}

// Grants and revocations come before the clearing up, and both before looks.
void start_working_gates(Turn& turn, Cluster& cluster) {
  State& state = turn.state;
  Cluster::Watch& watch = cluster.watch;
  WorkGates work{
      take(turn, cluster, race::Action::grant, kOrdersAtOnce), {}, mark_of(state), std::exchange(watch.outlooks, {})};
  for (const Task& task : take_retirements(turn, cluster, kOrdersAtOnce - work.tasks.size())) {
    state.copy(task.token)->run.kept ? void(cluster.to_tidy.retired.emplace_back(task.token, true))
                                     : work.tasks.push_back(task);
  }
  for (const Task& task : work.tasks) work.orders.push_back(order_for(state, task));
  while (work.tasks.empty() && work.orders.size() < kOrdersAtOnce && !watch.to_look_at.empty()) {
    const race::Copy* copy = state.copy(watch.to_look_at.extract(watch.to_look_at.begin()).value());
    if (copy != nullptr && copy->is_live() && copy->phase != race::Phase::preparing &&
        std::ranges::count(work.orders, copy->run.directory, &GateOrder::directory) == 0)
      work.orders.push_back(look_at(*copy));
  }
  const Milliseconds next = watch.last_look + look_interval(*cluster.config, turn.now.steady - watch.last_activity);
  if (!work.orders.empty() || !work.outlooks.empty() || (cluster.copies > 0 && !turn.is_before(next)))
    turn.ask(cluster, std::move(work));
}

void start_listing(Turn& turn, Cluster& cluster) {
  List list{.with_site_files = cluster.watch.lingers, .began = turn.now.steady};
  for (const auto& [token, copy] : turn.state.copies_on(cluster)) {
    if (copy->is_packed() && copy->allocation.remote_id.empty()) continue;
    if (copy->phase == race::Phase::queued || copy->phase == race::Phase::won)
      list.copies.emplace_back(token, copy->allocation.remote_id);
  }
  if (list.copies.empty() && !list.with_site_files) return;
  std::erase_if(cluster.watch.asking, [&](const auto& one) {
    return !is_wanted(turn.state, {one.first, race::Action::ask});
  });
  ++cluster.watch.listings;
  turn.ask(cluster, std::move(list));
}

void start_asking(Turn& turn, Cluster& cluster) {
  Ask ask{.began = turn.now.steady};
  for (const Task& task : take(turn, cluster, race::Action::ask, kAskedAtOnce)) {
    const race::Copy& copy = *turn.state.copy(task.token);
    ask.questions.push_back(
        {copy.allocation.remote_id, copy.run.directory, turn.state.unsubmitted.contains(task.token)});
    cluster.watch.asking[task.token].next = turn.now.steady + poll_of(cluster);
  }
  if (!ask.questions.empty()) turn.ask(cluster, std::move(ask));
}

// A submission that landed after we had given up on it, or twice. Left alone it would start only to exit.
void cancel_strays(Turn& turn, Cluster& cluster) {
  Cancel cancel;
  for (const auto& [id, name] : cluster.watch.names_by_id) {
    const auto past = turn.state.store.past_copy(name);
    if (past && past->keep_until == 0) cancel.ids.push_back(id);  // one that was kept may be running
  }
  if (!cancel.ids.empty() && cluster.count<Cancel>() == 0) turn.ask(cluster, std::move(cancel));
}

// `others` are waiting jobs that may be ours and are no copy's.
void look_for_strays(Turn& turn, Cluster& cluster, const std::vector<const ListedJob*>& others) {
  const StringMap known = std::exchange(cluster.watch.names_by_id, {});
  Ask ask{Ask::Purpose::strays};
  for (const ListedJob* job : others) {
    if (!job->name.empty() || known.contains(job->id)) {
      cluster.watch.names_by_id[job->id] = job->name.empty() ? known.at(job->id) : job->name;
    } else if (cluster.watch.lingers) {
      ask.questions.push_back({job->id});
    }
  }
  cancel_strays(turn, cluster);
  if (!ask.questions.empty() && cluster.count<Ask>() == 0) turn.ask(cluster, std::move(ask));
}

race::Answered answer_about(Turn& turn, Cluster& cluster, Token token, const Done<Ask>& done, std::size_t index) {
  using enum race::Answered::Reply;
  const Ask::Question& question = done.asked.questions[index];
  const std::optional<ListedJob>& job = done.result->jobs[index];
  race::Answered answer{token.serial, question.remote_id, done.result->answered ? unknown_id : none};
  if (job) {
    answer.reply = may_be_named(turn.state, *turn.state.copy(token), job->name) ? word : reused_id;
    answer.word = word_of(*job);
  }
  if (question.never_submitted && turn.state.unsubmitted.contains(token)) answer.reply = never_submitted;
  answer.took = (turn.now.steady - done.asked.began) / 1000;
  answer.poll = cluster.has_queue ? cluster.config->poll : 0;

  Cluster::Watch::Asking& asking = cluster.watch.asking[token];
  if (asking.count++ == 0) asking.answered = turn.now.steady;
  answer.waited = (turn.now.steady - asking.answered) / 1000;
  asking.answered += answer.waited * 1000;
  const bool is_urgent = race::is_ending(*turn.state.copy(token)) || answer.word.state == SiteState::ended;
  const Milliseconds soon = kFirstAskAgain << std::min(asking.count - 1, 20);
  asking.next = turn.now.steady + (is_urgent ? std::min(soon, poll_of(cluster)) : poll_of(cluster));
  return answer;
}

void set_lingering(Turn& turn, Cluster& cluster, bool lingers) {
  if (cluster.watch.lingers != lingers) turn.state.store.set_setting("lingers " + cluster.key, lingers ? "yes" : "");
  cluster.watch.lingers = lingers;
}

}  // namespace

void linger(Turn& turn, Cluster& cluster, Milliseconds at_least) {
  if (!cluster.has_queue) return;
  cluster.watch.lingers_until =
      std::max(cluster.watch.lingers_until, turn.now.steady + std::max(at_least, poll_of(cluster)));
  set_lingering(turn, cluster, true);
}

void watch(Turn& turn, Cluster& cluster) {
  Cluster::Watch& watch = cluster.watch;
  if (cluster.copies > 0 && !turn.is_before(watch.next_look_at_all)) {
    watch.next_look_at_all = turn.now.steady + std::clamp<Milliseconds>(poll_of(cluster), 2000, 60'000);
    for (const auto& [token, copy] : turn.state.copies_on(cluster)) watch.to_look_at.insert(token);
  }
  if (cluster.count<WorkGates>() == 0 && !turn.is_before(watch.retry_at)) start_working_gates(turn, cluster);
  if ((cluster.copies > 0 || watch.lingers) && cluster.count<List>() == 0 && !turn.is_before(watch.next_listing))
    start_listing(turn, cluster);
  if (cluster.count<Ask>() == 0) start_asking(turn, cluster);
}

void on(Turn& turn, Cluster& cluster, const Done<WorkGates>& done) {
  const std::vector<Task>& tasks = done.asked.tasks;
  cluster.watch.last_look = turn.now.steady;
  if (!done.result) {
    cluster.watch.next_look_at_all = 0;
    cluster.watch.retry_at = turn.now.steady + 200;
    for (const Task& task : tasks) end_task(turn, task, done.failure.words);
    return;
  }
  const std::vector<GateReport>& reports = *done.result;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const GateOrder* order = i < tasks.size() ? &done.asked.orders[i] : nullptr;
    const bool is_seal =
        order != nullptr && order->action == race::Action::seal && name_of_copy(order->directory) == reports[i].name;
    turn.edit(
        [&](JobTable::Edit& change) { observe_gate(turn, cluster, change, reports[i], is_seal ? order : nullptr); });
  }
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const GateReport report = i < reports.size() ? reports[i] : GateReport{};
    if (report.retired && tasks[i].action == race::Action::retire) {
      cluster.to_tidy.retired.emplace_back(tasks[i].token, report.kept);
      continue;
    }
    if (report.obeyed) note_obedience(turn, done.asked.orders[i]);
    // One that is still wanted has not worked, as on a file system that is read-only.
    const std::string cause = "its gate cannot be changed" + (report.complaint.empty() ? "" : ": " + report.complaint);
    end_task(turn, tasks[i], is_wanted(turn.state, tasks[i]) ? cause : "");
  }
}

void on(Turn& turn, Cluster& cluster, const Done<List>& done) {
  cluster.watch.next_listing = turn.now.steady + poll_of(cluster);
  if (!done.result) return;
  std::multimap<std::string, const ListedJob*> by_number;
  for (const ListedJob& job : done.result->jobs) by_number.emplace(sequence_of(job.id), &job);
  std::set<const ListedJob*> matched;
  std::map<Token, Seconds> starts_in;
  turn.edit([&](JobTable::Edit& change) {
    for (const auto& [token, id] : done.asked.copies) {
      const race::Copy* copy = turn.state.copy(token);
      if (copy == nullptr) continue;
      race::Listed event{token.serial, id};
      for (auto [match, end] = by_number.equal_range(sequence_of(id)); match != end; ++match) {
        const ListedJob& job = *match->second;
        if (!same_remote_job(job.id, id) || !may_be_named(turn.state, *copy, job.name)) continue;
        event.word = word_of(job);
        matched.insert(&job);
        if (job.state == SiteState::waiting && job.starts_in >= 0) starts_in[token] = job.starts_in;
      }
      change.apply(token.job, event);
    }
  });
  take_estimates(turn, cluster, starts_in);
  std::vector<const ListedJob*> others;
  for (const ListedJob& job : done.result->jobs) {
    if (job.may_be_ours && job.state <= SiteState::held && !matched.contains(&job)) others.push_back(&job);
  }
  look_for_strays(turn, cluster, others);
  if (!done.asked.with_site_files) return;
  bring_late_site_output(turn, cluster, *done.result);
  if (cluster.watch.lingers_until < done.asked.began) set_lingering(turn, cluster, false);
}

void on(Turn& turn, Cluster& cluster, const Done<Ask>& done) {
  const std::vector<Ask::Question>& questions = done.asked.questions;
  if (done.asked.purpose == Ask::Purpose::handover) return hand_over(turn, cluster, done);
  if (done.asked.purpose == Ask::Purpose::strays) {
    for (std::size_t i = 0; done.result && i < questions.size(); ++i) {
      if (const auto& job = done.result->jobs[i]) cluster.watch.names_by_id[questions[i].remote_id] = job->name;
    }
    return cancel_strays(turn, cluster);
  }
  for (std::size_t i = 0; i < questions.size(); ++i) {
    const std::string name = name_of_copy(questions[i].directory);
    const Task task = task_under_way(turn.state, name, race::Action::ask);
    end_task(turn, task);
    const GateReport* report = done.result && i < done.result->reports.size() ? &done.result->reports[i] : nullptr;
    const race::Copy* copy = turn.state.copy(task.token);
    if (report == nullptr || !report->gate || report->name != name || copy == nullptr ||
        copy->allocation.entry != cluster.key)
      continue;
    race::Answered answer = answer_about(turn, cluster, task.token, done, i);
    answer.pulse = report->pulse;
    turn.edit([&](JobTable::Edit& change) {
      observe_gate(turn, cluster, change, *report);
      for (const Token token : copies_in(turn.state, name)) {
        answer.serial = token.serial;
        observe(turn, cluster, change, token, answer);
      }
    });
  }
}

}  // namespace cjs::engine
