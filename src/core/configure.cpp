#include "core/configure.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/text.hpp"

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

std::shared_ptr<Link> link_for(Core& core, const Login& login) {
  for (const auto& [name, station] : core.stations) {
    if (station.link && station.config->login == login) return station.link;
  }
  auto link = make_link(login);
  if (!core.ssh_agent.empty()) link->use_ssh_agent(core.ssh_agent);
  return link;
}

void set_up_station(Core& core, const ClusterConfig& cluster) {
  const auto link = link_for(core, cluster.login);
  const auto [entry, is_new] = core.stations.try_emplace(cluster.name);
  Station& station = entry->second;
  if (station.link && *station.config == cluster) return;
  station.config = std::make_shared<const ClusterConfig>(cluster);
  station.link = link;
  station.reach.reset();
  station.trouble.clear();
  station.has.clear();
  station.survey.reset();
  station.survey_tried = station.surveyed = 0;
  if (const std::string stored = core.jobs.store().setting("survey " + cluster.name); is_new && !stored.empty()) {
    station.surveyed = parse_integer(core.jobs.store().setting("surveyed " + cluster.name)).value_or(0);
    if (station.surveyed >= core.config_since) station.survey = decode<Survey>(stored);
  }
}

void set_up_stations(Core& core) {
  std::set<std::shared_ptr<Link>> unused;
  for (const auto& [name, station] : core.stations) unused.insert(station.link);
  for (const ClusterConfig& cluster : core.config->clusters) set_up_station(core, cluster);
  for (auto& [name, station] : core.stations) {
    // One that has left the configuration takes no new jobs, but its copies are still seen to.
    unused.erase(station.link);
    station.wake.notify_one();
  }
  // Closing may take a moment.
  if (!unused.empty()) {
    core.stations.begin()->second.chores.post([unused] {
      for (const auto& link : unused) link->close();
    });
  }
}

void remember_config(Core& core) {
  JobStore& store = core.jobs.store();
  if (store.setting("config_stamp") == core.config_stamp) {
    core.config_since = parse_integer(store.setting("config_since")).value_or(0);
    return;
  }
  core.config_since = now();
  attempt("remembering the configuration", [&] {
    store.transaction([&] {
      store.set_setting("config_choice", core.config_choice);
      store.set_setting("config_stamp", core.config_stamp);
      store.set_setting("config_since", std::to_string(core.config_since));
      store.set_setting("server", core.config->server);
    });
  });
}

}  // namespace

void configure(Core& core, const std::string& choice) {
  const std::string stamp = stamp_of(choice);
  if (core.config && stamp == core.config_stamp) return;
  core.config_choice = choice;
  core.config_stamp = stamp;
  core.config_error =
      attempt("configuration", [&] { core.config = std::make_shared<const Config>(load_config(choice)); });
  if (core.config_error.empty()) {
    remember_config(core);
    set_up_stations(core);
  } else if (!core.config) {
    // Enough to list the jobs.
    const std::string server = core.jobs.store().setting("server");
    core.config = std::make_shared<const Config>(
        Config{.server = server.empty() ? short_host_name() : server, .history = INT32_MAX});
  }
  core.jobs.server = core.config->server;
  core.accepted_routes.clear();
  core.facts_changed();
}

}  // namespace cjs
