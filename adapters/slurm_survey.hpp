#pragma once

#include <string_view>

#include "cjs/adapter.hpp"

namespace cjs::adapters {

inline constexpr std::string_view kSinfoFields =
    "NodeList:80,StateLong:30,CPUsState:40,Memory:20,AllocMem:20,Gres:200,GresUsed:400";

// From the sections `queues` (scontrol show partition), `jobs` ("COUNT PARTITIONS STATE") and `nodes` (sinfo).
Survey read_slurm_survey(std::string_view output);

}  // namespace cjs::adapters
