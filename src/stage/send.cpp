// Brings all that a job needs to its cluster.
#include <fmt/format.h>

#include <list>

#include "base/text.hpp"
#include "stage/cache.hpp"
#include "stage/checksum.hpp"
#include "stage/manifest.hpp"
#include "stage/paths.hpp"
#include "stage/recipe.hpp"
#include "stage/scripts.hpp"
#include "stage/stage_out.hpp"
#include "stage/stager_state.hpp"
#include "stage/supply.hpp"

namespace cjs {
namespace {

class Sender {
 public:
  Sender(StagerState& shared, const Config& config, const Endpoint& endpoint, const JobSpec& job,
         const Progress& progress, const std::string& snapshot)
      : shared_(shared),
        config_(config),
        endpoint_(endpoint),
        cluster_(*endpoint.config),
        job_(job),
        progress_(progress),
        manifest_{.snapshot = snapshot} {}

  SentInputs send(const Supplier& supplier) {
    open_snapshot();
    for (std::size_t index = 0; index < job_.stage_out.size(); ++index) add_stage_out(index);
    std::string targets = note_remote_targets(shared_, endpoint_, job_, manifest_.stage_out);
    if (snapshot_) add_snapshot();
    if (supplier) supplier({recipe_, *lease_, notes_, [this](const std::string& path) { return is_in_copy(path); }});
    for (const std::string& directory : {job_.workdir, job_.start_dir}) {
      if (!directory.empty() && !used_in_place(cluster_, directory)) recipe_.make_directory(path_in_build(directory));
    }
    for (std::size_t index = 0; index < job_.stage_in.size(); ++index) add_stage_in(index);
    std::vector<Parcels*> parcels;
    for (Shipment& shipment : shipments_) parcels.push_back(&shipment.parcels);
    try {
      fill_cache(endpoint_, parcels, shared_.saved, shared_.senders, *lease_, meter_);
    } catch (const InputsChanged& changed) {
      if (snapshot_ && snapshot_->find(changed.path) != nullptr) throw;
      throw Error(changed.path + " changed while it was being sent");  // a stage-in file, which the next try reads anew
    }
    for (const Shipment& shipment : shipments_) {
      recipe_.unpack(shipment.directory, shipment.parcels);
      for (const auto& parcel : shipment.is_staged ? shipment.parcels : Parcels()) {
        for (const LocalFile& file : parcel->files) manifest_.facts.insert(seen_fact(file.path, file.mode, file.cksum));
      }
    }
    const auto leases =
        std::make_shared<std::pair<std::shared_ptr<const void>, std::shared_ptr<const void>>>(lease_, snapshot_);
    return {recipe_.script(), format_manifest(manifest_), std::move(notes_), std::move(targets), leases};
  }

 private:
  struct Shipment {
    std::string directory;  // from the copy's
    Parcels parcels;
    bool is_staged = false;
  };

  bool is_in_copy(const std::string& path) const {
    const std::string* root = manifest_.scope.root_of(path);
    if (root != nullptr && *root == path) return true;
    const bool is_sent = root != nullptr || manifest_.scope.root_of(job_.workdir) != nullptr;
    return snapshot_ && is_sent && snapshot_->find(path) != nullptr;
  }

  void open_snapshot() {
    Scope& scope = manifest_.scope = scope_of(config_, cluster_, job_, shared_.state_directory);
    const SnapshotRef reference = SnapshotRef::parse(manifest_.snapshot);
    if (scope.roots.empty()) return manifest_.snapshot.clear();
    if (reference.nanoseconds != 0 && !(snapshot_ = shared_.snapshots.load(reference.id))) {
      throw InputsChanged("the snapshot of its files has gone from " + shared_.state_directory, "");
    }
    // As when a cluster has stopped sharing the directory.
    const auto has_it = [&](const std::string& directory) {
      return directory.empty() || used_in_place(cluster_, directory) ||
             snapshot_->scope.root_of(path_from("/", directory)) != nullptr;
    };
    if (!snapshot_ || !has_it(job_.workdir) || !has_it(job_.start_dir)) {
      const auto taken = shared_.take_snapshot(config_, cluster_, job_);
      snapshot_ = taken.first;
      manifest_.snapshot = taken.second.text();
    }
    scope.roots = snapshot_->scope.roots;
    std::erase_if(scope.roots, [&](const std::string& root) { return used_in_place(cluster_, root); });
    if (scope.root_of(job_.workdir) != nullptr) scope.beside = snapshot_->scope.beside;
  }

