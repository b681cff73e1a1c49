// A run's code is copied when it starts, so that a PC which joins a week later computes the same as the first.
#pragma once

#include "pipeline/spec.hpp"
#include "stage/stage.hpp"

namespace cjs::pipeline {

struct Code {
  std::string start;  // where the commands run, from the top of the copy
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  StringMap digests;  // by name: of what may bear on a result
  std::vector<std::string> bystanders;
  std::vector<std::string> notes;
};

// What a job from the pipeline's directory would be sent, less the items, results and bystanders.
Code copy_code(const Config& config, const Spec& spec, const std::vector<std::string>& outputs,
               const std::string& destination);

}  // namespace cjs::pipeline
