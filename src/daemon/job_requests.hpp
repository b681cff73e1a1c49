// Answers the qsub, sbatch and other commands that a running job has left in its directory.
#pragma once

#include "daemon/daemon.hpp"

namespace cjs {

// Carries out and answers all that the job has asked for. Blocks.
Nothing answer_requests(Daemon& daemon, const ClusterClient& client, Token token);

}  // namespace cjs
