// Finishes the script's fetched stdout and stderr before they are put in place.
#pragma once

#include "stage/landing.hpp"

namespace cjs {

// Stands for an output file that the cluster does not have. It has no stamp.
RemoteFile absent_output(const std::string& name, const JobSpec& job);

// Either may be null. Adds the site's words, joins two that have one place, and with `rerun` puts the earlier run's
// first. Only temporary files are written, so a repeat adds nothing twice.
void complete_outputs(Arrival* out, Arrival* err, Landing* rerun, const Targets& targets);

}  // namespace cjs
