// A picture of what each PC did when.
#pragma once

#include "pipeline/board.hpp"

namespace cjs::pipeline {

enum class Activity { receive, compute, send };

struct Span {
  std::string pc;
  std::size_t segment = 0;
  Activity activity = Activity::compute;
  Millis from = 0;
  Millis to = 0;
};

std::string timeline_svg(const std::string& title, const Spec& spec, const std::vector<Span>& spans);

}  // namespace cjs::pipeline
