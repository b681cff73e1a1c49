// The core's half of `cjs pipeline`.
#pragma once

#include "base/wire.hpp"
#include "pipeline/engine/engine.hpp"

namespace cjs::pipeline {

// A request has an "action", and the subcommand's arguments by their names. "wait" answers within a second, with the
// status kMoreFollows and a line of progress while the run goes on.
Printout answer(Engine& engine, const StringMap& request);

}  // namespace cjs::pipeline
