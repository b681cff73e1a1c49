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

void read_step(const Yaml& entry, FlowDescription& flow) {
  Step step;
  entry.read({
      {"name", [&](const Yaml& value) { step.name = value.text(); }},
      {"script", [&](const Yaml& value) { step.script = value.text(); }},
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
      {"keep", [&](const Yaml& value) { read_keep(value, flow); }},
      {"replicas", [&](const Yaml& value) { flow.replicas = static_cast<int>(value.integer(1, kMaxReplicas)); }},
  });
  if (flow.steps.empty()) document.require("steps").fail("there must be at least one");
  return flow;
}

}  // namespace cjs
