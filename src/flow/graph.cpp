#include "flow/graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace cjs {
namespace {

// Each unordered step needs another unordered one, so following those needs must lead into a cycle.
[[noreturn]] void refuse_cycle(const FlowPlan& plan, const std::vector<int>& unmet) {
  const auto blocker = [&](int step) -> const PlannedInput& {
    return *std::ranges::find_if(plan.steps[step].in,
                                 [&](const PlannedInput& in) { return in.maker >= 0 && unmet[in.maker] > 0; });
  };
  auto first = static_cast<int>(std::ranges::max_element(unmet) - unmet.begin());
  for (std::set<int> visited; visited.insert(first).second;) first = blocker(first).maker;
  std::vector<std::string> links;
  for (int step = first; links.empty() || step != first; step = blocker(step).maker) {
    links.push_back(fmt::format("{} needs {} from {}", plan.steps[step].name, file_label(plan, blocker(step).file),
                                plan.steps[blocker(step).maker].name));
  }
  throw Error(plan.steps[first].label + ": there is a cycle: " + join(links, ", "));
}

std::string dot_text(const std::string& text) {
  return '"' + replace_all(replace_all(one_line(text), "\\", "\\\\"), "\"", "\\\"") + '"';
}

}  // namespace

void put_in_order(FlowPlan& plan) {
  const auto count = static_cast<int>(plan.steps.size());
  std::vector<int> unmet(count);
  std::vector<std::vector<int>> readers(count);
  std::set<int> ready;
  for (int step = 0; step < count; ++step) {
    for (const PlannedInput& input : plan.steps[step].in) {
      if (input.maker >= 0) readers[input.maker].push_back(step);
      if (input.maker >= 0) ++unmet[step];
    }
    if (unmet[step] == 0) ready.insert(step);
  }
  std::vector<int> place(count);
  int placed = 0;
  while (!ready.empty()) {
    const int step = ready.extract(ready.begin()).value();
    place[step] = placed++;
    for (const int reader : readers[step]) {
      if (--unmet[reader] == 0) ready.insert(reader);
    }
  }
  if (placed < count) refuse_cycle(plan, unmet);
  std::vector<PlannedStep> ordered(count);
  for (int step = 0; step < count; ++step) {
    for (PlannedInput& input : plan.steps[step].in) input.maker = input.maker < 0 ? -1 : place[input.maker];
    ordered[place[step]] = std::move(plan.steps[step]);
  }
  plan.steps = std::move(ordered);
}

std::string plan_as_dot(const FlowPlan& plan) {
  std::string text = "digraph flow {\n  rankdir=LR\n";
  std::set<std::string> drawn;
  const auto file_node = [&](const StagedFile& file, bool stays_away) {
    const std::string label = file_label(plan, file);
    std::string node = dot_text("file " + label);
    if (drawn.insert(node).second) {
      text += fmt::format("  {} [label={}, shape=note{}]\n", node, dot_text(label), stays_away ? ", style=dashed" : "");
    }
    return node;
  };
  for (const PlannedStep& step : plan.steps) {
    const std::string node = dot_text(step.name);
    text += "  " + node + " [shape=box]\n";
    for (const PlannedInput& input : step.in) {
      const std::string file = file_node(input.file, false);
      text += fmt::format("  {} -> {}\n", file, node);
    }
    for (const PlannedOutput& output : step.out) {
      const std::string file = file_node(output.file, output.is_intermediate && !output.is_kept);
      text += fmt::format("  {} -> {}\n", node, file);
    }
  }
  return text + "}\n";
}

}  // namespace cjs
