#include "stage/result_planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/text.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

constexpr std::string_view kMirror = "./files";
// Leaves room for the name of a temporary file beside it.
constexpr std::size_t kLongestPath = PATH_MAX - 64;

std::string mirrored_path(const RemoteFile& file) { return file.path.substr(kMirror.size()); }

bool is_dealt_with(const Landed& earlier, const RemoteFile& file) {
  return earlier.stamp == file.stamp && (S_ISLNK(file.mode) || (S_ISREG(file.mode) && earlier.size == file.size));
}

// Its directory has no link in it.
std::string without_last_link(const std::string& path) {
  struct stat status {};
  const bool is_plain = name_of(path) != "." && name_of(path) != "..";
  if (is_plain && (lstat(path.c_str(), &status) != 0 || !S_ISLNK(status.st_mode))) return path;
  std::error_code unreadable;
  const std::string real = std::filesystem::weakly_canonical(path, unreadable);
  return unreadable ? path : real;
}

}  // namespace

void ResultPlanner::note_links() {
  for (const RemoteFile& file : found_.changes.files) {
    if (S_ISLNK(file.mode)) own_links_.insert(mirrored_path(file));
  }
}

LocalPlace ResultPlanner::named_place(const std::string& path, LocalPlace::Replaces replaces,
                                      const std::string& job_id) {
  std::string real = "/";
  for (const std::string& level : split(path_below("/", path), '/')) {
    const std::string next = (real == "/" ? real : real + "/") + level;
    if (own_links_.contains(next)) {
      LocalPlace aside = landing_.aside(path, job_id);
      landing_.notes(job_id).push_back(
          fmt::format("{} is in {} (the job made {} a symbolic link)", path, aside.path, next));
      return aside;
    }
    const auto [known, is_new] = real_paths_.try_emplace(next);
    if (is_new) known->second = without_last_link(next);
    real = known->second;
  }
  return {parent_of(real), real, replaces};
}

Arrival* ResultPlanner::add(const RemoteFile& file, LocalPlace place, bool is_result) {
  if (!S_ISREG(file.mode) && !S_ISLNK(file.mode) && !S_ISDIR(file.mode)) return nullptr;
  Arrival& arrival = arrivals_.emplace_back(Arrival{file, std::move(place), is_result});
  arrival.asked_path = arrival.place.path;
  const std::size_t length_there = file.path.size() + (file.path.starts_with('/') ? 0 : request_.directory.size());
  if (std::max(length_there, arrival.place.path.size()) > kLongestPath) {
    arrival.failure = "its path is too long";
    arrival.fails_for_good = true;
  } else if (!S_ISDIR(file.mode)) {
    landing_.prepare(arrival);
  }
  return &arrival;
}

// If stage.listing is missing or cut short, a file that was staged in looks like one that the job has written.
void ResultPlanner::check_against_stage_in(Arrival& arrival, const std::string& path) const {
  arrival.was_staged_in = stayed_inputs_.contains(path);
  for (const StagedFile& file : job_.stage_in) {
    const JobPath target = stage_in_path(manifest_.scope, *endpoint_.config, job_, file);
    if (!target.mirrored || !is_within(path, target.path)) continue;
    const std::string origin = file.cluster.empty() ? path_from(file.path, "." + path.substr(target.path.size())) : "";
    arrival.was_staged_in = true;
    if (origin == path) continue;
    arrival.place.replaces = LocalPlace::Replaces::nothing;
    if ((found_.unchanged.flags & FileTally::kWholeListing) == 0) arrival.staged_in = origin;
  }
}

std::optional<LocalPlace> ResultPlanner::place_of(const std::string& path) const {
  const std::string* root = manifest_.scope.root_of(path);
  if (root == nullptr ? !manifest_.scope.reaches(path) : path == *root || manifest_.scope.is_private(*root, path))
    return std::nullopt;
  return LocalPlace{root == nullptr ? "/" : *root, path, LocalPlace::Replaces::seen};
}

bool ResultPlanner::is_wanted(const std::string& path, bool is_directory) const {
  const auto holds = [&](const std::string& staged) { return is_within(path, staged); };
  return !is_within(path, "/" + std::string(kBaitName)) && std::ranges::none_of(staged_out_, holds) &&
         !scratch_.covers(path, is_directory) && (!request_.only_live || live_.covers(path, is_directory));
}