  void add_snapshot() {
    const bool has_workdir = manifest_.scope.root_of(job_.workdir) != nullptr;
    for (std::size_t index = 0; index < snapshot_->parts.size(); ++index) {
      const Snapshot::Part& part = snapshot_->parts[index];
      if (!has_workdir && manifest_.scope.root_of(part.path) == nullptr) continue;
      part.links.empty() ? add_part(part, snapshot_->parcels[index]) : add_data_set(part, snapshot_->parcels[index]);
    }
    recipe_.set_bait(oldest_, largest_ < kLargeFileBytes ? 0 : largest_);
    notes_ = snapshot_->notes;
    if (!has_workdir) return;
    for (const std::string& directory : snapshot_->directories) {
      if (!used_in_place(cluster_, directory)) recipe_.make_empty_directory(directory);
    }
    for (const StayedFile& file : snapshot_->stayed) {
      if (used_in_place(cluster_, file.path)) continue;
      const auto [source, kept] = bring_intermediate({file.path, file.cluster, file.remote});
      recipe_.require(source, kept);
      recipe_.copy(source, path_in_build(file.path), kept.bytes());
    }
  }

  // What only some clusters share is in the snapshot, and is a link on those.
  void add_part(const Snapshot::Part& part, Parcels parcels) {
    std::vector<std::string> shared;
    for (const std::string& path : cluster_.shared_paths) {
      const LocalFile* file = snapshot_->find(is_within(part.path, path) ? part.path : path);
      if (file != nullptr && is_within(file->path, part.path) && file->target_there != file->path)
        shared.push_back(file->path);
    }
    const auto is_shared = [&](const LocalFile& file) { return used_in_place(cluster_, file.path); };
    if (!shared.empty() && parcels.back()->kind != Parcel::Kind::hard_links) {
      std::erase_if(parcels, [&](const auto& parcel) { return std::ranges::all_of(parcel->files, is_shared); });
    }
    // An outer link comes last, so that nothing is removed through it.
    std::ranges::sort(shared, std::greater());
    for (const std::string& path : shared) recipe_.link(path, path);
    for (const auto& parcel : parcels) {
      for (const LocalFile& file : parcel->files) {
        if (!S_ISDIR(file.mode)) oldest_ = std::min(oldest_, file.modified);
        largest_ = std::max(largest_, file.size);
      }
    }
    shipments_.push_back({path_in_build(part.origin), std::move(parcels)});
  }

  void add_data_set(const Snapshot::Part& part, Parcels parcels) {
    const bool is_shared =
        std::ranges::all_of(part.links, [&](const std::string& path) { return used_in_place(cluster_, path); });
    const std::string directory = is_shared ? "" : bring_data_set(std::move(parcels));
    for (const std::string& path : part.links) recipe_.link(directory + path, path);
  }

  // It is named for its files' identities, so that it need not be read to be found.
  std::string bring_data_set(Parcels parcels) {
    std::map<std::string_view, std::string> facts;
    for (const auto& parcel : parcels) {
      for (const LocalFile& file : parcel->files)
        facts[file.name] = fmt::format("{} {}", file.identity, parcel->is_pack() ? file.cksum : "");
    }
    Digest digest;
    for (const auto& [name, fact] : facts) digest.add(fmt::format("{}//{}\n", name, fact));
    const std::string entry = "d-" + digest.finish();
    const RemotePath place{endpoint_, reserve_in_cache(entry)};
    const NamedLocks::Hold hold(shared_.senders, {spool_key(endpoint_) + " " + entry}, [&] { meter_.advance(0); });
    Kept kept = inspect_kept(place);
    if (kept.seal.empty() || !kept.is_whole()) {
      unpack_read_only(shared_, endpoint_, place.path, parcels, *lease_, meter_);
      kept = seal_kept(place, false);
    }
    recipe_.require(place.path, kept);
    return place.path;
  }

  // Returns the path for what the entry is to hold.
  std::string reserve_in_cache(const std::string& entry) {
    const std::string directory = cache_directory(endpoint_) + "/" + entry;
    lease_->add({"cache/" + entry});
    recipe_.name_cached(entry);
    endpoint_.link->quick(stage_script("stage_cache_reserve " + sh_quote(directory)));
    return directory + "/" + kStagedName;
  }

  // What is for this machine's own paths is put there by this process, which is more careful than a cluster's cp.
  void add_stage_out(std::size_t index) {
    const StagedFile& file = job_.stage_out[index];
    const bool is_ours = file.cluster.empty() && used_in_place(cluster_, file.path);
    const StagedFile& store = manifest_.stage_out.emplace_back(is_ours ? file : nearest_store(config_, cluster_, file));
    const JobPath source = stage_out_path(manifest_.scope, cluster_, job_, file);
    if (file.must_be_made && source.mirrored) recipe_.make_empty_directory(parent_of(source.path));
    recipe_.stage_out(index, source, !source.mirrored && !is_kept_in_place(cluster_, source, store));
  }

