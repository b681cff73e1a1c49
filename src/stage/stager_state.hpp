// What all of a Stager's calls share, and the functions that send inputs and collect results.
#pragma once

#include <string>

#include "stage/move.hpp"
#include "stage/named_locks.hpp"
#include "stage/seal.hpp"
#include "stage/set_aside.hpp"
#include "stage/snapshot_store.hpp"
#include "stage/spool.hpp"

namespace cjs {

struct CachedInput {
  Kept kept;
  Moved moved;
  std::string from;  // an intermediate's name for transfer_note()
};

struct StagerState {
  std::string state_directory;
  EndpointFinder find_endpoint;
  std::function<std::vector<std::string>()> in_use;
  FileStore store{state_directory};
  SavedFiles saved{store, state_directory};
  SnapshotStore snapshots{store, saved};
  Ledger ledger{store};
  SetAside aside{store, state_directory};
  Mover mover;
  NamedLocks senders;
  NamedLocks landings;
  std::atomic<std::int64_t> next_pruning = 0;

  Contents find_contents_for(const Config& config, const ClusterConfig& cluster, const JobSpec& job, bool is_eligible,
                             bool explains);
  std::pair<std::shared_ptr<const Snapshot>, SnapshotRef> take_snapshot(const Config& config,
                                                                        const ClusterConfig& cluster,
                                                                        const JobSpec& job);
  std::set<std::string> snapshots_in_use() const;
  // Without `keeps_latest`, those go too that only make the next qsub quick.
  void prune_snapshots(bool keeps_latest);

  // Runs work that involves another cluster, whose LinkError must not pass for one of the job's own cluster.
  static void involving(const std::string& cluster, const std::function<void()>& work);
  // Puts another cluster's file in the cache, at a path that changes with it. `tally` is the original's.
  CachedInput bring_to_cache(const RemotePath& from, const RemotePath& to, const std::string& tally,
                             const Progress& progress);
  // As Stager::replicate().
  CachedInput bring_intermediate(const Endpoint& endpoint, const StagedFile& file, const Progress& progress);
};

// "hamel:/data/x to vector: 50.0 MB, pushed directly over SSH"
std::string transfer_note(const std::string& from, const std::string& to, const Moved& moved);

SentInputs send_inputs(StagerState& shared, const Config& config, const Endpoint& endpoint, const JobSpec& job,
                       const Progress& progress, const std::string& snapshot, const Supplier& supplier);
// Sends what the cache lacks of the parcels, and makes `directory` of them.
void unpack_read_only(StagerState& shared, const Endpoint& endpoint, const std::string& directory, Parcels& parcels,
                      PruneGuard& lease, Meter& meter);
Collected collect_results(StagerState& shared, const Endpoint& endpoint, const JobSpec& job,
                          const CollectRequest& request, const Progress& progress);

}  // namespace cjs
