// Slurm's commands, sbatch and srun apart, as views of the jobs that PBS's commands show.
#pragma once

#include <string_view>

#include "pbs/server.hpp"

namespace cjs {

// The release whose formats and exit statuses we follow. Clients choose their parser by it.
inline constexpr std::string_view kSlurmVersion = "22.05.8";

// With --iterate the status is this less a number of seconds, after which the front-end asks again.
inline constexpr int kAskAgain = -1;

bool is_slurm_view(std::string_view program);

// As run_pbs_command. Without a sink, --iterate is refused.
Printout run_slurm_command(const Invocation& invocation, Server& server, const PrintoutSink& sink = {});

}  // namespace cjs
