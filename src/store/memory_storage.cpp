#include "store/memory_storage.hpp"

#include <algorithm>

namespace cjs {
namespace {

constexpr std::size_t kMostDue = 1000;

JobId first_of(std::int64_t number) { return {number, INT64_MIN}; }

bool has_number(const std::set<JobId>& ids, std::int64_t number) {
  const auto next = ids.lower_bound(first_of(number));
  return next != ids.end() && next->number == number;
}

template <class Value>
void erase_number(std::map<JobId, Value>& map, std::int64_t number) {
  map.erase(map.lower_bound(first_of(number)), map.lower_bound(first_of(number + 1)));
}

template <class Map>
std::optional<typename Map::mapped_type> find_in(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  if (found == map.end()) return std::nullopt;
  return found->second;
}

Seconds last_use(const PastCopy& copy) { return std::max(copy.retired, copy.keep_until); }

}  // namespace

std::string MemoryStorage::setting(const std::string& name) { return find_in(settings_, name).value_or(""); }

void MemoryStorage::set_setting(const std::string& name, const std::string& value) { settings_[name] = value; }

void MemoryStorage::add_spec(JobId id, const JobSpec& spec, const std::string& /*key*/) {
  specs_[id.number].script = spec.script;
  replace_spec(id.number, spec);
}

void MemoryStorage::replace_spec(std::int64_t number, const JobSpec& spec) {
  JobSpec& stored = specs_.at(number).without_script;
  stored = spec;
  stored.script = std::string();
}

JobSpec MemoryStorage::spec(std::int64_t number) {
  const auto found = specs_.find(number);
  return found == specs_.end() ? JobSpec() : found->second.without_script;
}

std::string MemoryStorage::script(std::int64_t number) {
  const auto found = specs_.find(number);
  return found == specs_.end() ? "" : found->second.script;
}

void MemoryStorage::index(const Job& job, bool is_in) {
  const auto update = [&](auto& set, const auto& key) { is_in ? void(set.insert(key)) : void(set.erase(key)); };
  const JobId id = job.row.id;
  if (job.row.ended == 0) update(unfinished_, id);
  if (job.unsettled) update(unsettled_, id);
  if (!job.race.copies.empty()) update(with_copies_, id);
  if (job.wake_at != 0) update(by_wake_, std::pair(job.wake_at, id));
  if (job.row.ended != 0 && !id.is_subjob()) update(by_end_, std::pair(job.row.ended, id.number));
  if (job.backlog.empty()) return;
  auto& backlog = backlogs_[job.backlog];
  update(backlog, std::pair(-job.priority, id));
  if (backlog.empty()) backlogs_.erase(job.backlog);
}

void MemoryStorage::save(const Job& job) {
  const auto [stored, is_new] = jobs_.try_emplace(job.row.id);
  if (!is_new) index(stored->second, false);
  stored->second = job;
  index(job, true);
}

std::optional<Job> MemoryStorage::load(JobId id) { return find_in(jobs_, id); }

void MemoryStorage::forget(std::int64_t number) {
  for (auto it = jobs_.lower_bound(first_of(number)); it != jobs_.end() && it->first.number == number; ++it) {
    index(it->second, false);
  }
  specs_.erase(number);
  erase_number(jobs_, number);
  erase_number(dependents_, number);
  erase_number(manifests_, number);
}

std::vector<JobSummary> MemoryStorage::subjobs(std::int64_t number, std::int64_t first, std::int64_t limit) {
  std::vector<JobSummary> rows;
  for (auto it = jobs_.lower_bound({number, first});
       it != jobs_.end() && it->first.number == number && std::ssize(rows) < limit; ++it) {
    rows.push_back(it->second.row);
  }
  return rows;
}

std::vector<JobSummary> MemoryStorage::unfinished_subjobs(std::int64_t number) {
  std::vector<JobSummary> rows;
  for (auto id = unfinished_.lower_bound({number, 0}); id != unfinished_.end() && id->number == number; ++id) {
    rows.push_back(jobs_.at(*id).row);
  }
  return rows;
}

std::vector<JobId> MemoryStorage::with_copies() { return {with_copies_.begin(), with_copies_.end()}; }

std::vector<JobId> MemoryStorage::unfinished_up_to(std::int64_t number) {
  return {unfinished_.begin(), unfinished_.upper_bound({number, INT64_MAX})};
}

std::vector<JobId> MemoryStorage::due(Seconds now) {
  std::vector<JobId> ids;
  for (const auto& [time, id] : by_wake_) {
    if (time > now || ids.size() == kMostDue) break;
    ids.push_back(id);
  }
  return ids;
}

std::vector<std::int64_t> MemoryStorage::expired(Seconds time, std::int64_t limit) {
  std::vector<std::int64_t> numbers;
  for (const auto& [ended, number] : by_end_) {
    if (ended >= time || std::ssize(numbers) == limit) break;
    if (!has_number(with_copies_, number) && !has_number(unsettled_, number)) numbers.push_back(number);
  }
  return numbers;
}

std::vector<std::string> MemoryStorage::backlogs() {
  std::vector<std::string> names;
  for (const auto& [name, jobs] : backlogs_) names.push_back(name);
  return names;
}

std::vector<JobId> MemoryStorage::backlog_head(const std::string& backlog, std::int64_t limit) {
  std::vector<JobId> ids;
  const auto found = backlogs_.find(backlog);
  if (found == backlogs_.end()) return ids;
  for (const auto& [order, id] : found->second) {
    if (std::ssize(ids) == limit) break;
    ids.push_back(id);
  }
  return ids;
}

void MemoryStorage::add_dependent(JobId parent, JobId child) { dependents_[parent].insert(child); }

std::vector<JobId> MemoryStorage::dependents(JobId parent) {
  const auto found = dependents_.find(parent);
  if (found == dependents_.end()) return {};
  return {found->second.begin(), found->second.end()};
}

void MemoryStorage::set_manifest(JobId id, int serial, const std::string& manifest) {
  manifests_[id][serial] = manifest;
}

std::string MemoryStorage::manifest(JobId id, int serial) {
  const auto found = manifests_.find(id);
  return found == manifests_.end() ? "" : find_in(found->second, serial).value_or("");
}

void MemoryStorage::drop_manifest(JobId id, int serial) {
  const auto found = manifests_.find(id);
  if (found == manifests_.end()) return;
  found->second.erase(serial);
  if (found->second.empty()) manifests_.erase(found);
}

void MemoryStorage::add_past_copy(const std::string& name, const PastCopy& copy) {
  if (const auto old = past_copy(name)) past_by_age_.erase({old->entry, last_use(*old), name});
  past_copies_[name] = copy;
  past_by_age_.emplace(copy.entry, last_use(copy), name);
}

std::optional<PastCopy> MemoryStorage::past_copy(const std::string& name) { return find_in(past_copies_, name); }

void MemoryStorage::forget_past_copies(const std::string& entry, Seconds before) {
  auto it = past_by_age_.lower_bound({entry, INT64_MIN, ""});
  while (it != past_by_age_.end() && std::get<0>(*it) == entry && std::get<1>(*it) < before) {
    past_copies_.erase(std::get<2>(*it));
    it = past_by_age_.erase(it);
  }
}

void MemoryStorage::add_taken_request(const std::string& request, Seconds time) { taken_requests_[request] = time; }

bool MemoryStorage::has_taken_request(const std::string& request) { return taken_requests_.contains(request); }

void MemoryStorage::forget_taken_requests(Seconds before) {
  std::erase_if(taken_requests_, [&](const auto& request) { return request.second < before; });
}

}  // namespace cjs
