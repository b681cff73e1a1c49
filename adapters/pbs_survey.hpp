#pragma once

#include <string_view>

#include "cjs/adapter.hpp"

namespace cjs::adapters {

// From the sections `queues` (qstat -Qf), `server` (qstat -Bf) and `nodes` (pbsnodes -a) of PBS or Torque.
Survey read_pbs_survey(std::string_view output);

}  // namespace cjs::adapters
