#include "stage/merge.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/disk.hpp"
#include "stage/identity.hpp"
#include "stage/paths.hpp"
#include "stage/replace.hpp"

namespace cjs {
namespace {

// Additions up to this size are written to the file itself, as a program that has it open expects, and the ledger has
// them meanwhile. For a larger one the file is made anew.
constexpr std::int64_t kMaxBytesInPlace = 1 << 20;

std::string versions_of(const std::string& path) {
  constexpr std::string_view kSuffix = ".versions";
  return path_from(parent_of(path), name_of(path).substr(0, NAME_MAX - kSuffix.size()).append(kSuffix));
}

std::string bytes_from(const std::string& path, std::int64_t offset) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || lseek(file.get(), offset, SEEK_SET) < 0) throw_errno(path);
  return read_all(file.get(), path, kMaxBytesInPlace);
}

// Not if it has other names here that the job's has not: those would grow too.
bool can_grow(const Arrival& arrival, const struct stat& here) {
  return (here.st_nlink == 1 || arrival.has_other_names) && access(arrival.place.path.c_str(), W_OK) == 0;
}

// On a full disk, the part that fitted is taken back.
void add_whole(const Fd& file, const std::string& addition, std::int64_t size_before, const std::string& path) {
  try {
    write_all(file.get(), addition, path);
  } catch (const Error&) {
    const std::int64_t written = lseek(file.get(), 0, SEEK_END) - size_before;
    const bool is_ours = written > 0 && cksum_at(path, written, size_before) == cksum_of(addition.substr(0, written));
    if (is_ours && ftruncate(file.get(), size_before) != 0) throw_errno(path);
    throw;
  }
}

void note_file(Landed& row, const std::string& path) {
  struct stat status {};
  const bool is_there = lstat(path.c_str(), &status) == 0;
  row.inode = is_there ? status.st_ino : 0;
  row.mark = is_there ? mark_of(status) : 0;
}

}  // namespace

void Merge::set_aside(Step& step) {
  if (step.found.is_own) return;
  step.aside =
      SetAside::describe(landing_.owner_of(*step.arrival), job_.workdir, step.arrival->place.path, *step.found.here);
}

void Merge::plan_join(Step& step) {
  Arrival& arrival = *step.arrival;
  const struct stat& here = *step.found.here;
  const std::int64_t start = step.found.addition_start;
  const std::int64_t length = arrival.fetched_bytes - start;
  const bool can_write = can_grow(arrival, here);
  if (step.found.facts.here == Here::as_given && step.found.facts.change == Change::appended) {
    set_aside(step);
    if (arrival.fetched_bytes > kMaxBytesInPlace || arrival.has_other_names || length == 0 || !can_write ||
        (here.st_mode & 0777) != (arrival.remote.mode & 0777)) {
      step.verdict = Verdict::take_name;
      return;
    }
  }
  // Another name of the same file has had the addition.
  if (length == 0 || (arrival.has_other_names && !joined_.insert(here.st_ino).second)) {
    step.verdict = Verdict::nothing;
    step.aside.reset();
    return;
  }
  step.row.addition_start = here.st_size;
  step.row.addition_cksum = cksum_at(arrival.temporary, length, start);
  step.is_in_place = length <= kMaxBytesInPlace && can_write;
  if (step.is_in_place) {
    step.row.addition = bytes_from(arrival.temporary, start);
    if (!arrival.appends) return;
    std::int64_t& end = planned_ends_.try_emplace(arrival.place.path, here.st_size).first->second;
    step.row.addition_start = std::exchange(end, end + length);
    return;
  }
  const std::string joined = arrival.temporary + ".joined";
  unlink(joined.c_str());
  const std::string fetched = std::exchange(arrival.temporary, joined);
  append_file(arrival.place.path, joined);
  append_file(fetched, joined, start);
  unlink(fetched.c_str());
  arrival.remote.mode = here.st_mode;
  arrival.finished.reset();
  arrival.remote.modified = now();
  arrival.replaced = here;
}

void Merge::plan_contest(Step& step) {
  LocalPlace& place = step.arrival->place;
  const std::string folder = versions_of(place.path);
  step.row.note = fmt::format("jobs that ran side by side made different versions of {}, so all are in {}", place.path,
                              name_of(folder));
  array_notes.push_back(step.row.note);
  place = {place.base, folder + "/" + request_.job_id};
}

