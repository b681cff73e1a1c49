// What the servers say they hold, and which result that makes.
#pragma once

#include <map>

#include "stripe/manifest.hpp"
#include "stripe/server.hpp"

namespace cjs::stripe {

// One server's files of one name.
struct Holding {
  std::string address;
  std::map<std::string, std::uint64_t> sizes;  // by what follows "NAME.", such as "stripe"
  std::optional<Manifest> manifest;            // if it is good
  std::string damage;                          // why it is not
  std::string named_run;                       // what its second line says, good or not
  bool is_ours = false;                        // it is more than another program's NAME.manifest
  File text;                                   // of a good manifest that was read whole, at its first checksum

  // The size of its stripe of that run, if it has one.
  std::optional<std::uint64_t> stripe_bytes(const std::string& run) const;
};

// The start of a Server's script. It lists the results that $name has, with blanks between, or all if it is empty.
std::string listing_script(bool whole_manifests);
// By name.
std::map<std::string, Holding> read_listing(Server& server, bool whole_manifests);

struct Location {
  std::size_t source = 0;  // the holding whose manifest counts
  // For each of that manifest's servers, the holding that stands for it, if one does.
  std::vector<std::optional<std::size_t>> places;
};

// Nothing if no manifest is good. The holdings may be in another order than when it was written, more, or at other
// addresses.
std::optional<Location> locate(const std::vector<Holding>& holdings);

}  // namespace cjs::stripe
