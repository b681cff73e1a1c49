// Brings all that a job needs to its cluster.
#include <fmt/core.h>

#include <list>

#include "base/text.hpp"
#include "stage/cache.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"
#include "stage/recipe.hpp"
#include "stage/scripts.hpp"
#include "stage/stage_out.hpp"
#include "stage/stager_state.hpp"

namespace cjs {
namespace {

class Sender {
 public:
  Sender(StagerState& shared, const Config& config, const Endpoint& endpoint, const JobSpec& job,
         const Progress& progress)
      : shared_(shared),
        config_(config),
        endpoint_(endpoint),
        cluster_(*endpoint.config),
        job_(job),
        progress_(progress) {}

  SentInputs send() {
    manifest_.scope = scope_of(config_, cluster_, job_, shared_.state_directory);
    for (std::size_t index = 0; index < job_.stage_out.size(); ++index) add_stage_out(index);
    std::string targets = note_remote_targets(shared_, endpoint_, job_, manifest_.stage_out);
    for (const std::string& root : manifest_.scope.roots) {
      add_tree(root, path_in_build(root), walk_root(config_, cluster_, job_, manifest_.scope, root));
    }
    for (const std::string& directory : {job_.workdir, job_.start_dir}) {
      if (!directory.empty() && !used_in_place(cluster_, directory)) recipe_.make_directory(path_in_build(directory));
    }
    for (std::size_t index = 0; index < job_.stage_in.size(); ++index) add_stage_in(index);
    std::vector<Parcel*> parcels;
    for (Shipment& shipment : shipments_) {
      for (Parcel& parcel : shipment.parcels) parcels.push_back(&parcel);
    }
    fill_cache(endpoint_, parcels, shared_.packer, shared_.senders, *lease_, meter_);
    for (const Shipment& shipment : shipments_) recipe_.unpack(shipment.directory, shipment.parcels);
    for (const Parcel* parcel : parcels) {
      manifest_.facts.insert(parcel->facts.begin(), parcel->facts.end());
      for (const std::string& path : parcel->unread) notes_.push_back(path + " was not sent: it cannot be read");
    }
    return {recipe_.script(), format_manifest(manifest_), std::move(notes_), std::move(targets), lease_};
  }

 private:
  struct Shipment {
    std::string directory;  // from the copy's
    Tree tree;
    std::vector<Parcel> parcels;
  };

  // What is for this machine's own paths is put there by this process, which is more careful than a cluster's cp.
  void add_stage_out(std::size_t index) {
    const StagedFile& file = job_.stage_out[index];
    const bool is_ours = file.cluster.empty() && used_in_place(cluster_, file.path);
    const StagedFile& store = manifest_.stage_out.emplace_back(is_ours ? file : nearest_store(config_, cluster_, file));
    const JobPath source = stage_out_path(manifest_.scope, cluster_, job_, file);
    recipe_.stage_out(index, source, !source.mirrored && !is_kept_in_place(cluster_, source, store));
  }

  void add_tree(const std::string& top, const std::string& directory, Tree tree) {
    Shipment& shipment = shipments_.emplace_back(Shipment{directory, std::move(tree)});
    shipment.parcels = shared_.packer.divide(top, shipment.tree, meter_);
    notes_.insert(notes_.end(), shipment.tree.notes.begin(), shipment.tree.notes.end());
  }

  void add_stage_in(std::size_t index) {
    const StagedFile& asked = job_.stage_in[index];
    const std::string directory = fmt::format("stage.in.{}", index);
    const std::string item = directory + "/" + kStagedName;
    const JobPath target = stage_in_path(manifest_.scope, cluster_, job_, asked);
    const bool in_spool = !asked.path.starts_with('/');
    const StagedFile store = in_spool ? asked : nearest_store(config_, cluster_, asked);
    if (store.cluster.empty()) {
      add_tree(store.path, directory, walk_stage_in(config_, store.path, shared_.state_directory));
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
      const std::string directory = cache_directory(endpoint_) + "/" + entry;
      lease_->add({"cache/" + entry});
      recipe_.name_cached(entry);
      endpoint_.link->quick(stage_script("stage_cache_reserve " + sh_quote(directory)));
      const RemotePath here{endpoint_, directory + "/" + kStagedName};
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
  std::list<Shipment> shipments_;
  std::vector<std::string> notes_;
};

}  // namespace

SentInputs send_inputs(StagerState& shared, const Config& config, const Endpoint& endpoint, const JobSpec& job,
                       const Progress& progress) {
  try {
    Sender first(shared, config, endpoint, job, progress);
    try {
      return first.send();
    } catch (const NoRoom&) {
      prune_spool(endpoint, std::nullopt);  // while `first` lives, what it has sent or found stays
    }
    return Sender(shared, config, endpoint, job, progress).send();
  } catch (const NoRoom&) {
    prune_spool(endpoint, std::nullopt);  // half of the inputs would only keep other jobs out
    throw;
  }
}

}  // namespace cjs
