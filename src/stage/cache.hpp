// A cluster's cache of parcels, SPOOL/cache. What it holds is always asked, never remembered: sites purge their disks.
#pragma once

#include <vector>

#include "stage/parcels.hpp"

namespace cjs {

inline std::string cache_directory(const Site& site) { return site.spool + "/cache"; }
// The same for all entries that share a spool.
std::string spool_key(const Site& site);

// Afterwards each parcel is void, or is in the cache under its name. `senders` keeps two threads from sending one
// twice.
void fill_cache(const Site& site, std::vector<Parcel*> parcels, Packer& packer, Claims& senders, Meter& meter);

}  // namespace cjs
