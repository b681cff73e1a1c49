#include "stage/result_planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/text.hpp"
#include "stage/outputs.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

constexpr std::string_view kMirror = "./files";
// Leaves room for the name of a temporary file beside it.
constexpr std::size_t kLongestPath = PATH_MAX - 64;

std::string mirrored_path(const RemoteFile& file) { return file.path.substr(kMirror.size()); }

}  // namespace

void ResultPlanner::note_links() {
  for (const RemoteFile& file : found_.changes.files) {
    if (S_ISLNK(file.mode)) own_links_.insert(mirrored_path(file));
  }
}

LocalPlace ResultPlanner::named_place(const std::string& path, LocalPlace::Replaces replaces) {
  std::string real = "/";
  std::error_code unreadable;
  for (const std::string& level : split(path_below("/", path), '/')) {
    const std::string next = path_from(real, level);
    if (own_links_.contains(next)) {
      landing_.notes().push_back(
          fmt::format("{} is in {} (the job made {} a symbolic link)", path, landing_.aside(path).path, next));
      return landing_.aside(path);
    }
    real = std::filesystem::weakly_canonical(next, unreadable);
    if (unreadable) real = next;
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
void ResultPlanner::check_against_stage_in(Arrival* arrival, const std::string& path) const {
  if (arrival == nullptr || (found_.unchanged.flags & FileTally::kWholeListing) != 0) return;
  for (const StagedFile& file : job_.stage_in) {
    const JobPath target = stage_in_path(manifest_.scope, *endpoint_.config, job_, file);
    if (!target.mirrored || !is_within(path, target.path)) continue;
    const std::string origin = file.cluster.empty() ? path_from(file.path, "." + path.substr(target.path.size())) : "";
    if (origin == path) continue;
    arrival->staged_in = origin;
    arrival->place.replaces = LocalPlace::Replaces::nothing;
  }
}

void ResultPlanner::add_result(const RemoteFile& file) {
  const std::string path = mirrored_path(file);
  const auto holds = [&](const std::string& staged) { return is_within(path, staged); };
  if (std::ranges::any_of(staged_out_, holds) || manifest_.facts.contains(fetched_fact(file.path, file.stamp))) return;
  const std::string* root = manifest_.scope.root_of(path);
  if (root != nullptr && !manifest_.scope.is_private(*root, path)) {
    if (path != *root) check_against_stage_in(add(file, {*root, path, LocalPlace::Replaces::seen}, true), path);
    if (path != *root || S_ISDIR(file.mode)) return;
  }
  if (S_ISDIR(file.mode)) return;
  add(file, landing_.aside(path), true);
  landing_.notes().push_back(
      fmt::format("{} is in {} (it is not a place for this job's results)", path, landing_.aside(path).path));
}

Arrival* ResultPlanner::add_output(const std::string& name, const std::string& path, const std::string& asked,
                                   const std::string& prefix, const std::string& suffix) {
  std::error_code absent;
  if (path.empty() || (!own_links_.contains(path) && std::filesystem::canonical(path, absent) == "/dev/null")) {
    return nullptr;
  }
  const auto listed = std::ranges::find(found_.outputs.files, name, &RemoteFile::path);
  const bool is_there = listed != found_.outputs.files.end() && S_ISREG(listed->mode);
  if (!is_there && !request_.began && prefix.empty() && suffix.empty()) return nullptr;
  const std::int64_t was_empty = name == "./stdout" ? FileTally::kEmptyStdout : FileTally::kEmptyStderr;
  if (!is_there && request_.began && (parse_tally(request_.witness).value_or(FileTally{}).flags & was_empty) == 0) {
    landing_.notes().push_back(
        fmt::format("what the script wrote to {} has vanished from {}", name_of(path), endpoint_.config->name));
  }
  LocalPlace place = landing_.aside(path);
  if (is_within(path, "/proc") || parent_of(path) == "/dev" || parent_of(path) == "/dev/fd") {
    landing_.notes().push_back(path + " is not a file, so the output is in " + place.path);
  } else {
    // A name with the job's number in it may belong to an old result, since numbers start again in a new store.
    place = named_place(path, path == asked ? LocalPlace::Replaces::noted : LocalPlace::Replaces::nothing);
  }
  Arrival* arrival = add(is_there ? *listed : absent_output(name, job_), place, false);
  arrival->prefix = prefix;
  arrival->suffix = suffix;
  return arrival;
}

}  // namespace cjs
