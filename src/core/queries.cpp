#include "core/queries.hpp"

#include <algorithm>
#include <utility>

#include "core/forwarding.hpp"
#include "core/site_output.hpp"
#include "core/watcher.hpp"
#include "race/evidence.hpp"

namespace cjs {
namespace {

constexpr std::chrono::seconds kQueryLimit{60};

constexpr std::size_t kAskedAtOnce = 200;
constexpr Milliseconds kFirstAskAgainMs = 500;

using WatchedCopies = std::map<Token, race::Copy>;

// Ids may be cut or padded after their sequence number.
std::string sequence_of(const std::string& id) { return id.substr(0, id.find_first_of(".*;@")); }

race::SiteWord word_of(const ListedJob& job) {
  return {job.state, job.words, job.cause, job.exit_status, job.peak_memory_bytes};
}

// Returns the waiting jobs that may be ours and are no copy's.
std::vector<ListedJob> record_listing(Core& core, const WatchedCopies& before, const std::vector<ListedJob>& listed) {
  std::multimap<std::string, const ListedJob*> by_number;
  for (const ListedJob& job : listed) by_number.emplace(sequence_of(job.id), &job);
  std::set<const ListedJob*> matched;
  core.edit([&](JobTable::Edit& change) {
    for (const auto& [token, copy] : before) {
      race::Listed event{token.serial, copy.remote_id};
      for (auto [match, end] = by_number.equal_range(sequence_of(copy.remote_id)); match != end; ++match) {
        const ListedJob& job = *match->second;
        if (!same_remote_job(job.id, copy.remote_id) || (!job.name.empty() && job.name != name_of_copy(copy))) continue;
        event.word = word_of(job);
        matched.insert(&job);
      }
      if (core.copy(token) != nullptr) change.apply(token.job, event);
    }
  });
  std::vector<ListedJob> others;
  for (const ListedJob& job : listed) {
    if (job.may_be_ours && job.state <= SiteState::held && !matched.contains(&job)) others.push_back(job);
  }
  return others;
}

std::optional<std::vector<ListedJob>> ask_about(const Reach& reach, const std::vector<std::string>& ids) {
  if (ids.empty()) return std::vector<ListedJob>{};
  return reach.adapter->parse_ask(reach.site.link->run(reach.adapter->ask_command(ids), kQueryLimit), ids);
}

// A submission that landed after we had given up on it, or twice. Left alone it would start only to exit.
void cancel_strays(Core& core, Station& station, const Reach& reach, const std::vector<ListedJob>& others) {
  std::map<std::string, std::string> names;
  std::vector<std::string> nameless;
  Lock lock(core.mutex);
  const bool is_any_due = station.is_watched;
  for (const ListedJob& job : others) {
    const auto known = station.names_by_id.find(job.id);
    if (job.name.empty() && known == station.names_by_id.end()) {
      if (is_any_due) nameless.push_back(job.id);
    } else {
      names[job.id] = job.name.empty() ? known->second : job.name;
    }
  }
  lock.unlock();
  for (const ListedJob& job : ask_about(reach, nameless).value_or(std::vector<ListedJob>{})) names[job.id] = job.name;
  std::vector<std::string> strays;
  lock.lock();
  station.names_by_id = names;
  for (const auto& [id, name] : names) {
    if (core.jobs.store().past_copy(name)) strays.push_back(id);
  }
  lock.unlock();
  if (!strays.empty()) reach.site.link->run(reach.adapter->cancel_command(strays), kQueryLimit);
}

race::Answered answer_for(const race::Copy& copy, const std::string& id,
                          const std::optional<std::vector<ListedJob>>& known) {
  using enum race::Answered::Reply;
  race::Answered answer{copy.serial, copy.remote_id, known ? unknown_id : none};
  if (!known) return answer;
  const auto job = std::ranges::find(*known, id, &ListedJob::id);
  if (job == known->end()) return answer;
  answer.reply = job->name.empty() || job->name == name_of_copy(copy) ? word : reused_id;
  answer.word = word_of(*job);
  return answer;
}

// Sets the answer's `waited`, and when to ask again.
void pace(Station& station, Token token, const race::Copy& copy, race::Answered& answer) {
  Asking& asking = station.asking[token];
  const Milliseconds time = steady_milliseconds();
  const Milliseconds poll = station.config->poll * 1000;
  if (asking.count++ == 0) asking.answered = time;
  answer.waited = (time - asking.answered) / 1000;
  asking.answered += answer.waited * 1000;
  const bool is_urgent = race::is_ending(copy) || answer.word.state == SiteState::ended;
  asking.next = time + (is_urgent ? std::min(poll, kFirstAskAgainMs << std::min(asking.count - 1, 20)) : poll);
}

// The gates are read after the scheduler has answered, so that they show all that it can have meant.
void ask_and_look(Core& core, Station& station, const Reach& reach, const WatchedCopies& copies,
                  const std::set<Token>& unsubmitted) {
  std::map<Token, std::string> ids_by_token;
  std::vector<std::string> ids;
  std::vector<GateOrder> looks;
  for (const auto& [token, copy] : copies) {
    const bool needs_id = copy.remote_id.empty() && !unsubmitted.contains(token);
    const std::vector<std::string> found = needs_id ? find_by_name(reach, copy) : std::vector{copy.remote_id};
    if (!found.empty() && !found[0].empty()) ids.push_back(ids_by_token[token] = found[0]);
    looks.push_back({{}, copy.directory});
  }
  std::optional<std::vector<ListedJob>> known;
  attempt(reach.site.config->name + ": asking about jobs", [&] { known = ask_about(reach, ids); });
  const auto reports = parse_gate_reply(reach.site.link->run(gate_orders(looks), kQueryLimit).output);

  const Lock lock(core.mutex);
  core.edit([&](JobTable::Edit& change) {
    for (const GateReport& report : reports) {
      if (!report.sight || core.copy_named(report.name) == nullptr) continue;
      const Token token = *parse_token(core.store_id, report.name);
      const race::Copy& copy = copies.at(token);
      race::Answered answer = answer_for(copy, ids_by_token[token], known);
      if (unsubmitted.contains(token) && core.unsubmitted.contains(token))
        answer.reply = race::Answered::Reply::never_submitted;
      answer.pulse = report.pulse;
      answer.poll = station.config->kind == ClusterKind::host ? 0 : station.config->poll;
      pace(station, token, copy, answer);
      observe(core, station, change, token, race::Seen{token.serial, *report.sight, now()});
      observe(core, station, change, token, answer);
    }
  });
}

}  // namespace

void start_listing(Core& core, Station& station) {
  if (station.listing) return;
  WatchedCopies before;
  for (const auto& [id, job] : core.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      const bool is_in_scheduler = copy.phase == race::Phase::queued || copy.phase == race::Phase::won;
      if (is_in_scheduler && copy.entry == station.key) before.emplace(Token{id, copy.serial}, copy);
    }
  }
  std::erase_if(station.asking, [&](const auto& asking) { return !core.is_wanted({asking.first, race::Action::ask}); });
  const bool is_watching = station.is_watched;
  if (before.empty() && !is_watching) return;
  station.listing = true;
  ++station.listings;
  station.queries.post([&core, &station, reach = station.reach, before = std::move(before), is_watching] {
    attempt(reach->site.config->name + ": status query", [&] {
      const Milliseconds began = steady_milliseconds();
      const Reply reply = reach->site.link->run(reach->adapter->list_command(), kQueryLimit);
      const auto listed = reach->adapter->parse_list(reply);
      if (!listed) throw Error(complaint(reply));
      Lock lock(core.mutex);
      const std::vector<ListedJob> others = record_listing(core, before, *listed);
      lock.unlock();
      cancel_strays(core, station, *reach, others);
      if (!is_watching) return;
      bring_late_site_output(core, station, *reach, *listed);
      lock.lock();
      if (station.watched_until < began) core.set_watched(station, false);
    });
    const Lock lock(core.mutex);
    station.listing = false;
    station.next_listing = steady_milliseconds() + station.config->poll * 1000;
  });
}

