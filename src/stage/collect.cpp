// Brings home what a job has made, and says whether that was all (with remote/stage_collect.sh).
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <span>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/inventory.hpp"
#include "stage/merge.hpp"
#include "stage/outputs.hpp"
#include "stage/paths.hpp"
#include "stage/result_fetch.hpp"
#include "stage/result_planner.hpp"
#include "stage/returned.hpp"
#include "stage/stage_out.hpp"
#include "stage/stager_state.hpp"
#include "stage/stayed.hpp"

namespace cjs {
namespace {

std::string shortened(const std::string& path) {
  constexpr std::size_t kShownBytes = 300;
  return path.size() <= kShownBytes ? path : path.substr(0, kShownBytes) + "...";
}

// Directories first, parents before children; then files, the last written last.
bool lands_before(const Arrival* a, const Arrival* b) {
  const auto key = [](const RemoteFile& file) {
    const bool is_file = !S_ISDIR(file.mode);
    return std::tuple(is_file, is_file ? file.modified : 0, is_file ? file.modified_nanoseconds : 0,
                      std::string_view(file.path));
  };
  return key(a->remote) < key(b->remote);
}

class Collector {
 public:
  Collector(StagerState& shared, const Endpoint& endpoint, const JobSpec& job, const CollectRequest& request,
            const Progress& progress)
      : shared_(shared), endpoint_(endpoint), job_(job), request_(request), progress_(progress) {}
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;

  // Only a large file's part is worth keeping for the next try.
  ~Collector() {
    for (const Arrival& arrival : arrivals_) {
      if (arrival.temporary.empty() || (!ended_ && arrival.remote.size >= kLargeFileBytes)) continue;
      unlink(arrival.temporary.c_str());
    }
  }

  Collected collect() {
    try {
      list();
    } catch (const StageIncomplete& failure) {
      note_incomplete(failure.what());
      return finish();
    }
    // Compare first: if a file landed cut short by a stale NFS cache, its full version could not replace it later.
    if (!request_.interim) compare_with_witness();
    planner_.note_links();
    for (std::size_t index = 0; index < stage_out_count(); ++index) add_stage_out(index, found_.stage_outs[index]);
    if (snapshot_) {
      for (const StayedFile& file : snapshot_->stayed) planner_.note_stayed_input(file.path);
    }
    for (const RemoteFile& file : found_.changes.files) planner_.add_result(file);
    if (can_trust_removals()) {
      for (const RemoteFile& file : list_paths(endpoint_, request_.directory, planner_.add_removals()))
        planner_.add_result(file);
    }
    for (const RemoteFile& file : found_.strays.files) planner_.add_stray(file);
    const std::size_t files = arrivals_.size();
    outputs_.plan(found_.outputs.files);
    bring_home(files);
    keep_there();
    if (!request_.interim) tidy_up();
    return finish();
  }

 private:
  std::size_t stage_out_count() const { return request_.interim ? 0 : job_.stage_out.size(); }

  JobPath stage_out_source(std::size_t index) const {
    return stage_out_path(manifest_.scope, *endpoint_.config, job_, job_.stage_out[index]);
  }
  std::string path_there(const JobPath& path) const {
    return path.mirrored ? path_from(request_.directory, "files" + path.path) : path.path;
  }

  // Nothing if it cannot be told.
  std::optional<std::int64_t> count_given() const {
    if (!job_.stage_in.empty() || (!snapshot_ && !manifest_.scope.roots.empty())) return std::nullopt;
    std::int64_t count = 0;
    for (std::size_t part = 0; snapshot_ && part < snapshot_->parcels.size(); ++part) {
      for (const auto& parcel : snapshot_->parcels[part]) count += std::ssize(parcel->files);
    }
    return count;
  }

  void list() {
    std::vector<std::string> stage_outs(stage_out_count());
    for (std::size_t index = 0; index < stage_outs.size(); ++index)
      stage_outs[index] = path_there(stage_out_source(index));
    found_ = take_inventory(endpoint_, request_, stage_outs, count_given());
  }

