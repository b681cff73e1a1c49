#include "engine/job_table.hpp"

#include <algorithm>
#include <utility>

#include "base/wire.hpp"
#include "job/values.hpp"
#include "model/array_indices.hpp"
#include "model/history.hpp"
#include "model/lifecycle.hpp"

namespace cjs {
namespace {

constexpr std::size_t kCachedSpecs = 256;

JobId array_of(JobId subjob) { return {subjob.number, JobId::kWholeArray}; }

void tally(ArrayState& array, const Job& subjob, int sign) {
  (subjob.is_finished() ? array.finished : array.live) += sign;
  if (subjob.row.is_running()) array.running += sign;
  if (subjob.is_finished() && !has_succeeded(subjob)) array.failed += sign;
}

bool is_deleted(const ArrayState& array, std::int64_t index) {
  return std::ranges::any_of(array.deleted, [&](const DeletedSubjobs& some) { return has_index(some.ranges, index); });
}

}  // namespace

JobTable::JobTable(Storage& store) : store_(store) {
  for (const JobId id : store_.with_copies()) active_.emplace(id, *store_.load(id));
}

void JobTable::edit(Seconds now, const std::function<void(Edit&)>& change) {
  Edit edit(*this, now);
  change(edit);
  while (!edit.unreckoned_.empty()) {
    // From the back, so that an array is reckoned once, after its subjobs.
    edit.reckon(edit.entries_.at(edit.unreckoned_.extract(std::prev(edit.unreckoned_.end())).value()));
  }
  for (auto& [id, entry] : edit.entries_) {
    if (entry.job == entry.stored) continue;
    news.changed.insert(id);
    news.backlogs.insert({entry.job.backlog, entry.stored ? entry.stored->backlog : ""});
    const bool needs = needs_snapshot(entry.job, now);
    if (needs != (entry.stored && needs_snapshot(*entry.stored, entry.stored->modified)))
      news.needs_snapshot[id] = needs;
    entry.job.modified = now;
    store_.save(entry.job);
    entry.job.race.copies.empty() ? void(active_.erase(id)) : void(active_.insert_or_assign(id, std::move(entry.job)));
  }
}

std::optional<Job> JobTable::find_record(JobId id) {
  const auto found = active_.find(id);
  return found != active_.end() ? found->second : store_.load(id);
}

std::optional<Job> JobTable::find(JobId id) {
  if (auto job = find_record(id); job || !id.is_subjob()) return job;
  const auto array = find_record(array_of(id));
  if (!array || !has_index(spec(id.number)->array->ranges, id.index)) return std::nullopt;
  return subjob_of(*array, id.index);
}

bool JobTable::has_copies(std::int64_t number) const {
  const auto next = active_.lower_bound({number, JobId::kPlain});
  return next != active_.end() && next->first.number == number;
}

std::shared_ptr<const JobSpec> JobTable::spec(std::int64_t number) {
  if (const auto found = specs_.find(number); found != specs_.end()) return found->second;
  if (specs_.size() >= kCachedSpecs) specs_.clear();
  return specs_[number] = std::make_shared<const JobSpec>(store_.spec(number));
}

std::vector<std::int64_t> JobTable::unrecorded_indices(const Job& array) {
  const ArrayState& state = *array.array;
  if (state.next >= state.size) return {};
  const auto whole = spec(array.row.id.number);
  const std::int64_t first = index_at(*whole->array, state.next);
  std::vector<std::int64_t> recorded;
  each_recorded_subjob(store_, array.row.id.number, first,
                       [&](const JobSummary& row) { recorded.push_back(row.id.index); });
  std::vector<std::int64_t> indices = indices_from(*whole->array, first, state.size - state.next);
  std::erase_if(indices, [&](std::int64_t index) {
    return std::ranges::binary_search(recorded, index) || is_deleted(state, index);
  });
  return indices;
}

void JobTable::forget(std::int64_t number) {
  store_.forget(number);
  specs_.erase(number);
}

std::optional<Job> JobTable::Edit::peek(JobId id) {
  const auto found = entries_.find(id);
  return found != entries_.end() ? found->second.job : table_.find_record(id);
}

Job& JobTable::Edit::job(JobId id) {
  auto found = entries_.find(id);
  if (found == entries_.end()) {
    const auto stored = table_.find_record(id);
    const bool is_new_subjob =
        !stored && id.is_subjob() && peek(array_of(id)) && has_index(table_.spec(id.number)->array->ranges, id.index);
    if (!stored && !is_new_subjob) throw JobError(JobError::Kind::unknown_job);
    const Job now = stored ? *stored : subjob_of(job(array_of(id)), id.index);
    // One that was deleted without a record is already counted in its array.
    found = entries_.emplace(id, Entry{stored, stored || now.row.ended != 0 ? std::optional(now) : std::nullopt, now})
                .first;
  }
  unreckoned_.insert(id);
  return found->second.job;
}

void JobTable::Edit::add(Job job, const JobSpec& spec, const std::string& key) {
  const JobId id = job.row.id;
  table_.store_.add_spec(id, spec, key);
  for (const Dependency& dependency : job.waits_for) await(dependency.job, id);
  if (job.awaits_files_of) table_.store_.add_dependent(*job.awaits_files_of, id);
  entries_.emplace(id, Entry{.job = std::move(job)});
  unreckoned_.insert(id);
}

void JobTable::Edit::replace_spec(JobId id, const JobSpec& spec) {
  table_.store_.replace_spec(id.number, spec);
  table_.specs_.erase(id.number);
  for (const JobId member : members(id)) adopt_spec(job(member), spec);
}

void JobTable::Edit::apply(JobId id, const race::Event& event) { race::apply(job(id).race, event); }

void JobTable::Edit::abort(JobId id, Ending ending, const std::string& reason) {
  for (const JobId member : members(id)) {
    apply(member, race::Delete{});
    job(member).ending = ending;
    job(member).reason = reason;
  }
}

JobId JobTable::Edit::next_subjob(JobId array) {
  const auto spec = table_.spec(array.number);
  while (true) {
    const JobId id{array.number, index_at(*spec->array, job(array).array->next++)};
    if (is_deleted(*job(array).array, id.index) || peek(id)) continue;
    job(id);
    return id;
  }
}

void JobTable::Edit::delete_unrecorded(JobId array, const std::vector<IndexRange>& ranges) {
  ArrayState& state = *job(array).array;
  const std::int64_t count = std::ranges::count_if(table_.unrecorded_indices(job(array)),
                                                   [&](std::int64_t index) { return has_index(ranges, index); });
  if (count == 0) return;
  state.deleted.push_back({ranges, now_});
  state.finished += count;
  state.failed += count;
}

std::vector<JobId> JobTable::Edit::members(JobId id) {
  std::vector<JobId> ids;
  if (id.is_array()) {
    for (const JobSummary& row : table_.store_.unfinished_subjobs(id.number)) ids.push_back(row.id);
  }
  ids.push_back(id);
  return ids;
}

void JobTable::Edit::await(JobId parent, JobId job) {
  if (parent.number != 0) table_.store_.add_dependent(parent, job);
  if (parent.is_subjob()) table_.store_.add_dependent(array_of(parent), job);  // it may end without a record
}

// A singleton waits for one earlier job of its name at a time, the latest first.
bool JobTable::Edit::awaits_namesake(const Job& job, Dependency& dependency) {
  const auto is_namesake = [&](JobId id) {
    const auto other = id.is_subjob() ? std::nullopt : peek(id);
    return other && !other->is_finished() && other->row.name == job.row.name;
  };
  if (is_namesake(dependency.job)) return true;
  auto earlier = table_.store_.unfinished_up_to(job.row.id.number - 1);
  std::ranges::sort(earlier, std::greater{});
  const auto found = std::ranges::find_if(earlier, is_namesake);
  if (found != earlier.end()) await(dependency.job = *found, job.row.id);
  return found != earlier.end();
}

// For aftercorr, once the parent array has ended: a subjob whose counterpart there has failed is deleted.
Met JobTable::Edit::follow_subjobs(Job& array, JobId parent) {
  const auto ours = table_.spec(array.row.id.number);
  const auto theirs = table_.spec(parent.number);
  std::vector<IndexRange> failed;
  for (const IndexRange& range : ours->array->ranges) {
    for (std::int64_t index = range.first; index <= range.last; index += range.step) {
      const auto other = has_index(theirs->array->ranges, index) ? peek({parent.number, index}) : std::nullopt;
      if (!other || !has_succeeded(*other)) failed.push_back({index, index});
    }
  }
  if (std::ssize(failed) == array.array->size) return Met::never;
  if (!failed.empty()) delete_unrecorded(array.row.id, failed);
  return Met::yes;
}

Met JobTable::Edit::judge(Job& job, Dependency& dependency) {
  if (dependency.kind == Dependency::Kind::singleton) return awaits_namesake(job, dependency) ? Met::not_yet : Met::yes;
  auto parent = peek(dependency.job);
  if (const auto array = !parent && dependency.job.is_subjob() ? peek(array_of(dependency.job)) : std::nullopt)
    parent = subjob_of(*array, dependency.job.index);
  const Met met = parent ? is_met(dependency, *parent) : Met::not_yet;
  if (met == Met::never && dependency.kind == Dependency::Kind::aftercorr && job.array && parent->array)
    return follow_subjobs(job, dependency.job);
  if (met == Met::yes && dependency.delay > 0) {
    const Seconds began = parent->row.started != 0 ? parent->row.started : parent->row.ended;
    job.start_after = std::max(job.start_after, began + dependency.delay);
  }
  return met;
}

void JobTable::Edit::settle_waits(Job& job) {
  if (job.is_finished()) return;
  std::optional<JobId> hopeless;
  bool has_one_of_several = false;
  std::vector<Dependency> left;
  for (Dependency dependency : job.waits_for) {
    const Met met = judge(job, dependency);
    if (met == Met::never) hopeless = dependency.job;
    if (met == Met::not_yet || (met == Met::never && !dependency.is_alternative)) left.push_back(dependency);
    has_one_of_several = has_one_of_several || (met == Met::yes && dependency.is_alternative);
  }
  if (has_one_of_several) left.clear();
  if (has_one_of_several || (!left.empty() && left.front().is_alternative)) hopeless.reset();
  job.waits_for = std::move(left);
  if (const auto parent = job.awaits_files_of ? peek(*job.awaits_files_of) : std::nullopt) {
    if (parent->race.outcome == race::Outcome::unknown) hopeless = parent->row.id;
    if (parent->race.winner() == nullptr) job.awaits_files_of.reset();
  }
  if (hopeless && job.race.winner() == nullptr) {
    abort(job.row.id, Ending::dependency, "");
    for (const JobId member : members(job.row.id)) this->job(member).blocked_by = hopeless;
  }
}

void JobTable::Edit::settle_alteration(Job& job) {
  if (job.spec_before_alter.empty()) return;
  const race::Copy* holder = job.race.find(job.race.holder);
  if (holder == nullptr || !holder->unwanted) {
    job.spec_before_alter.clear();
  } else if (holder->run.seen.runs > 0 || holder->phase == race::Phase::ended) {
    replace_spec(job.row.id, decode<JobSpec>(std::exchange(job.spec_before_alter, "")));
    add_note(job, "qalter came too late: the job had already started");
  }
}

void JobTable::Edit::count_in_array(const std::optional<Job>& before, const Job& subjob) {
  if (before && before->row.state == subjob.row.state) return;
  Job& array = job(array_of(subjob.row.id));
  if (before) tally(*array.array, *before, -1);
  tally(*array.array, subjob, +1);
  if (array.row.started == 0) array.row.started = subjob.row.started;
  if (array.row.started != 0) array.race.refusals.clear();  // its subjobs can run after all
}

void JobTable::Edit::reckon(Entry& entry) {
  Job& current = entry.job;
  const JobId id = current.row.id;
  if (entry.reckoned) count_departed_winner(*entry.reckoned, current, now_);
  settle_waits(current);
  settle_alteration(current);
  derive(current, now_);
  static const Job blank;
  add_to_history(entry.reckoned ? *entry.reckoned : blank, current, now_);
  const std::optional<Job> before = std::exchange(entry.reckoned, current);
  if (id.is_subjob()) count_in_array(before, current);

  const Job& was = before ? *before : blank;
  for (const race::Copy& copy : was.race.copies) {
    const race::Copy* now = current.race.find(copy.serial);
    if (copy.is_live() && (now == nullptr || !now->is_live())) table_.store_.drop_manifest(id, copy.serial);
  }
  const bool lost_winner = was.race.winner() != nullptr && current.race.winner() == nullptr;
  const bool has_moved_on = was.row.started != current.row.started || was.row.ended != current.row.ended || lost_winner;
  // One that is retried may end again at once, for another cause.
  if (!has_moved_on && was.ending == current.ending) return;
  for (const JobId dependent : table_.store_.dependents(id)) {
    if (peek(dependent)) job(dependent);
  }
  if (notifies_ && has_moved_on) table_.news.notices.emplace_back(was, current);
}

}  // namespace cjs
