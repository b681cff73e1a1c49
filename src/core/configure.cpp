#include "core/configure.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "core/watcher.hpp"

namespace cjs {
namespace {

std::string stamp_of(const std::string& choice) {
  std::string stamp;
  for (const std::string& path : config_files(choice)) {
    struct stat file {};
    stat(path.c_str(), &file);
    stamp +=
        fmt::format("{} {} {} {}.{}\n", path, file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  }
  return stamp;
}

// An editor or `cp` leaves a file missing, empty or cut short for a moment. Returns the stamp once that has passed.
std::string await_saving(const std::string& choice, const std::string& last_stamp) {
  constexpr Milliseconds kEmptyForMs = 2000;
  constexpr Milliseconds kStillForMs = 50;
  const Milliseconds began = steady_milliseconds();
  while (true) {
    std::string stamp = stamp_of(choice);
    bool is_blank = false;
    bool is_written_in_place = false;
    for (const std::string& path : config_files(choice)) {
      struct stat file {};
      const bool exists = stat(path.c_str(), &file) == 0;
      const bool was_there = contains(last_stamp, path + " ") && !contains(last_stamp, path + " 0 ");
      const bool is_fresh = file.st_ctime >= now() - kEmptyForMs / 1000;
      is_blank = is_blank || (exists ? file.st_size == 0 && is_fresh : was_there);
      is_written_in_place =
          is_written_in_place || (is_fresh && contains(last_stamp, fmt::format("{} {} ", path, file.st_ino)));
    }
    if ((!is_blank && !is_written_in_place) || steady_milliseconds() > began + kEmptyForMs) return stamp;
    std::this_thread::sleep_for(std::chrono::milliseconds(kStillForMs));
    if (!is_blank && stamp == stamp_of(choice)) return stamp;
  }
}

std::shared_ptr<Link> link_for(Core& core, const Login& login) {
  for (const auto& [key, station] : core.stations) {
    if (station.link && !station.is_closed && station.config->login == login) return station.link;
  }
  auto link = make_link(login);
  if (!core.ssh_agent.empty()) link->use_ssh_agent(core.ssh_agent);
  return link;
}

// Closing may take a moment.
void close_if_unused(Core& core, Station& station, const std::shared_ptr<Link>& link) {
  const auto uses_it = [&](const auto& other) { return other.second.link == link && !other.second.is_closed; };
  if (link && std::ranges::none_of(core.stations, uses_it)) station.chores.post([link] { link->close(); });
}

Station& set_up_station(Core& core, const ClusterConfig& cluster) {
  const auto link = link_for(core, cluster.login);
  const auto [entry, is_new] = core.stations.try_emplace(entry_key(cluster));
  Station& station = entry->second;
  if (station.link && !station.is_closed && *station.config == cluster) return station;
  station.key = entry->first;
  station.digest = entry_digest(cluster);
  station.config = std::make_shared<const ClusterConfig>(cluster);
  station.is_closed = false;
  if (is_new) station.is_watched = !core.jobs.store().setting("watched " + station.key).empty();
  close_if_unused(core, station, std::exchange(station.link, link));
  station.reach.reset();
  station.trouble.clear();
  station.has.clear();
  station.request_pauses.clear();
  station.job_pauses.clear();
  station.survey.reset();
  station.survey_tried = station.surveyed = 0;
  if (const std::string stored = core.jobs.store().setting("survey " + cluster.name); is_new && !stored.empty()) {
    station.surveyed = parse_integer(core.jobs.store().setting("surveyed " + cluster.name)).value_or(0);
    if (core.config_read_at == 0 && station.surveyed >= core.config_since) station.survey = decode<Survey>(stored);
  }
  return station;
}

// One that has left the configuration takes no new jobs, but its copies are still seen to.
void set_up_stations(Core& core) {
  for (auto& [key, station] : core.stations) station.is_former = true;
  for (const ClusterConfig& cluster : core.config->clusters) set_up_station(core, cluster).is_former = false;
  for (const auto& [id, job] : core.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      if (core.station_of(copy) != nullptr) continue;
      const std::string stored = core.jobs.store().setting("entry " + copy.entry);
      if (!stored.empty()) set_up_station(core, decode<ClusterConfig>(stored)).is_former = true;
    }
  }
  for (auto& [key, station] : core.stations) {
    if (station.is_watched) want(core, station);
    station.wake.notify_one();
  }
}

// Jobs from before format 2 name no configuration, and their copies no entry. They get the first that are read.
void bind_older_jobs(Core& core) {
  JobStore& store = core.jobs.store();
  core.edit([&](JobTable::Edit& change) {
    if (store.setting("configuration ").empty()) store.set_setting("configuration ", encode(*core.accepting));
    for (const auto& [id, job] : core.jobs.active()) {
      for (std::size_t i = 0; i < job.race.copies.size(); ++i) {
        const auto entry = core.accepting->entries.find(job.race.copies[i].cluster);
        if (job.race.copies[i].entry.empty() && entry != core.accepting->entries.end())
          change.job(id).race.copies[i].entry = entry->second.key;
      }
    }
  });
}

void remember_config(Core& core) {
  JobStore& store = core.jobs.store();
  // A command that names other files does not shorten the history of the jobs that are there.
  const std::string last_choice = store.setting("config_choice");
  const Seconds last_history = parse_integer(store.setting("history")).value_or(0);
  if (last_choice != core.config_choice) store.set_setting("other history", std::to_string(last_history));
  core.history = std::max(core.config->history, parse_integer(store.setting("other history")).value_or(0));
  bind_older_jobs(core);
  store.transaction([&] {
    store.set_setting("configuration " + core.accepting->digest, encode(*core.accepting));
    store.set_setting("history", std::to_string(core.config->history));
    if (store.setting("config_stamp") == core.config_stamp) {
      core.config_since = parse_integer(store.setting("config_since")).value_or(0);
      return;
    }
    core.config_since = now();
    core.config_read_at = steady_milliseconds();
    store.set_setting("config_choice", core.config_choice);
    store.set_setting("config_stamp", core.config_stamp);
    store.set_setting("config_since", std::to_string(core.config_since));
    store.set_setting("server", core.config->server);
  });
}

// The new entry is the same place if it shows the copies' directories, and its scheduler has no other jobs by their
// ids.
bool is_same_place(const Reach& reach, const std::vector<race::Copy>& copies) {
  std::string any_directory = "false";
  std::map<std::string, std::string> names;
  for (const race::Copy& copy : copies) {
    any_directory += " || [ -d " + sh_quote(copy.directory) + " ]";
    if (!copy.remote_id.empty()) names[copy.remote_id] = name_of_copy(copy);
  }
  if (reach.site.link->quick(any_directory).status != 0) return false;
  std::vector<std::string> ids;
  for (const auto& [id, name] : names) ids.push_back(id);
  const auto known = ids.empty()
                         ? std::vector<ListedJob>{}
                         : reach.adapter->parse_ask(
                               reach.site.link->run(reach.adapter->ask_command(ids), std::chrono::seconds(60)), ids);
  return known && std::ranges::all_of(
                      *known, [&](const ListedJob& job) { return job.name.empty() || job.name == names[job.id]; });
}

// For a cluster whose address has changed for good.
void start_handing_over(Core& core, Station& former, Station& successor) {
  std::vector<race::Copy> copies;
  for (const auto& [id, job] : core.jobs.active()) {
    std::ranges::copy_if(job.race.copies, std::back_inserter(copies),
                         [&](const race::Copy& copy) { return copy.entry == former.key; });
  }
  former.handing_over = true;
  successor.queries.post([&core, &former, &successor, reach = successor.reach, copies] {
    bool is_same = false;
    attempt(reach->site.config->name, [&] { is_same = is_same_place(*reach, copies); });
    const Lock lock(core.mutex);
    former.handing_over = false;
    former.next_listing = steady_milliseconds() + former.config->poll * 1000;
    if (!is_same) return;
    core.edit([&](JobTable::Edit& change) {
      for (const auto& [id, job] : core.jobs.active()) {
        for (std::size_t i = 0; i < job.race.copies.size(); ++i) {
          if (job.race.copies[i].entry == former.key) change.job(id).race.copies[i].entry = successor.key;
        }
      }
    });
  });
}

}  // namespace

void configure(Core& core, const std::string& choice) {
  if (core.config && stamp_of(choice) == core.config_stamp) return;
  core.config_stamp = await_saving(choice, core.config ? core.config_stamp : core.jobs.store().setting("config_stamp"));
  core.config_error =
      attempt("configuration", [&] { core.config = std::make_shared<const Config>(load_config(choice)); });
  core.config_choice = choice;
  if (core.config_error.empty()) {
    core.accepting = std::make_shared<const AcceptedUnder>(accepted_under(*core.config, choice));
    // It is read again until it has been remembered.
    if (!attempt("remembering the configuration", [&] { remember_config(core); }).empty()) core.config_stamp.clear();
  } else if (!core.config) {
    // Enough to list the jobs, and to see to those that have copies.
    const std::string server = core.jobs.store().setting("server");
    core.config = std::make_shared<const Config>(Config{.server = server.empty() ? short_host_name() : server});
    core.accepting = std::make_shared<const AcceptedUnder>(accepted_under(*core.config, choice));
    core.history = std::max(core.config->history, parse_integer(core.jobs.store().setting("history")).value_or(0));
  }
  set_up_stations(core);
  core.jobs.server = core.config->server;
  core.unanswered_routes.clear();
  core.facts_changed();
}

void see_to_former_stations(Core& core) {
  for (auto& [key, station] : core.stations) {
    if (!station.is_former || station.is_closed) continue;
    if (!station.has_work()) {
      station.is_closed = true;
      close_if_unused(core, station, station.link);
      continue;
    }
    const ClusterConfig* now_named = core.config->find(station.config->name);
    if (station.copies == 0 || station.trouble.empty() || now_named == nullptr ||
        now_named->kind != station.config->kind)
      continue;
    Station& successor = core.station(now_named->name);
    want(core, successor);
    if (successor.is_up() && !station.handing_over && steady_milliseconds() >= station.next_listing)
      start_handing_over(core, station, successor);
  }
}

}  // namespace cjs
