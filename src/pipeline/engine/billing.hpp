// Tells the bank what runs have used, and learns on which PCs they may go on.
#pragma once

#include "pipeline/engine/engine.hpp"

namespace cjs::pipeline {

// Throws unless an account will pay for a new run. Like bill(), it blocks, and is called without the lock.
void require_funds(Services& services, const Spec& spec);
// Safe to repeat. A run that has ended stays in `bills` until this has succeeded.
void bill(Engine& engine, RunId id);

}  // namespace cjs::pipeline