  // Throws, so that the collection is tried again. On the last try it records the cause instead.
  void note_incomplete(const std::string& cause) {
    if (!request_.last_try) throw StageIncomplete(one_line(cause));
    if (std::ranges::count(left_, cause) == 0) left_.push_back(cause);
  }

  StagedFile store_of(std::size_t index) const {
    StagedFile store =
        manifest_.stage_out.size() == job_.stage_out.size() ? manifest_.stage_out[index] : job_.stage_out[index];
    store.job_path = stage_out_source(index).path;
    if (store.cluster == kSameCluster) store.cluster = endpoint_.config->name;
    return store;
  }

  // Checks that the login node shows all that the compute node saw. A fetched file counts with the size that arrived.
  void compare_with_witness() {
    // Files are marked as done, and moved away, only once all is home.
    if (!witness_ || std::ranges::count(found_.stage_outs, "done", &ListingSection::word) > 0) return;
    std::vector<RemoteFile> files = found_.changes.files;
    files.insert(files.end(), found_.outputs.files.begin(), found_.outputs.files.end());
    for (std::size_t index = 0; index < stage_out_count(); ++index) {
      const JobPath source = stage_out_source(index);
      if (source.mirrored || is_kept_in_place(*endpoint_.config, source, store_of(index))) continue;
      files.insert(files.end(), found_.stage_outs[index].files.begin(), found_.stage_outs[index].files.end());
    }
    std::map<std::string, std::int64_t> sizes;
    for (const Arrival& arrival : arrivals_) {
      if (has_shrunk(arrival)) sizes[path_from(request_.directory, arrival.remote.path)] = arrival.fetched_bytes;
    }
    for (auto file = files.begin(); !sizes.empty() && file != files.end(); ++file) {
      const auto size = sizes.find(path_from(request_.directory, file->path));
      if (size != sizes.end()) file->size = size->second;
    }
    is_as_witnessed_ = has_all_of(*witness_, files, found_.unchanged);
    if (!is_as_witnessed_) note_incomplete(unlike_witness());
  }

  // A site's purge must never pass for the job's own doing, and nor must a listing that lags.
  bool can_trust_removals() {
    if (!snapshot_ || !request_.brings_results) return false;
    const auto is_bait = [](const RemoteFile& file) {
      return is_within(file.path, "./files/" + std::string(kBaitName));
    };
    const bool has_record = (found_.unchanged.flags & FileTally::kWholeListing) != 0;
    const bool is_purged = !has_record || std::ranges::any_of(found_.removed, is_bait);
    const bool is_witnessed = witness_ && (witness_->flags & FileTally::kWholeListing) != 0;
    const bool is_as_witnessed = is_witnessed && witness_->removed == found_.unchanged.removed;
    if (!is_purged && found_.changes.complete && (request_.interim || is_as_witnessed)) return true;
    const bool is_moved = std::ranges::count(found_.stage_outs, "done", &ListingSection::word) > 0;
    if (request_.interim || is_moved || (!request_.began && !witness_)) return false;
    if (!is_purged && is_witnessed && found_.changes.complete) note_incomplete(unlike_witness());
    if (has_record && std::ranges::all_of(found_.removed, is_bait)) return false;
    landing_.notes().push_back(fmt::format(
        "nothing that the job may have removed is removed here: {}",
        is_purged ? endpoint_.config->name + " has purged some of its files" : "its node left no word of that"));
    return false;
  }

  std::string unlike_witness() const {
    return request_.directory + " does not show all that the compute node saw when the script ended";
  }

  static bool has_shrunk(const Arrival& arrival) {
    return S_ISREG(arrival.remote.mode) && arrival.failure.empty() && arrival.fetched_bytes < arrival.remote.size;
  }

