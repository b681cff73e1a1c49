// Any change to a pipeline's code has every item computed again. So what only happens to lie beside the code, such as
// a log, is not taken for it. It is not sent either: a command that needs it after all fails, and gives no stale
// result.
#pragma once

#include "pipeline/spec.hpp"
#include "stage/tree.hpp"

namespace cjs::pipeline {

// Removes them from `files`, unless the commands or the code name them, and returns their names. `outputs` are the
// directories that pipelines have delivered to.
std::vector<std::string> remove_bystanders(const Spec& spec, const std::vector<std::string>& outputs,
                                           std::vector<LocalFile>& files);

}  // namespace cjs::pipeline
