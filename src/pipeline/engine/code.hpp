// A run's code is copied when it starts, so that a PC which joins a week later computes the same as the first.
#pragma once

#include "pipeline/spec.hpp"
#include "stage/stage.hpp"

namespace cjs::pipeline {

struct Code {
  std::string start;  // where the commands run, from the top of the copy
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::vector<std::string> notes;
};

// What a job from the pipeline's directory would be sent, less the items and results.
Code copy_code(const Config& config, const Spec& spec, const std::string& destination);

}  // namespace cjs::pipeline