Merge::Step Merge::plan(Arrival& arrival) {
  Step step{&arrival};
  step.row = {.name = MergeSurvey::name_for(arrival),
              .stamp = arrival.remote.stamp,
              .mode = arrival.remote.mode,
              .size = arrival.fetched_bytes,
              .cksum = arrival.sums.cksum};
  if (!arrival.is_home && !S_ISDIR(arrival.remote.mode)) {
    step.found = survey_.look_at(arrival);
    step.verdict = step.found.is_unchanged ? Verdict::nothing : decide(step.found.facts);
  }
  const Landed* earlier = survey_.earlier(step.row.name);
  if (earlier != nullptr && earlier->verdict != Verdict::keep) step.row.note = earlier->note;
  if (step.verdict == Verdict::join) plan_join(step);
  if (step.verdict == Verdict::contest) plan_contest(step);
  if (step.verdict == Verdict::take_name && step.found.here) {
    step.is_in_place = step.found.only_grows && can_grow(arrival, *step.found.here);
    arrival.replaced = step.found.here;
    set_aside(step);
  }
  step.row.place = arrival.place.path;
  step.row.verdict = step.verdict;
  if (step.verdict == Verdict::nothing && earlier != nullptr &&
      (step.found.is_unchanged || earlier->verdict == Verdict::join)) {
    step.row.verdict = earlier->verdict;
    step.row.inode = earlier->inode;
    step.row.mark =
        ledger_.maker_of(step.row.place).value_or(Maker{}).sequence == earlier->sequence ? earlier->mark : 0;
  } else if (step.is_in_place) {
    step.row.inode = step.found.here->st_ino;
  } else if (step.verdict != Verdict::nothing && S_ISREG(arrival.remote.mode)) {
    if (!arrival.finished) {
      give_mode_and_time(arrival, arrival.temporary);
      if (lstat(arrival.temporary.c_str(), &arrival.finished.emplace()) != 0) throw_errno(arrival.place.path);
    }
    step.row.inode = arrival.finished->st_ino;
    step.row.mark = mark_of(*arrival.finished);
  }
  return step;
}

void Merge::carry_out(std::vector<Step>& steps, const std::function<void()>& work) {
  // The rest can be repeated without a record, and no other job's merge asks about it.
  std::vector<Landed*> rows;
  std::vector<std::int64_t> replaced;
  for (Step& step : steps) {
    const bool is_result =
        step.arrival->is_result && !S_ISDIR(step.row.mode) && (step.verdict != Verdict::nothing || step.row.mark != 0);
    if (!is_result && !request_.interim && !step.aside && !step.is_in_place && !step.arrival->appends) continue;
    rows.push_back(&step.row);
    if (const Landed* earlier = survey_.earlier(step.row.name)) replaced.push_back(earlier->sequence);
  }
  if (rows.empty()) return work();
  ledger_.begin(request_, rows, [&](Database& database) {
    for (const Step& step : steps) {
      if (step.aside) SetAside::record(database, *step.aside, request_.job.number);
      if (step.verdict == Verdict::contest && step.found.here) {
        database.run("INSERT INTO contests VALUES(?, ?, ?)", {step.row.sequence, step.arrival->asked_path, now()});
      }
    }
  });
  try {
    std::set<std::string> directories;
    for (Step& step : steps) {
      if (!step.aside) continue;
      const auto kept = aside_.keep(*step.aside, step.is_in_place, request_.max_undo_bytes);
      directories.insert(kept.begin(), kept.end());
      if (!kept.empty()) continue;
      step.verdict = step.verdict == Verdict::remove ? Verdict::keep : Verdict::go_beside;
      step.is_in_place = false;
      step.arrival->replaced.reset();
    }
    flush_to_disk({directories.begin(), directories.end()});
    work();
    std::erase_if(amended_, [](const Landed* row) { return row->sequence == 0; });
    ledger_.finish(rows, std::exchange(amended_, {}), replaced, std::exchange(moved_, {}));
    for (const Landed* row : rows) survey_.note(*row);
    if (!directories.empty()) aside_.trim(request_.max_undo_bytes, 0, request_.job_id);
  } catch (...) {
    ledger_.abandon(rows);
    attempt("settling a merge", [&] { ledger_.settle(); });
    throw;
  }
}

