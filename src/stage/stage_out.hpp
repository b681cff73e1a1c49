// Stage-out files that go to clusters.
#pragma once

#include <string>

#include "stage/listing.hpp"
#include "stage/workshop.hpp"

namespace cjs {

struct StagedOut {
  std::string note;
  bool is_written = false;  // else an equal file was there, which may be the very same
};

// Copies `source` of the job's cluster to `store`. What was there before the job's submission is replaced;
// anything else is kept, and the job's version goes beside it. Throws StageRefused if it cannot be written there.
StagedOut stage_out_remotely(Workshop& shop, const Site& site, const RemoteFile& source, const StagedFile& store,
                             const CollectRequest& request, const Progress& progress);

}  // namespace cjs
