#include "stage/merge_survey.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/disk.hpp"
#include "stage/identity.hpp"
#include "stage/landing.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// A job is given no setuid bit, and may read all that it is given.
unsigned mode_in_job(unsigned mode) { return (mode & (S_IFMT | 0777)) | S_IRUSR; }

bool holds_a_version(const Landed& row) { return row.verdict != Verdict::remove && row.verdict != Verdict::keep; }

std::string target_at(const std::string& path) {
  std::error_code no_link;
  return std::filesystem::read_symlink(path, no_link);
}

// With its end, if it has one.
std::string first_line_of(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const std::string start = file ? read_some(file.get(), 64 << 10, path) : "";
  return start.substr(0, start.find('\n') + 1);
}

}  // namespace

MergeSurvey::MergeSurvey(Ledger& ledger, SavedFiles& saved, const SetAside& aside, const CollectRequest& request,
                         const JobSpec& job, const Manifest& manifest, const Snapshot* snapshot)
    : ledger_(ledger),
      saved_(saved),
      aside_(aside),
      request_(request),
      job_(job),
      manifest_(manifest),
      snapshot_(snapshot),
      earlier_(ledger.rows_of(request.directory)) {}

std::string MergeSurvey::name_for(const Arrival& arrival) {
  return arrival.is_result ? arrival.asked_path : "//" + arrival.remote.path + "//" + arrival.asked_path;
}

const Landed* MergeSurvey::earlier(const std::string& name) const {
  const auto found = earlier_.find(name);
  return found == earlier_.end() ? nullptr : &found->second;
}

bool MergeSurvey::is_appended_to(const std::string& path) {
  if (!writing_) writing_.emplace(job_);
  return writing_->way_of(path) >= Writing::Way::appended;
}

void MergeSurvey::refresh() {
  plain_directories_.clear();
  if (snapshot_ != nullptr || request_.append_output || request_.is_bundle) ledger_.settle();
  if (snapshot_ != nullptr) contested_ = ledger_.contested_since(taken_.landings);
}