void ResultPlanner::add_result(const RemoteFile& file) {
  const std::string path = mirrored_path(file);
  if (!is_wanted(path, S_ISDIR(file.mode)) || manifest_.facts.contains(fetched_fact(file.path, file.stamp))) return;
  const std::optional<LocalPlace> place = place_of(path);
  if (place && S_ISREG(file.mode) && stay_.covers(path) && !live_.covers(path)) {
    staying_.push_back(file);
    // What is here under its name is out of date.
    return add_removal(path, file.mode);
  }
  if (!place && (S_ISDIR(file.mode) || request_.only_live)) return;
  const Landed* earlier = survey_.earlier(place ? path : landing_.aside(path).path);
  if (earlier != nullptr && is_dealt_with(*earlier, file)) {
    if (!earlier->note.empty()) landing_.notes().push_back(earlier->note);
  } else if (Arrival* arrival = add(file, place.value_or(landing_.aside(path)), true); arrival != nullptr && place) {
    check_against_stage_in(*arrival, path);
  }
  if (place) return;
  landing_.notes().push_back(
      fmt::format("{} is in {} (it is not a place for this job's results)", path, landing_.aside(path).path));
}

void ResultPlanner::clear_temporaries() const {
  for (const RemoteFile& file : found_.changes.files) {
    const std::string path = mirrored_path(file);
    if (!S_ISDIR(file.mode)) landing_.clear_temporaries(file, place_of(path).value_or(landing_.aside(path)));
  }
}

void ResultPlanner::add_stray(const RemoteFile& file) {
  const LocalPlace place = landing_.aside(file.path.substr(1));
  add(file, place, false);
  if (parent_of(file.path) != ".") return;
  landing_.notes().push_back(
      fmt::format("what the script wrote to {} is in {}", path_from(request_.directory, file.path), place.path));
}

void ResultPlanner::add_removal(const std::string& path, unsigned mode) {
  const std::optional<LocalPlace> place = place_of(path);
  const Landed* earlier = survey_.earlier(path);
  if (!place || !is_wanted(path, S_ISDIR(mode))) return;
  if (earlier != nullptr && (earlier->verdict == Verdict::remove || earlier->verdict == Verdict::keep)) {
    if (!earlier->note.empty()) landing_.notes().push_back(earlier->note);
    return;
  }
  Arrival removal{.remote = {.mode = mode}, .place = *place, .is_result = true, .asked_path = path};
  check_against_stage_in(removal, path);
  // Where this copy's version was joined to another's or went elsewhere, what has the name is not only its own.
  if (!removal.was_staged_in && (earlier == nullptr || earlier->place == path)) removals_.push_back(std::move(removal));
}

std::vector<std::string> ResultPlanner::add_removals() {
  std::map<std::string, unsigned> kinds;
  for (const RemoteFile& file : found_.changes.files) kinds[mirrored_path(file)] = file.mode & S_IFMT;
  std::set<std::string> gone;
  for (const RemoteFile& file : found_.removed) {
    const std::string path = mirrored_path(file);
    const LocalFile* given = survey_.given(path);
    gone.insert(path);
    // A link to what is shared stands for more than the job was given.
    const bool is_its_own =
        given != nullptr && (given->mode & S_IFMT) == (file.mode & S_IFMT) && given->target_there != path;
    if (is_its_own && survey_.earlier(path) == nullptr) add_removal(path, file.mode);
  }
  std::vector<std::string> returned;
  // A hard link may have moved with its directory, which changes nothing of the file.
  for (const std::string& path : survey_.snapshot()->all_names_of(gone)) {
    if (!gone.contains(path) && !kinds.contains(path) && survey_.earlier(path) == nullptr)
      returned.push_back(std::string(kMirror) + path);
  }
  for (const auto& [path, row] : survey_.all_earlier()) {
    const auto now = kinds.find(path);
    if (path.starts_with("//") || (now != kinds.end() && now->second == (row.mode & S_IFMT))) continue;
    const bool is_as_given = survey_.given(path) != nullptr && !gone.contains(path) && now == kinds.end();
    if (is_as_given && !S_ISDIR(row.mode)) returned.push_back(std::string(kMirror) + path);
    if (!is_as_given) add_removal(path, row.mode);
  }
  return returned;
}

}  // namespace cjs
