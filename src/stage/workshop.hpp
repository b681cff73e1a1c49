// What all of a Stager's calls share, and the two halves of its work.
#pragma once

#include <string>

#include "stage/claims.hpp"
#include "stage/move.hpp"
#include "stage/parcels.hpp"
#include "stage/seal.hpp"

namespace cjs {

struct Brought {
  Kept kept;
  Moved moved;
  std::string from;  // an intermediate's name for route_note()
};

struct Workshop {
  std::string state_directory;
  EndpointFinder find_endpoint;
  Packer packer;
  Mover mover;
  Claims senders;
  Claims landings;

  // Runs work that involves another cluster, whose LinkError must not pass for one of the job's own cluster.
  static void involving(const std::string& cluster, const std::function<void()>& work);
  // Puts another cluster's file in the cache, at a path that changes with it. `tally` is the original's.
  Brought bring_to_cache(const RemotePath& from, const RemotePath& to, const std::string& tally,
                         const Progress& progress);
  // As Stager::replicate().
  Brought bring_intermediate(const Endpoint& site, const StagedFile& file, const Progress& progress);
};

// "hamel:/data/x to vector: 50.0 MB, pushed directly over SSH"
std::string route_note(const std::string& from, const std::string& to, const Moved& moved);

SentInputs send_inputs(Workshop& shop, const Config& config, const Endpoint& site, const JobSpec& job,
                       const Progress& progress);
Collected collect_results(Workshop& shop, const Endpoint& site, const JobSpec& job, const CollectRequest& request,
                          const Progress& progress);

}  // namespace cjs
