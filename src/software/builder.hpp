// Builds an environment in a cluster's cache, from packages that are gathered here.
#pragma once

#include "software/cluster_view.hpp"
#include "software/workshop.hpp"

namespace cjs {

struct BuildOrder {
  Endpoint endpoint;
  Environment environment;
  Placing placing;
  Tools tools;
};

// With its Python, if the cluster lacks that. It does nothing for what is whole already, and leaves nothing of what
// fails. Throws StageRefused if the environment cannot be had there.
void build_environment(Stager& stager, const BuildOrder& order, const Progress& progress);

}  // namespace cjs
