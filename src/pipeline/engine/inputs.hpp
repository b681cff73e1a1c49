// A pipeline's input files on this machine. Any of them may be half written.
#pragma once

#include <string>

#include "pipeline/spec.hpp"

namespace cjs::pipeline {

// Changes with the file's content. Empty if it is not a regular file.
std::string stamp_of(const std::string& path);
// Each item's name and stamp.
StringMap list_inputs(const Spec& spec);

}  // namespace cjs::pipeline