  void add_stage_out(std::size_t index, const ListingSection& section) {
    const StagedFile& asked = job_.stage_out[index];
    const JobPath source = stage_out_source(index);
    const StagedFile store = store_of(index);
    if (section.word != "done" && (section.files.empty() || (section.word == "same" && asked.must_be_made))) {
      landing_.notes().push_back("the script did not make " + asked.job_path);
      missing_.push_back(asked.job_path);
      return;
    }
    const bool stays = store.cluster == endpoint_.config->name;
    if (is_kept_in_place(*endpoint_.config, source, store)) {
      in_their_place_.insert(source.path);
      return;
    }
    const bool renamed = stays && source.mirrored && !store.path.starts_with('/') &&
                         (section.files.empty() || section.files[0].path == path_there(source));
    if (renamed) {
      renames_ += fmt::format("stage_keep {} || exit 1\n",
                              sh_words({path_there(source), path_from(endpoint_.spool, store.path)}));
    } else if (section.word != "done" && !copy_out(section, store, asked)) {
      in_their_place_.insert(source.path);
      return;
    }
    marks_ += fmt::format("stage_mark {}\n", index);
    if (source.mirrored) {
      planner_.note_staged_out(source.path);
    } else if (section.word == "new") {
      Cksum listing;
      for (const RemoteFile& file : section.files) listing.add(file.stamp + " " + file.path + "//\n");
      to_clear_[source.path] = fmt::format("stage_clear {}\n", sh_words({source.path, listing.text()}));
    }
  }

  // False if it cannot go there, and so stays with the job's other files.
  bool copy_out(const ListingSection& section, const StagedFile& store, const StagedFile& asked) {
    const RemoteFile& top = section.files[0];
    if (!store.cluster.empty()) {
      const auto refuse = [&](const Error& error) {
        landing_.notes().push_back(fmt::format("{} stays with the job's files: {}", asked.job_path, error.what()));
        missing_.push_back(asked.job_path);
        return false;
      };
      try {
        const StagedOut staged = stage_out_remotely(shared_, endpoint_, top, store, targets_, request_, progress_);
        landing_.notes().push_back(staged.note);
        if (!staged.is_written) in_their_place_.insert(store.job_path);
        return true;
      } catch (const StageRefused& refused) {
        return refuse(refused);
      } catch (const StageIncomplete& failure) {
        if (!request_.last_try && !found_.is_too_deep) throw;
        return refuse(failure);
      }
    }
    std::error_code absent;
    const bool inside =
        store.path.ends_with('/') || (!S_ISDIR(top.mode) && std::filesystem::is_directory(store.path, absent));
    LocalPlace place = planner_.named_place(path_from(store.path, inside ? name_of(store.job_path) : "."),
                                            LocalPlace::Replaces::seen_or_noted);
    while (place.base != "/" && !std::filesystem::exists(place.base, absent)) place.base = parent_of(place.base);
    for (const RemoteFile& file : section.files) {
      if (!is_within(file.path, top.path)) throw Error("cannot list " + top.path + ": the list is not as asked for");
      planner_.add(file, {place.base, place.path + file.path.substr(top.path.size()), place.replaces}, false);
      if (S_ISLNK(file.mode)) planner_.note_link(arrivals_.back().place.path);
      if (S_ISREG(file.mode)) copied_out_.emplace_back(&arrivals_.back(), store.job_path);
    }
    return true;
  }

  // The first `files` arrivals are files; the rest are the script's output. As with PBS, that appears last.
  void bring_home(std::size_t files) {
    std::vector<Arrival*> order;
    for (Arrival& arrival : arrivals_) order.push_back(&arrival);
    std::ranges::sort(std::span(order).first(files), lands_before);
    std::vector<Arrival*> wanted = order;
    order.resize(files);
    std::erase_if(wanted,
                  [](const Arrival* arrival) { return arrival->fails_for_good || arrival->remote.stamp.empty(); });
    for (Arrival* arrival : wanted) arrival->is_surely_empty = is_as_witnessed_ && arrival->remote.size == 0;
    Meter meter(progress_);
    fetch_results(endpoint_, request_, survey_, planner_.removals(), wanted, meter);
    if (!request_.interim && std::ranges::any_of(arrivals_, has_shrunk)) compare_with_witness();

    std::optional<ReturnedFiles> returned;
    if (!request_.interim) returned.emplace(endpoint_, request_, manifest_.scope, arrivals_);
    land_all(std::move(order), meter);
    if (returned) returned->record(shared_, survey_, meter);
  }

