// A plan's steps as a graph.
#pragma once

#include "flow/plan.hpp"

namespace cjs {

// Puts each step after those that it needs, or refuses a cycle.
void put_in_order(FlowPlan& plan);
// For Graphviz.
std::string plan_as_dot(const FlowPlan& plan);

}  // namespace cjs
