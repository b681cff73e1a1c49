#include "stage/result_fetch.hpp"

#include <unistd.h>

#include <map>

#include "base/text.hpp"
#include "stage/disk.hpp"
#include "stage/fetch.hpp"
#include "stage/inventory.hpp"

namespace cjs {
namespace {

using SizeAndTime = std::pair<std::int64_t, Seconds>;

// It is only a guess: what it leads to is checked like any part that an earlier try has left.
std::string likely_start_of(const Arrival& arrival, MergeSurvey& survey,
                            const std::map<SizeAndTime, std::string>& removed) {
  const auto renamed = removed.find({arrival.remote.size, arrival.remote.modified});
  if (renamed != removed.end()) return renamed->second;
  const Landed* earlier = survey.earlier(MergeSurvey::name_for(arrival));
  if (earlier != nullptr)
    return earlier->size <= arrival.remote.size && earlier->verdict != Verdict::join ? earlier->place : "";
  const LocalFile* given = arrival.is_result ? survey.given(arrival.place.path) : nullptr;
  return given != nullptr && given->size < arrival.remote.size && survey.is_appended_to(given->path) ? given->path : "";
}

void start_from(const std::string& path, const Arrival& arrival) {
  struct stat status {};
  if (lstat(arrival.temporary.c_str(), &status) == 0 || lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size < kLargeFileBytes || status.st_size > arrival.remote.size || access(path.c_str(), R_OK) != 0) {
    return;
  }
  append_file(path, arrival.temporary);
}

// A stamp has the inode, where the file system has them.
bool tells_inode(const RemoteFile& file) { return S_ISREG(file.mode) && !contains(file.stamp, " 0-"); }

void share_content(const Arrival& first, Arrival& other) {
  other.failure = first.failure;
  other.sums = first.sums;
  other.fetched_bytes = first.fetched_bytes;
  if (!first.failure.empty()) return;
  unlink(other.temporary.c_str());
  if (link(first.temporary.c_str(), other.temporary.c_str()) != 0) append_file(first.temporary, other.temporary);
}

// Half of a new checkpoint must not replace the whole old one.
void put_off_those_being_rewritten(const Endpoint& endpoint, const CollectRequest& request, MergeSurvey& survey,
                                   const std::vector<Arrival*>& arrivals) {
  std::map<std::string, Arrival*> rewritten;
  for (Arrival* arrival : arrivals) {
    if (!arrival->is_result || !S_ISREG(arrival->remote.mode) || !arrival->failure.empty()) continue;
    const Landed* earlier = survey.earlier(arrival->asked_path);
    const bool grows = earlier != nullptr && cksum_at(arrival->temporary, earlier->size) == earlier->cksum;
    if (!grows && (earlier != nullptr || survey.given(arrival->asked_path) != nullptr))
      rewritten[arrival->remote.path] = arrival;
  }
  std::vector<std::string> paths;
  paths.reserve(rewritten.size());
  for (const auto& [path, arrival] : rewritten) paths.push_back(path);
  for (const RemoteFile& file : list_paths(endpoint, request.directory, paths)) {
    if (rewritten.contains(file.path) && rewritten.at(file.path)->remote.stamp == file.stamp)
      rewritten.erase(file.path);
  }
  for (const auto& [path, arrival] : rewritten) {
    arrival->failure = "it is being written";
    arrival->fails_for_good = true;
  }
}

}  // namespace

void fetch_results(const Endpoint& endpoint, const CollectRequest& request, MergeSurvey& survey,
                   const std::vector<Arrival>& removals, const std::vector<Arrival*>& arrivals, Meter& meter) {
  std::map<SizeAndTime, std::string> removed;
  for (const Arrival& removal : removals) {
    if (const LocalFile* given = survey.given(removal.asked_path))
      removed[{given->size, given->modified}] = given->path;
  }
  std::map<std::string_view, Arrival*> by_stamp;
  std::vector<Arrival*> firsts;
  std::vector<std::pair<Arrival*, Arrival*>> others;
  for (Arrival* arrival : arrivals) {
    Arrival* first = arrival->is_result && tells_inode(arrival->remote)
                         ? by_stamp.emplace(arrival->remote.stamp, arrival).first->second
                         : arrival;
    if (first != arrival) {
      first->has_other_names = arrival->has_other_names = true;
      others.emplace_back(first, arrival);
      continue;
    }
    firsts.push_back(arrival);
    if (S_ISREG(arrival->remote.mode) && arrival->remote.size >= kLargeFileBytes)
      start_from(likely_start_of(*arrival, survey, removed), *arrival);
  }
  fetch_arrivals(endpoint, request.directory, firsts, meter);
  for (const auto& [first, other] : others) share_content(*first, *other);
  if (request.only_live) put_off_those_being_rewritten(endpoint, request, survey, arrivals);
}

}  // namespace cjs