  void land_all(std::vector<Arrival*> order, Meter& meter) {
    std::set<std::string> directories;
    for (const Arrival& arrival : arrivals_) directories.insert(parent_of(arrival.asked_path));
    for (const Arrival& removal : planner_.removals())
      directories.insert({parent_of(removal.asked_path), removal.asked_path});
    const NamedLocks::Hold hold(shared_.landings, {directories.begin(), directories.end()}, [&] { meter.advance(0); });
    const std::string trouble = temporary_failure();
    // What a rename took away goes only once what it made is here.
    if (trouble.empty()) merge_.remove(planner_.removals());
    if (trouble.empty() || request_.last_try) std::ranges::copy(outputs_.complete(), std::back_inserter(order));
    land(std::move(order));
    // Subjobs finish on its word.
    if (request_.interim && request_.is_bundle && !lasting_failure().empty()) throw StageIncomplete(lasting_failure());
    if (request_.interim && (trouble.empty() || !request_.is_bundle)) return;
    if (!trouble.empty()) note_incomplete(trouble);
    if (is_repeat_) planner_.clear_temporaries();
    note_what_is_left();
  }

  // Empty if there is none.
  std::string temporary_failure() const {
    for (const Arrival& arrival : arrivals_) {
      if (!arrival.failure.empty() && !arrival.fails_for_good) return failure_of(arrival);
    }
    return found_.is_complete() || found_.is_too_deep
               ? ""
               : "some of the files in " + request_.directory + " cannot be listed";
  }

  // Of an output file; empty if there is none.
  std::string lasting_failure() const {
    const auto failed = std::ranges::find_if(
        arrivals_, [](const Arrival& arrival) { return !arrival.job_id.empty() && arrival.fails_for_good; });
    return failed == arrivals_.end() ? "" : failure_of(*failed);
  }

  std::string failure_of(const Arrival& arrival) const {
    return fmt::format("cannot fetch {}: {}", shortened(path_from(request_.directory, arrival.remote.path)),
                       arrival.failure);
  }

  void note_what_is_left() {
    if (found_.is_too_deep) left_.push_back("some paths in " + request_.directory + " are too long to be listed");
    std::set<std::string> noted(left_.begin(), left_.end());
    for (const Arrival& arrival : arrivals_) {
      if (arrival.is_diverted && !arrival.is_result) missing_.push_back(arrival.asked_path);
      if (!arrival.failure.empty() && noted.insert(failure_of(arrival)).second) left_.push_back(failure_of(arrival));
    }
  }

  void land(std::vector<Arrival*> order) {
    std::erase_if(order, [](const Arrival* arrival) { return !arrival->failure.empty(); });
    const std::string mirror = request_.directory + "/files";
    for (Arrival* arrival : order) {
      if (is_within(arrival->target, mirror)) arrival->target = "/" + path_below(mirror, arrival->target);
      if (S_ISLNK(arrival->remote.mode)) arrival->sums.cksum = cksum_of(arrival->target);
      // In whole seconds, a stamp may stay the same through a change.
      const bool may_change = request_.interim && (arrival->is_result || !request_.is_bundle);
      if (may_change && arrival->remote.stamp.ends_with(".000000000")) arrival->remote.stamp += " or later";
    }
    merge_.land(order);
    ended_ = request_.interim || request_.last_try || temporary_failure().empty();
  }

  void keep_there() {
    const std::vector<StayedFile> stayed = stayed_files(request_, *endpoint_.config, planner_.staying());
    if (stayed.empty()) return;
    try {
      run_in_copy(endpoint_, request_.directory, staying_script(endpoint_, stayed), "cannot keep results there");
    } catch (const StageIncomplete& failure) {
      return note_incomplete(failure.what());
    }
    record_stayed(shared_.store, stayed);
    if (!request_.interim) landing_.notes().push_back(stayed_note(stayed, request_.job_id));
  }