void Merge::add_in_place(Step& step) {
  Arrival& arrival = *step.arrival;
  const std::string& path = arrival.place.path;
  const Fd file(openat(landing_.open_directory(arrival.place.base, parent_of(path)), name_of(path).c_str(),
                       O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat now {};
  if (!file || fstat(file.get(), &now) != 0) throw_errno(path);
  // The ledger says where the addition starts. It is planned again at the next try.
  std::uint64_t& mark = grown_.try_emplace(path, mark_of(*step.found.here)).first->second;
  if (mark_of(now) != mark) throw Error(path + " is being written here");
  if (step.verdict == Verdict::join) {
    add_whole(file, step.row.addition, now.st_size, path);
  } else {
    append_file(arrival.temporary, path, now.st_size);
    give_mode_and_time(arrival, path);
  }
  note_file(step.row, path);
  mark = step.row.mark;
  amended_.push_back(&step.row);
}

void Merge::move_peers_version(const Step& step) {
  const std::string& path = step.arrival->asked_path;
  const std::string folder = versions_of(path);
  const int directory = landing_.open_directory(step.arrival->place.base, folder);
  for (int count = 0; is_still(AT_FDCWD, path, *step.found.here); ++count) {
    const std::string name = name_beside(folder + "/" + step.found.peer->job_id, "earlier", count);
    if (rename_to_free_name(path, directory, name_of(name))) moved_[step.found.peer->sequence] = name;
    if (moved_.contains(step.found.peer->sequence)) return flush_to_disk({folder, parent_of(path)});
    if (errno != EEXIST) throw_errno(path);
  }
}

void Merge::put_in_place(std::vector<Step>& steps) {
  std::vector<Arrival*> moving;
  for (Step& step : steps) {
    Arrival& arrival = *step.arrival;
    if (step.is_in_place) add_in_place(step);
    if (step.verdict == Verdict::contest && step.found.here) landing_.unless_blocked([&] { move_peers_version(step); });
    const LocalFile* given =
        S_ISDIR(arrival.remote.mode) && arrival.is_result ? survey_.given(arrival.place.path) : nullptr;
    if (given != nullptr) arrival.given_mode = given->mode;
    if (S_ISDIR(arrival.remote.mode) || arrival.is_home || (step.verdict != Verdict::nothing && !step.is_in_place))
      moving.push_back(&arrival);
  }
  std::vector<std::string> grown;
  for (const auto& [path, mark] : std::exchange(grown_, {})) grown.push_back(path);
  flush_to_disk(grown);
  landing_.land(moving);
  for (Step& step : steps) {
    const Arrival& arrival = *step.arrival;
    if (step.verdict == Verdict::nothing || step.is_in_place) continue;
    if (arrival.place.path == step.row.place && arrival.temporary.empty()) continue;
    step.row.place = arrival.place.path;
    if (!arrival.note.empty()) step.row.note = arrival.note;
    note_file(step.row, arrival.failure.empty() ? arrival.place.path : "");
    if (!arrival.failure.empty()) step.row.stamp.clear();
    amended_.push_back(&step.row);
  }
}

// All is planned against what is here now. So an output whose place another step will change is left for the next
// round, unless both only add to it. Returns those that are left.
std::vector<Arrival*> Merge::land_some(const std::vector<Arrival*>& arrivals) {
  survey_.refresh();
  planned_ends_.clear();
  std::vector<Step> steps;
  steps.reserve(arrivals.size());
  std::vector<Arrival*> left;
  std::set<std::string> changing;
  for (Arrival* arrival : arrivals) {
    const std::string& path = arrival->place.path;
    if (planned_ends_.contains(path) && arrival->fetched_bytes > kMaxBytesInPlace) changing.insert(path);
    if (!arrival->job_id.empty() && changing.contains(path)) {
      left.push_back(arrival);
      continue;
    }
    const Step& step = steps.emplace_back(plan(*arrival));
    const bool changes_it = step.verdict == Verdict::take_name || step.verdict == Verdict::join;
    if (changes_it && !planned_ends_.contains(path)) changing.insert(path);
  }
  carry_out(steps, [&] { put_in_place(steps); });
  for (const Step& step : steps) {
    if (!step.row.note.empty() && step.row.note != step.arrival->note)
      landing_.notes(step.arrival->job_id).push_back(step.row.note);
  }
  return left;
}

void Merge::land(const std::vector<Arrival*>& arrivals) {
  for (std::vector<Arrival*> left = arrivals; !left.empty();) left = land_some(left);
}

void Merge::remove_now(Step& step) {
  const LocalPlace& place = step.arrival->place;
  bool is_removed = false;
  if (step.verdict == Verdict::remove) {
    landing_.unless_blocked([&] { is_removed = landing_.remove(place, *step.found.here); });
  }
  if (is_removed || step.verdict == Verdict::nothing) return;
  step.row.verdict = Verdict::keep;
  amended_.push_back(&step.row);
  if (S_ISDIR(step.row.mode)) return;
  step.row.note = fmt::format("the job removed {}, but it {}, so it stays", place.path,
                              step.found.facts.here == Here::as_given ? "cannot be removed here" : "has changed here");
  landing_.notes().push_back(step.row.note);
}

void Merge::remove(std::vector<Arrival>& removals) {
  if (removals.empty()) return;
  survey_.refresh();
  // A directory's contents go before it.
  std::ranges::sort(removals, std::greater(), &Arrival::asked_path);
  std::vector<Step> steps;
  steps.reserve(removals.size());
  for (Arrival& removal : removals) {
    Step& step = steps.emplace_back(Step{&removal, survey_.look_at_removal(removal)});
    step.verdict = decide(step.found.facts);
    step.row = {.name = removal.asked_path,
                .place = removal.place.path,
                .mode = removal.remote.mode,
                .verdict = Verdict::remove};
    if (step.verdict == Verdict::remove) set_aside(step);
  }
  carry_out(steps, [&] {
    for (Step& step : steps) remove_now(step);
    landing_.flush();
  });
  for (const Step& step : steps) {
    if (step.row.sequence == 0) survey_.note(step.row);
  }
}

}  // namespace cjs
