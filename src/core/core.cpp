#include "core/core.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace cjs {

bool Station::is_up() const {
  if (!reach) return false;
  const LinkStatus status = link->status();
  return status.state == LinkStatus::State::up && status.logins == reach->login;
}

Core::Core(const std::string& state_directory, SiteFinder find_site)
    : directory(state_directory),
      stager(state_directory, std::move(find_site)),
      jobs(state_directory + "/jobs.db"),
      started(now()) {
  JobStore& store = jobs.store();
  if (store.setting("id").empty()) store.set_setting("id", random_hex(8));
  store_id = store.setting("id");
  last_number = parse_integer(store.setting("last_number")).value_or(0);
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
  if (const auto found = stations.find(cluster); found != stations.end()) return found->second;
  throw Error(config_error.empty() ? no_such_cluster(*config, cluster) : config_error);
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
    const Milliseconds delay = std::min<Milliseconds>(60'000, Milliseconds{250} << std::min(failures, 10));
    tasks[task] = {.failures = failures, .retry_at = steady_milliseconds() + delay, .error = error};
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
