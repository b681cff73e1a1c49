#include <filesystem>

#include "base/text.hpp"
#include "config/yaml.hpp"
#include "flow/plan.hpp"

namespace cjs {
namespace {

constexpr int kMaxReplicas = 100;

std::string line_of(const Yaml& value) { return value.file + ":" + std::to_string(value.line); }

void read_keep(const Yaml& files, FlowDescription& flow) {
  for (const Yaml& file : files.items()) {
    flow.keep.push_back(file.text());
    flow.keep_lines.push_back(line_of(file));
  }
}

// As one line they are split at blanks, which quotes would seem to prevent.
std::vector<std::string> read_options(const Yaml& options) {
  if (options.kind != Yaml::Kind::scalar) return options.texts();
  if (options.text().find_first_of("\"'") != std::string::npos) options.fail("for a word with blanks, write a list");
  return split_words(options.text());
}

// A list, or a range such as 1..20.
std::vector<std::string> read_items(const Yaml& items) {
  const auto dots = items.scalar.find("..");
  const auto first = dots == std::string::npos ? std::nullopt : parse_integer(items.scalar.substr(0, dots));
  const auto last = first ? parse_integer(items.scalar.substr(dots + 2)) : std::nullopt;
  if (!first || !last) return items.texts();
  if (*first < 0 || *last < *first || *last - *first >= static_cast<std::int64_t>(kMaxSteps))
    items.fail("a range goes upwards from 0 or more, and has at most " + std::to_string(kMaxSteps) + " items");
  const std::size_t width = items.scalar.starts_with('0') ? dots : 0;
  std::vector<std::string> numbers;
  for (std::int64_t offset = 0; offset <= *last - *first; ++offset) {
    const std::string digits = std::to_string(*first + offset);
    numbers.push_back(std::string(width - std::min(width, digits.size()), '0') + digits);
  }
  return numbers;
}

void read_each(const Yaml& each, Step& step) {
  if (each.kind == Yaml::Kind::list) each.fail("give the items a name, as in `each: {n: [1, 2, 3]}`");
  if (each.kind != Yaml::Kind::map) {
    step.each_file = each.text();
    return;
  }
  for (const Yaml& entry : each.entries()) {
    if (entry.kind != Yaml::Kind::scalar || !contains(entry.scalar, "{" + entry.key + "}")) {
      step.each[entry.key] = read_items(entry);
    } else if (step.each_file.empty()) {
      step.each_file = entry.text();
    } else {
      entry.fail("a step can have one pattern, beside any number of lists");
    }
  }
}

void read_step(const Yaml& entry, FlowDescription& flow) {
  Step step;
  entry.read({
      {"name", [&](const Yaml& value) { step.name = value.text(); }},
      {"script", [&](const Yaml& value) { step.script = value.text(); }},
      {"run", [&](const Yaml& value) { step.run = value.lines(); }},
      {"each", [&](const Yaml& value) { read_each(value, step); }},
      {"values", [&](const Yaml& value) { step.values = value.text_map(); }},
      {"in", [&](const Yaml& value) { step.in = value.texts(); }},
      {"out", [&](const Yaml& value) { step.out = value.texts(); }},
      {"queue", [&](const Yaml& value) { step.queue = value.text(); }},
      {"options", [&](const Yaml& value) { step.options = read_options(value); }},
      {"replicas", [&](const Yaml& value) { step.replicas = static_cast<int>(value.integer(1, kMaxReplicas)); }},
      {"keep", [&](const Yaml& value) { read_keep(value, flow); }},
  });
  flow.steps.push_back(std::move(step));
  flow.step_lines.push_back(line_of(entry));
}

}  // namespace

FlowDescription read_flow_file(const std::string& path) {
  const Yaml document = Yaml::load(path);
  const std::filesystem::path absolute = std::filesystem::absolute(path);
  FlowDescription flow{.directory = std::filesystem::canonical(absolute.parent_path())};
  flow.file = flow.directory / absolute.filename();
  const auto read_steps = [&](const Yaml& steps) {
    for (const Yaml& step : steps.items()) read_step(step, flow);
  };
  document.read({
      {"steps", read_steps},
      {"values", [&](const Yaml& value) { flow.values = value.text_map(); }},
      {"logs", [&](const Yaml& value) { flow.logs = value.text(); }},
      {"keep", [&](const Yaml& value) { read_keep(value, flow); }},
      {"replicas", [&](const Yaml& value) { flow.replicas = static_cast<int>(value.integer(1, kMaxReplicas)); }},
  });
  if (flow.steps.empty()) document.require("steps").fail("there must be at least one");
  return flow;
}

}  // namespace cjs
