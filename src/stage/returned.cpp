#include "stage/returned.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "stage/identity.hpp"
#include "stage/paths.hpp"
#include "stage/scripts.hpp"
#include "stage/spool.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kMaxArchiveBytes = 4 << 20;

std::vector<Parcel> packs_of(std::vector<LocalFile> files) {
  std::ranges::sort(files, {}, &LocalFile::name);
  std::vector<Parcel> packs;
  std::int64_t bytes = 0;
  for (LocalFile& file : files) {
    if (packs.empty() || packs.back().files.size() == kNamesPerCommand || packs.back().size > kMaxArchiveBytes)
      packs.emplace_back();
    packs.back().size += file.size;
    bytes += file.size;
    packs.back().files.push_back(std::move(file));
  }
  // Sending so little costs less than keeping it.
  if (bytes < kLargeFileBytes) packs.clear();
  return packs;
}

std::string label_of(const Parcel& pack) {
  Digest digest;
  for (const LocalFile& file : pack.files) {
    digest.add(
        fmt::format("{:o} {} {} {}//", (file.mode & (S_IFMT | 0777)) | S_IRUSR, file.modified, file.cksum, file.name));
  }
  return digest.finish();
}

std::string archiving(const Parcel& pack) {
  std::vector<std::string> names;
  Cksum sums;
  for (const LocalFile& file : pack.files) {
    names.push_back("./" + file.name);
    sums.add(fmt::format("{} {}\n", file.cksum, names.back()));
  }
  return fmt::format("stage_cache_results {} {}\n", sh_words({label_of(pack), sums.text()}), sh_words(names));
}

}  // namespace

std::uint64_t archive_key(const Endpoint& endpoint, const Parcel& pack) {
  return std::stoull(digest_of(endpoint.config->name + endpoint.spool + label_of(pack)).substr(0, 16), nullptr, 16);
}

ReturnedFiles::ReturnedFiles(const Endpoint& endpoint, const CollectRequest& request, const Scope& scope,
                             const std::deque<Arrival>& arrivals)
    : endpoint_(endpoint), root_(scope.roots.empty() ? "" : scope.roots.front()) {
  std::vector<LocalFile> small;
  std::string script;
  for (const Arrival& arrival : arrivals) {
    const RemoteFile& file = arrival.remote;
    if (!arrival.is_result || !S_ISREG(file.mode) || !arrival.failure.empty()) continue;
    if (arrival.fetched_bytes >= kLargeFileBytes && !arrival.sums.name.empty()) {
      large_.push_back(&arrival);
      script += "stage_cache_result " + sh_words({file.path, arrival.sums.name}) + "\n";
    } else if (arrival.sums.name.empty() && !arrival.has_other_names && arrival.place.base == root_ &&
               (file.mode & 07000) == 0 && file.path == "./files" + arrival.asked_path) {
      small.push_back({.name = path_below(root_, arrival.asked_path),
                       .mode = file.mode,
                       .size = arrival.fetched_bytes,
                       .modified = file.modified,
                       .cksum = arrival.sums.cksum});
    }
  }
  // An archive for each bundle would fill the cache with inodes.
  if (!request.is_bundle) packs_ = packs_of(std::move(small));
  if (!packs_.empty()) script += "cd " + sh_quote("./files" + root_) + " || exit\n";
  for (const Parcel& pack : packs_) script += archiving(pack);
  if (script.empty()) return;
  script = fmt::format("stage_cache={}\ncd {} && mkdir -p \"$stage_cache/part\" || exit\n{}",
                       sh_quote(cache_directory(endpoint)), sh_quote(request.directory), script);
  reply_ = start_script(endpoint, stage_script(script), std::chrono::hours(1));
}

void ReturnedFiles::record(StagerState& shared, const MergeSurvey& survey, Meter& meter) {
  if (!reply_.valid()) return;
  std::vector<std::string> lines = split(meter.await(std::move(reply_)).output, '\n');
  std::map<std::uint64_t, Sums> sums;
  for (const Arrival* arrival : large_) {
    struct stat here {};
    const Landed* row = survey.earlier(arrival->asked_path);
    if (row != nullptr && row->verdict != Verdict::join && lstat(row->place.c_str(), &here) == 0 &&
        mark_of(here) == row->mark) {
      sums[identity_of(here)] = arrival->sums;
    }
  }
  lines.resize(packs_.size());
  for (std::size_t index = 0; index < packs_.size(); ++index) {
    const std::vector<std::string> words = split_words(lines[index]);
    if (words.size() != 2 || !parse_integer(words[0]) || !parse_integer(words[1])) continue;
    sums[archive_key(endpoint_, packs_[index])] = {words[1] + "-" + label_of(packs_[index]), words[0] + " " + words[1]};
  }
  if (!sums.empty()) shared.saved.note_sums(sums);
  if (!packs_.empty()) shared.snapshots.keep_together(root_, std::move(packs_));
}

}  // namespace cjs