void start_asking(Core& core, Station& station, const Task& task) {
  station.ask_tasks.push_back(task);
  if (station.ask_tasks.size() % kAskedAtOnce != 1) return;
  station.asks.post([&core, &station, reach = station.reach] {
    Lock lock(core.mutex);
    const auto end =
        station.ask_tasks.begin() + static_cast<std::ptrdiff_t>(std::min(station.ask_tasks.size(), kAskedAtOnce));
    const std::vector<Task> tasks(station.ask_tasks.begin(), end);
    station.ask_tasks.erase(station.ask_tasks.begin(), end);
    WatchedCopies copies;
    std::set<Token> unsubmitted;
    for (const Task& one : tasks) {
      if (!core.is_wanted(one)) continue;
      copies.emplace(one.token, *core.copy(one.token));
      if (core.unsubmitted.contains(one.token)) unsubmitted.insert(one.token);
      station.asking[one.token].next = steady_milliseconds() + station.config->poll * 1000;
    }
    lock.unlock();
    if (!copies.empty())
      attempt(reach->site.config->name, [&] { ask_and_look(core, station, *reach, copies, unsubmitted); });
    lock.lock();
    for (const Task& one : tasks) core.end_task(one, "");
  });
}

void start_survey(Core& core, Station& station) {
  if (std::exchange(station.surveying, true)) return;
  station.queries.post([&core, &station, reach = station.reach] {
    const std::string& name = reach->site.config->name;
    std::optional<Survey> survey;
    attempt(name + ": survey", [&] {
      const Reply reply = reach->site.link->run(reach->adapter->survey_command(), kQueryLimit);
      survey = reach->adapter->parse_survey(reply);
      if (!survey) throw Error(complaint(reply));
    });
    const Lock lock(core.mutex);
    station.surveying = false;
    core.facts_changed();
    if (reach != station.reach || !station.is_up()) return;
    station.survey_tried = steady_milliseconds();
    if (!survey) {
      if (!station.survey) station.survey.emplace();  // it will have to judge each job itself
      return;
    }
    station.survey = survey;
    station.surveyed = now();
    JobStore& store = core.jobs.store();
    store.transaction([&] {
      store.set_setting("survey " + name, encode(*survey));
      store.set_setting("surveyed " + name, std::to_string(station.surveyed));
    });
  });
}

void start_probe(Core& core, Station& station, const std::vector<Need>& needs) {
  if (std::exchange(station.probing, true)) return;
  station.probes.post([&core, &station, reach = station.reach, needs] {
    std::map<Need, bool> found;
    attempt(reach->site.config->name + ": probe", [&] {
      found = parse_probe(reach->site.link->run(probe_command(*reach->site.config, needs), kQueryLimit), needs);
    });
    const Lock lock(core.mutex);
    station.probing = false;
    core.facts_changed();
    if (reach != station.reach || !station.is_up()) return;
    for (const Need& need : needs) station.has[need] = found.contains(need) && found[need];
  });
}

}  // namespace cjs
