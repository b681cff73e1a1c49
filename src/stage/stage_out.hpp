// Stage-out files that go to clusters.
#pragma once

#include <string>

#include "stage/listing.hpp"
#include "stage/stager_state.hpp"
#include "stage/targets.hpp"

namespace cjs {

struct StagedOut {
  std::string note;
  bool is_written = false;  // else an equal file was there, which may be the very same
};

// Whether the job writes a stage-out file, at `source`, where it is to be kept.
bool is_kept_in_place(const ClusterConfig& cluster, const JobPath& source, const StagedFile& store);

// More for JobSpec::targets_seen: what is now at those of `stores` on clusters that it does not yet know.
// Nothing is noted on a cluster that does not answer, so nothing there will be replaced.
std::string note_remote_targets(StagerState& shared, const Endpoint& endpoint, const JobSpec& job,
                                const std::vector<StagedFile>& stores);

// Copies `source` of the job's cluster to `store`. A file among the `targets` is replaced; anything else is kept, and
// the job's version goes beside it. Throws StageRefused if it cannot be written there.
StagedOut stage_out_remotely(StagerState& shared, const Endpoint& endpoint, const RemoteFile& source,
                             const StagedFile& store, const Targets& targets, const CollectRequest& request,
                             const Progress& progress);

}  // namespace cjs