  void add_stage_in(std::size_t index) {
    const StagedFile& asked = job_.stage_in[index];
    const std::string directory = fmt::format("stage.in.{}", index);
    const std::string item = directory + "/" + kStagedName;
    const JobPath target = stage_in_path(manifest_.scope, cluster_, job_, asked);
    const bool in_spool = !asked.path.starts_with('/');
    const StagedFile store = in_spool ? asked : nearest_store(config_, cluster_, asked);
    if (store.cluster.empty()) {
      Tree tree = walk_stage_in(config_, store.path, shared_.state_directory);
      shipments_.push_back({directory, shared_.snapshots.pin(store.path, tree), true});
      notes_.insert(notes_.end(), tree.notes.begin(), tree.notes.end());
    } else {
      const auto [source, kept] = in_spool ? bring_intermediate(store) : bring_remote(asked, store);
      recipe_.require(source, kept);
      if (!target.mirrored && source == target.path) return;
      recipe_.copy(source, item, kept.bytes());
    }
    recipe_.stage_in(item, target);
  }

  std::pair<std::string, Kept> bring_intermediate(const StagedFile& store) {
    const CachedInput brought = shared_.bring_intermediate(endpoint_, store, progress_);
    notes_.push_back(transfer_note(brought.from, cluster_.name, brought.moved));
    return {path_from(endpoint_.spool, store.path), brought.kept};
  }

  // Another cluster's file is cached under a name that changes with it.
  std::pair<std::string, Kept> bring_remote(const StagedFile& asked, const StagedFile& store) {
    const std::string path = path_from("/", store.path);
    const std::string name = (asked.cluster.empty() ? "" : asked.cluster + ":") + asked.path;
    const std::string what = "cannot stage in " + name;
    const StageRefused absent(what + ": No such file or directory");
    if (store.cluster == cluster_.name) {
      const Reply reply = endpoint_.link->quick(stage_script("stage_check_access " + sh_quote(path)));
      if (reply.status != 0 && !exists_at(endpoint_, path)) throw StageRefused(absent);
      if (reply.output == "closed\n") throw StageRefused(what + ": Permission denied");
      const bool own = asked.cluster == cluster_.name || (asked.cluster.empty() && used_in_place(cluster_, path));
      if (!own || !asked.cluster.empty()) {
        notes_.push_back(transfer_note(name, cluster_.name, {own ? TransferMethod::none : TransferMethod::filesystem}));
      }
      return {path, {}};
    }
    std::pair<std::string, Kept> copy;
    StagerState::involving(store.cluster, [&] {
      const Endpoint source = shared_.find_endpoint(store.cluster);
      const std::string facts = output_of(run_listing(*source.link, "list_named " + sh_quote(path)), what);
      if (facts.empty() && !exists_at(source, path)) throw StageRefused(absent);
      if (facts.empty()) throw StageWaits(what + ": it cannot be listed");
      const std::string entry = "r-" + digest_of(store.cluster + ":" + facts);
      const RemotePath here{endpoint_, reserve_in_cache(entry)};
      const CachedInput brought =
          shared_.bring_to_cache({source, path}, here, tally_of(parse_listing(facts)[0].files), progress_);
      notes_.push_back(transfer_note(name, cluster_.name, brought.moved));
      copy = {here.path, brought.kept};
    });
    return copy;
  }

  StagerState& shared_;
  const Config& config_;
  const Endpoint& endpoint_;
  const ClusterConfig& cluster_;
  const JobSpec& job_;
  const Progress& progress_;
  Meter meter_{progress_};
  std::shared_ptr<PruneGuard> lease_ = std::make_shared<PruneGuard>(endpoint_);
  Recipe recipe_{cache_directory(endpoint_)};
  Manifest manifest_;
  std::shared_ptr<const Snapshot> snapshot_;
  Seconds oldest_ = now();  // of the files in the copy
  std::int64_t largest_ = 0;
  std::list<Shipment> shipments_;
  std::vector<std::string> notes_;
};

}  // namespace

void unpack_read_only(StagerState& shared, const Endpoint& endpoint, const std::string& directory, Parcels& parcels,
                      PruneGuard& lease, Meter& meter) {
  fill_cache(endpoint, {&parcels}, shared.saved, shared.senders, lease, meter);
  std::int64_t bytes = 0;
  for (const auto& parcel : parcels) bytes += parcel->size;
  const std::string script = stage_script(data_set_script(cache_directory(endpoint), directory, parcels));
  output_of(meter.await(start_script(endpoint, script, time_limit(bytes) + std::chrono::hours(1))),
            "cannot unpack the read-only files");
}

SentInputs send_inputs(StagerState& shared, const Config& config, const Endpoint& endpoint, const JobSpec& job,
                       const Progress& progress, const std::string& snapshot, const Supplier& supplier) {
  try {
    Sender first(shared, config, endpoint, job, progress, snapshot);
    try {
      return first.send(supplier);
    } catch (const NoRoom&) {
      prune_spool(endpoint, std::nullopt);  // while `first` lives, what it has sent or found stays
    }
    return Sender(shared, config, endpoint, job, progress, snapshot).send(supplier);
  } catch (const NoRoom&) {
    prune_spool(endpoint, std::nullopt);  // half of the inputs would only keep other jobs out
    throw;
  }
}

}  // namespace cjs
