#include "core/queries.hpp"

#include <algorithm>
#include <utility>

#include "core/watcher.hpp"

namespace cjs {
namespace {

constexpr std::chrono::seconds kQueryLimit{60};

using WatchedCopies = std::map<Token, race::Copy>;

// Ids may be cut or padded after their sequence number.
std::string sequence_of(const std::string& id) { return id.substr(0, id.find_first_of(".;")); }

void record_listing(Core& core, const WatchedCopies& before, const std::vector<ListedJob>& listed) {
  std::multimap<std::string, const ListedJob*> by_key;
  for (const ListedJob& job : listed) {
    if (!job.id.empty()) by_key.emplace(sequence_of(job.id), &job);
    if (job.name.starts_with("cjs-")) by_key.emplace(job.name, &job);
  }
  core.edit([&](JobTable::Edit& change) {
    for (const auto& [token, copy] : before) {
      using enum race::Listed::As;
      auto as = absent;
      for (const std::string& key : {sequence_of(copy.remote_id), token_text(core.store_id, token)}) {
        for (auto [match, end] = by_key.equal_range(key); match != end; ++match) {
          const ListedJob& job = *match->second;
          if (job.name.starts_with("cjs-") ? job.name == key : same_remote_job(job.id, copy.remote_id))
            as = job.state <= SiteState::held && as != active ? waiting : active;
        }
      }
      if (core.copy(token) != nullptr) change.apply(token.job, race::Listed{copy, as});
    }
  });
}

// A submission that landed after we had given up on it, or twice. Left alone it would start only to exit.
std::vector<std::string> strays_in(const Core& core, const std::vector<ListedJob>& listed) {
  std::vector<std::string> ids;
  for (const ListedJob& job : listed) {
    const auto token = parse_token(core.store_id, job.name);
    if (job.state <= SiteState::held && token && token->job.number <= core.last_number && core.copy(*token) == nullptr)
      ids.push_back(job.id);
  }
  return ids;
}

}  // namespace

void start_listing(Core& core, Station& station) {
  if (station.listing) return;
  WatchedCopies before;
  for (const auto& [id, job] : core.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      const bool is_in_scheduler = copy.phase == race::Phase::queued || copy.phase == race::Phase::won;
      if (is_in_scheduler && copy.cluster == station.config->name) before.emplace(Token{id, copy.serial}, copy);
    }
  }
  if (before.empty()) return;
  station.listing = true;
  ++station.listings;
  station.queries.post([&core, &station, reach = station.reach, before = std::move(before)] {
    attempt(reach->site.config->name + ": status query", [&] {
      const Reply reply = reach->site.link->run(reach->adapter->list_command(), kQueryLimit);
      const auto listed = reach->adapter->parse_list(reply);
      if (!listed) throw Error(complaint(reply));
      Lock lock(core.mutex);
      record_listing(core, before, *listed);
      const auto strays = strays_in(core, *listed);
      lock.unlock();
      if (!strays.empty()) reach->site.link->run(reach->adapter->cancel_command(strays), kQueryLimit);
    });
    const Lock lock(core.mutex);
    station.listing = false;
    station.next_listing = steady_milliseconds() + station.config->poll * 1000;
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
