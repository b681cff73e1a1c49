#include "core/core.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "stage/checksum.hpp"

namespace cjs {

bool Station::is_up() const {
  if (!reach) return false;
  const LinkStatus status = link->status();
  return status.state == LinkStatus::State::up && status.logins == reach->login;
}

bool Station::has_work() const { return copies > 0 || !gate_tasks.empty() || is_watched; }

const race::Pause* Station::pause_for(std::int64_t number, const std::string& route_key) const {
  const Milliseconds time = steady_milliseconds();
  if (pause.until > time) return &pause;
  // One copy that is put off is enough to find out when it takes such requests again.
  if (const auto request = request_pauses.find(route_key);
      request != request_pauses.end() && (request->second.until > time || put_off.contains(route_key))) {
    return &request->second;
  }
  const auto job = job_pauses.find(number);
  return job != job_pauses.end() && job->second.until > time ? &job->second : nullptr;
}

void Station::pause_job(std::int64_t number, const std::string& reason) {
  constexpr Seconds kLongestPolls = 15;
  job_pauses[number].renew(steady_milliseconds(), kLongestPolls * config->poll * 1000, reason);
}

Core::Core(const std::string& state_directory, EndpointFinder find_endpoint)
    : directory(state_directory),
      stager(state_directory, std::move(find_endpoint)),
      jobs(state_directory + "/jobs.db"),
      started(now()) {
  JobStore& store = jobs.store();
  if (store.setting("id").empty()) store.set_setting("id", random_hex(8));
  store_id = store.setting("id");
  last_number = parse_integer(store.setting("last_number")).value_or(0);
}

std::string request_name(const Station& station, const std::string& route_key) {
  return digest_of(station.digest + route_key);
}

std::string no_such_cluster(const Config& config, const std::string& name) {
  std::vector<std::string> names;
  for (const ClusterConfig& cluster : config.clusters) {
    names.push_back(cluster.name);
    if (!cluster.pool.empty() && cluster.pool != name) names.push_back(cluster.pool);
  }
  return "no cluster is named " + one_line(name) + (names.empty() ? "" : "; the nearest is " + nearest(name, names));
}

Station& Core::station(const std::string& cluster) {
  const auto found = accepting->entries.find(cluster);
  if (found != accepting->entries.end()) return stations.at(found->second.key);
  throw Error(config_error.empty() ? no_such_cluster(*config, cluster) : config_error);
}

Station* Core::station_of(const race::Copy& copy) {
  const auto found = stations.find(copy.entry);
  return found == stations.end() ? nullptr : &found->second;
}

const race::Copy* Core::copy_named(const std::string& name) const {
  const auto token = parse_token(store_id, name);
  const race::Copy* found = token ? copy(*token) : nullptr;
  return found != nullptr && name_of_copy(*found) == name ? found : nullptr;
}

const AcceptedUnder& Core::accepted_under(const Job& job) {
  auto found = configurations.find(job.configuration);
  if (found == configurations.end()) {
    const std::string stored = jobs.store().setting("configuration " + job.configuration);
    if (stored.empty()) return *accepting;
    found =
        configurations.emplace(job.configuration, std::make_shared<const AcceptedUnder>(decode<AcceptedUnder>(stored)))
            .first;
  }
  return *found->second;
}

void Core::keep_watching(Station& station, Milliseconds at_least) {
  if (station.config->kind == ClusterKind::host) return;
  const Milliseconds length = std::max(at_least, station.config->poll * 1000);
  station.watched_until = std::max(station.watched_until, steady_milliseconds() + length);
  set_watched(station, true);
}

void Core::set_watched(Station& station, bool watched) {
  if (station.is_watched == watched) return;
  station.is_watched = watched;
  attempt("noting a watch", [&] { jobs.store().set_setting("watched " + station.key, watched ? "yes" : ""); });
}

bool Core::has_taken(const Station& station, const std::string& route_key) {
  return jobs.store().has_taken_request(request_name(station, route_key));
}

bool Core::config_has_stood() const {
  constexpr Milliseconds kStandsAfter = 10'000;
  return config_error.empty() && (config_read_at == 0 || steady_milliseconds() > config_read_at + kStandsAfter);
}

void Core::edit(const std::function<void(JobTable::Edit&)>& change) {
  const std::vector<JobId> ids = jobs.edit(now(), change);
  if (ids.empty()) return;
  to_dispatch.insert(ids.begin(), ids.end());
  ++generation;
  poke();
}

void Core::apply(JobId id, const race::Event& event) {
  if (jobs.active().contains(id)) edit([&](JobTable::Edit& change) { change.apply(id, event); });
}

void Core::poke() {
  wants_pass = true;
  is_placed = false;
  dispatch.notify_one();
  changed.notify_all();
}

void Core::facts_changed() {
  routes.clear();
  for (const auto& [id, job] : jobs.active()) to_dispatch.insert(id);
  poke();
}

const race::Copy* Core::copy(Token token) const {
  const auto job = jobs.active().find(token.job);
  return job == jobs.active().end() ? nullptr : job->second.race.find(token.serial);
}

bool Core::is_wanted(const Task& task) const {
  const auto job = jobs.active().find(task.token.job);
  return job != jobs.active().end() &&
         std::ranges::count(race::effects(job->second.race), race::Effect{task.action, task.token.serial}) > 0;
}

void Core::end_task(const Task& task, const std::string& error) {
  if (error.empty()) {
    tasks.erase(task);
  } else {
    const int failures = tasks[task].failures + 1;
    const Milliseconds since = failures == 1 ? steady_milliseconds() : tasks[task].failing_since;
    const Milliseconds delay = std::min<Milliseconds>(60'000, Milliseconds{250} << std::min(failures, 10));
    tasks[task] = {
        .failures = failures, .retry_at = steady_milliseconds() + delay, .failing_since = since, .error = error};
  }
  to_dispatch.insert(task.token.job);
  poke();
}

JobSpec Core::full_spec(JobId id) {
  JobSpec spec = *jobs.spec(id.number);
  spec.script = jobs.store().script(id.number);
  if (!id.is_subjob()) return spec;
  for (auto* files : {&spec.stage_in, &spec.stage_out}) {
    for (StagedFile& file : *files) {
      file.path = replace_all(file.path, "^array_index^", std::to_string(id.index));
      file.job_path = replace_all(file.job_path, "^array_index^", std::to_string(id.index));
    }
  }
  return spec;
}

}  // namespace cjs