// No link below the base is followed.
std::optional<struct stat> MergeSurvey::status_of(const LocalPlace& place) {
  struct stat status {};
  const auto [known, is_new] = plain_directories_.try_emplace(place.base + "//" + parent_of(place.path), true);
  for (std::string directory = parent_of(place.path); is_new && directory.size() > place.base.size();
       directory = parent_of(directory)) {
    known->second = known->second && lstat(directory.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  }
  return known->second && lstat(place.path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

MergeSurvey::Base MergeSurvey::base_of(const Arrival& arrival) const {
  using enum LocalPlace::Replaces;
  if (const Landed* own = earlier(name_for(arrival))) {
    return holds_a_version(*own) ? Base{own->mode, own->size, own->cksum, nullptr, own} : Base{};
  }
  const bool may_be_given = arrival.place.replaces == seen || arrival.place.replaces == seen_or_noted;
  const LocalFile* file = may_be_given ? given(arrival.place.path) : nullptr;
  if (file == nullptr) return {};
  const LocalFile& content = snapshot_->first_of(*file);
  return {file->mode, content.size,
          content.cksum.empty() ? saved_.sums_of(content.identity).value_or(Sums{}).cksum : content.cksum, file};
}

// Whether `file`, or a link to `target`, is a stage-in file as it was sent; in format 1, any file.
bool MergeSurvey::is_in_manifest(const std::string& given_path, unsigned mode, const std::string& file,
                                 const std::string& target) const {
  if (manifest_.facts.empty()) return false;
  const std::string sum = manifest_.format == 1 ? (S_ISLNK(mode) ? digest_of(target) : digest_at(file))
                                                : (S_ISLNK(mode) ? cksum_of(target) : cksum_at(file, INT64_MAX));
  return manifest_.facts.contains(seen_fact(given_path, mode, sum)) ||
         manifest_.facts.contains(delivered_fact(given_path, mode, sum));
}

void MergeSurvey::find_owner(const Arrival& arrival, const Base& base, Finding& found) {
  using enum LocalPlace::Replaces;
  const std::string& path = arrival.place.path;
  const LocalPlace::Replaces replaces = arrival.place.replaces;
  const struct stat& here = *found.here;
  Here& owner = found.facts.here = Here::as_given;
  if (base.given != nullptr && base.given->settled && identity_of(here) == base.given->identity) return;
  const bool is_joined = base.own != nullptr && base.own->verdict == Verdict::join;
  found.is_own = base.own != nullptr && !is_joined && base.own->mark == mark_of(here);
  if (found.is_own) return;

  const auto maker =
      base.own != nullptr || (arrival.is_result && snapshot_ != nullptr) ? ledger_.maker_of(path) : std::nullopt;
  if (maker && arrival.is_result && maker->mark == mark_of(here) && maker->sequence > taken_.landings) {
    const auto was_before = [](std::int64_t deleted_at, std::int64_t number) {
      return deleted_at != 0 && number > deleted_at;
    };
    owner = was_before(maker->deleted_at, request_.job.number) ? Here::superseded
            : was_before(request_.deleted_at, maker->number)   ? Here::by_successor
                                                               : Here::by_peer;
    found.peer = maker;
    return;
  }
  // As when it was cut off while it grew.
  found.is_own = base.own != nullptr && !is_joined && maker && maker->sequence == base.own->sequence &&
                 here.st_ino == base.own->inode && here.st_size >= base.size && S_ISREG(arrival.remote.mode) &&
                 cksum_at(path, here.st_size) == cksum_at(arrival.temporary, here.st_size);
  if (found.is_own) return;
  const std::string target = S_ISLNK(here.st_mode) ? target_at(path) : "";
  if (!base.cksum.empty() && !is_joined && mode_in_job(here.st_mode) == mode_in_job(base.mode) &&
      (S_ISLNK(here.st_mode) ? cksum_of(target) == base.cksum
                             : here.st_size == base.size && cksum_at(path, base.size) == base.cksum)) {
    return;
  }
  if ((replaces == noted || replaces == seen_or_noted) && targets_.has(path, here)) return;
  if ((replaces == seen || replaces == seen_or_noted) && is_in_manifest(path, here.st_mode, path, target)) return;
  // An earlier try had judged it so, and has changed its identity by giving it a second name.
  const std::string& job_id = arrival.job_id.empty() ? request_.job_id : arrival.job_id;
  if (replaces != nothing && !aside_.where_is(SetAside::describe(job_id, job_.workdir, path, here)).empty()) return;
  const bool was_not_given = replaces == seen && base.mode == 0 && snapshot_ != nullptr;
  const bool was_there =
      was_not_given && ((maker && maker->mark == mark_of(here)) ||
                        (snapshot_->leaves_out(path) && nanoseconds_of(here.st_ctim) <= taken_.nanoseconds));
  owner = was_there ? Here::superseded : Here::users;
}

// Inputs are listed as changed if stage.listing was lost, or if only the number of their names has changed.
bool MergeSurvey::is_unchanged(const Arrival& arrival, const Base& base, const Finding& found) const {
  const RemoteFile& file = arrival.remote;
  const auto was_sent_as = [&](const std::string& path) {
    return is_in_manifest(path, file.mode & (S_IFMT | 0777), arrival.temporary, arrival.target) ||
           (found.here && mode_in_job(found.here->st_mode) == mode_in_job(file.mode) &&
            is_in_manifest(path, found.here->st_mode, arrival.temporary, arrival.target));
  };
  if (!arrival.staged_in.empty() && was_sent_as(arrival.staged_in)) return true;
  if (!arrival.is_result) return false;
  const bool has_whole_second = file.modified_nanoseconds == 0;
  if (base.own != nullptr) {
    return base.cksum == arrival.sums.cksum && base.mode == file.mode && found.facts.here != Here::as_given;
  }
  if (base.given == nullptr) {
    if (!found.here) return false;
    const std::string target = target_at(arrival.place.path);
    if (S_ISLNK(file.mode) && target.starts_with('/') &&
        path_from(parent_of(arrival.place.path), arrival.target) == target)
      return true;
    return (found.facts.here != Here::as_given || (found.here->st_mtime == file.modified && has_whole_second)) &&
           was_sent_as(arrival.place.path);
  }
  if (S_ISLNK(file.mode)) return arrival.target == base.given->target_there || arrival.target == base.given->target;
  // One that has gained a name lands with that one, so that they are one file here too.
  if (arrival.has_other_names && found.facts.here == Here::as_given) return false;
  return arrival.sums.cksum == base.cksum && mode_in_job(file.mode) == mode_in_job(base.mode) &&
         file.modified == base.given->modified && has_whole_second;
}

void MergeSurvey::find_change(const Arrival& arrival, const Base& base, Finding& found) {
  MergeCase& facts = found.facts;
  const std::string& path = arrival.place.path;
  facts.change = base.mode == 0 ? Change::made : Change::changed;
  const bool are_files = found.here && S_ISREG(found.here->st_mode) && S_ISREG(arrival.remote.mode);
  found.only_grows = are_files && found.is_own && (found.here->st_mode & 0777) == (arrival.remote.mode & 0777) &&
                     !arrival.has_other_names && found.here->st_size <= arrival.fetched_bytes &&
                     cksum_at(path, INT64_MAX) == cksum_at(arrival.temporary, found.here->st_size);
  if (arrival.appends && are_files && facts.here != Here::as_given && access(path.c_str(), R_OK) == 0) {
    facts.change = Change::made;
    facts.is_appended_to = true;
    // It has grown since it was added, as when its end was recorded late.
    if (base.own != nullptr && cksum_at(arrival.temporary, base.size) == base.cksum) found.addition_start = base.size;
  }
  // Without a snapshot, or for a staged file, the job's own lines cannot be told from those that it was given.
  if (!are_files || found.is_own || !arrival.is_result || snapshot_ == nullptr || arrival.was_staged_in) return;
  if (!writing_) writing_.emplace(job_);
  const Writing::Way way = writing_->way_of(arrival.asked_path);
  const bool was_joined = base.own != nullptr && base.own->verdict == Verdict::join;
  facts.is_appended_to = way >= Writing::Way::appended || was_joined;
  if (facts.change == Change::made) {
    const std::string header = way == Writing::Way::appended_after_header ? first_line_of(arrival.temporary) : "";
    if (!header.empty() && header == first_line_of(path)) found.addition_start = std::ssize(header);
    return;
  }
  // Any content begins with an empty file's.
  const bool may_be_appended =
      facts.is_appended_to || (way == Writing::Way::unknown && base.size > 0 && facts.here == Here::by_peer);
  if (!may_be_appended || !S_ISREG(base.mode) || arrival.fetched_bytes < base.size + (facts.is_appended_to ? 0 : 1) ||
      cksum_at(arrival.temporary, base.size) != base.cksum) {
    return;
  }
  facts.change = Change::appended;
  found.addition_start = base.size;
  facts.here_has_base = facts.here == Here::as_given || cksum_at(path, base.size) == base.cksum;
}

Finding MergeSurvey::look_at(Arrival& arrival) {
  const Base base = base_of(arrival);
  if (base.own != nullptr && base.own->place != arrival.place.path) {
    arrival.place.path = base.own->place;
    if (!is_within(arrival.place.path, arrival.place.base)) arrival.place.base = parent_of(arrival.place.path);
  }
  Finding found{.here = status_of(arrival.place)};
  MergeCase& facts = found.facts;
  facts.is_dropping = arrival.is_result && is_dropping(arrival.place.path);
  if (found.here && !S_ISREG(found.here->st_mode) && !S_ISLNK(found.here->st_mode)) {
    facts.here = Here::users;
  } else if (found.here) {
    find_owner(arrival, base, found);
  } else {
    facts.is_contested = arrival.is_result && contested_.contains(arrival.place.path);
  }
  found.is_unchanged = is_unchanged(arrival, base, found);
  if (found.is_unchanged) return found;
  find_change(arrival, base, found);
  facts.is_equal = facts.here >= Here::users && facts.here != Here::superseded &&
                   has_same_content(arrival, arrival.place.path, *found.here);
  return found;
}

Finding MergeSurvey::look_at_removal(const Arrival& removal) {
  Finding found{.facts = {.change = Change::removed, .is_dropping = is_dropping(removal.place.path)},
                .here = status_of(removal.place)};
  // A file of another kind has taken its name, which is not the job's doing.
  if (found.here && S_ISDIR(found.here->st_mode) != S_ISDIR(removal.remote.mode)) found.here.reset();
  if (found.here && S_ISDIR(removal.remote.mode)) found.facts.here = Here::as_given;
  if (found.here && !S_ISDIR(removal.remote.mode)) find_owner(removal, base_of(removal), found);
  return found;
}

}  // namespace cjs
