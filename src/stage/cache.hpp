// A cluster's cache of parcels, SPOOL/cache. What it holds is always asked, never remembered: sites purge their disks.
#pragma once

#include <vector>

#include "stage/named_locks.hpp"
#include "stage/saved_files.hpp"
#include "stage/spool.hpp"

namespace cjs {

// Afterwards each parcel is in the cache under its name; one that had none is replaced by one that has.
// `senders` keeps two threads from sending one
// twice. If a write fails (NoRoom) or the transfer is given up, no part is left.
void fill_cache(const Endpoint& endpoint, const std::vector<Parcels*>& shipments, SavedFiles& saved,
                NamedLocks& senders, PruneGuard& lease, Meter& meter);

}  // namespace cjs
