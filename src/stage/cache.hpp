// A cluster's cache of parcels, SPOOL/cache. What it holds is always asked, never remembered: sites purge their disks.
#pragma once

#include <vector>

#include "stage/parcels.hpp"
#include "stage/spool.hpp"

namespace cjs {

// Afterwards each readable parcel is in the cache under its name. `senders` keeps two threads from sending one
// twice. If a write fails (NoRoom) or the transfer is given up, no part is left.
void fill_cache(const Endpoint& endpoint, std::vector<Parcel*> parcels, Packer& packer, NamedLocks& senders,
                PruneGuard& lease, Meter& meter);

}  // namespace cjs
