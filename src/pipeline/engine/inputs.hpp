// A pipeline's inputs on this machine. Any of them may be half written.
#pragma once

#include <string>

#include "pipeline/spec.hpp"

namespace cjs::pipeline {

// Each item's name and stamp.
StringMap list_inputs(const Spec& spec);

}  // namespace cjs::pipeline