  // Only once all is safe may a staged file be moved or removed.
  void tidy_up() {
    std::string script = left_.empty() ? moves() : "";
    for (const StagedFile& file : job_.stage_in) {
      const JobPath target = stage_in_path(manifest_.scope, *endpoint_.config, job_, file);
      if (!target.mirrored) script += "stage_return " + sh_words({target.path, users_directory(target.path)}) + "\n";
    }
    if (script.empty()) return;
    try {
      run_in_copy(endpoint_, request_.directory, script + ":", "cannot put staged files in place");
    } catch (const StageIncomplete& failure) {
      note_incomplete(failure.what());
    }
  }

  std::string moves() {
    std::string script = marks_ + renames_;
    // An equal file at the destination may be the very same file.
    for (const auto& [arrival, path] : copied_out_) {
      if (!arrival->temporary.empty() || arrival->is_diverted) in_their_place_.insert(path);
    }
    for (const auto& [path, clearing] : to_clear_) {
      if (!in_their_place_.contains(path)) script += clearing;
    }
    return script;
  }

  Collected finish() {
    // If anything was left behind, any stage-out file may be incomplete. All count as missing, so that a flow stops.
    for (std::size_t index = 0; !left_.empty() && index < stage_out_count(); ++index) {
      const std::string& name = job_.stage_out[index].job_path;
      if (std::ranges::count(missing_, name) == 0) missing_.push_back(name);
    }
    Collected collected{
        .notes = left_, .missing = std::move(missing_), .is_whole = left_.empty(), .array_notes = merge_.array_notes};
    outputs_.report(collected);
    collected.notes.insert(collected.notes.end(), landing_.notes().begin(), landing_.notes().end());
    return collected;
  }

  StagerState& shared_;
  const Endpoint& endpoint_;
  const JobSpec& job_;
  const CollectRequest& request_;
  const Progress& progress_;
  const Manifest manifest_ = parse_manifest(request_.manifest);
  const std::optional<FileTally> witness_ = parse_tally(request_.witness);
  const Targets targets_{job_.stage_out.empty() ? "" : job_.targets_seen};
  const std::shared_ptr<const Snapshot> snapshot_ =
      manifest_.snapshot.empty() ? nullptr : shared_.snapshots.load(SnapshotRef::parse(manifest_.snapshot).id);
  Landing landing_{request_, job_.workdir, shared_.state_directory};
  MergeSurvey survey_{shared_.ledger, shared_.saved, shared_.aside, request_, job_, manifest_, snapshot_.get()};
  Merge merge_{survey_, shared_.ledger, shared_.aside, landing_, request_, job_};
  const bool is_repeat_ = !shared_.ledger.job_id_of(request_.directory).empty();
  Inventory found_;
  ResultPlanner planner_{endpoint_, job_, request_, manifest_, found_, landing_, survey_};
  std::deque<Arrival>& arrivals_ = planner_.arrivals();
  Outputs outputs_{endpoint_, job_, request_, planner_, landing_, survey_};
  std::vector<std::string> left_;  // notes on what could not be brought home
  bool is_as_witnessed_ = false;
  bool ended_ = false;
  std::vector<std::string> missing_;
  std::set<std::string> in_their_place_;
  std::map<std::string, std::string> to_clear_;
  std::vector<std::pair<const Arrival*, std::string>> copied_out_;
  std::string marks_;
  std::string renames_;
};

}  // namespace

Collected collect_results(StagerState& shared, const Endpoint& endpoint, const JobSpec& job,
                          const CollectRequest& request, const Progress& progress) {
  // A bundle's last subjob changes from one collection to the next, but the names that its files have got must not.
  CollectRequest named = request;
  if (const std::string first = request.is_bundle ? shared.ledger.job_id_of(request.directory) : ""; !first.empty())
    named.job_id = first;
  return Collector(shared, endpoint, job, named, progress).collect();
}

}  // namespace cjs
