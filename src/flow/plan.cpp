#include "flow/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/paths.hpp"
#include "job/script.hpp"

namespace cjs {
namespace {

std::string without_last_slash(std::string path) {
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

// A file that is not named from the flow's directory appears in the job under the last part of its name.
StagedFile parse_flow_file(const std::string& typed, const SubmitContext& context) {
  StagedFile file;
  if (contains(typed, ":/") || contains(typed, "@/")) {
    file = parse_staged_file(typed, context);
  } else {
    const std::filesystem::path path =
        without_last_slash(std::filesystem::path(absolute_path(typed, context)).lexically_normal());
    const bool is_near = is_within(path.string(), context.directory) || typed.find_first_of("/~$") != 0;
    file = {.job_path = is_near ? path.lexically_relative(context.directory) : path.filename(), .path = path};
  }
  file.path = without_last_slash(file.path);
  file.job_path = without_last_slash(file.job_path);
  if (is_within(context.directory,
                (std::filesystem::path(context.directory) / file.job_path).lexically_normal().string())) {
    throw BadValue("it is the flow's own directory, or holds it");
  }
  return file;
}

std::string file_key(const StagedFile& file) { return file.cluster + ":" + file.path; }

JobSpec job_of(const Step& step, const SubmitContext& context) {
  std::vector<std::string> words{"-N", step.name};
  if (!step.queue.empty()) words.insert(words.end(), {"-q", step.queue});
  words.insert(words.end(), step.options.begin(), step.options.end());
  words.push_back((step.script.starts_with('-') ? "./" : "") + step.script);
  Submission submission = parse_submission(words, context);
  if (submission.spec.array || submission.interactive) throw Error("a step cannot be an array, or interactive");
  return std::move(submission.spec);
}

PlannedStep plan_step(const FlowDescription& flow, std::size_t index, const SubmitContext& context) {
  const Step& step = flow.steps[index];
  PlannedStep planned{.name = step.name, .replicas = step.replicas != 0 ? step.replicas : flow.replicas};
  planned.label = (index < flow.step_lines.size() ? flow.step_lines[index] + ": " : "") + "step " +
                  (step.name.empty() ? std::to_string(index + 1) : one_line(step.name));
  std::map<std::string, std::string> in_job;
  const auto file_of = [&](const std::string& typed, bool is_output) {
    try {
      StagedFile file = parse_flow_file(typed, context);
      const auto [known, is_new] = in_job.emplace((is_output ? "out " : "in ") + file.job_path, typed);
      if (!is_new)
        throw BadValue(fmt::format("{} is {} in the job too; rename one, as NAME@PLACE", known->second, file.job_path));
      return file;
    } catch (const BadValue& mistake) {
      throw Error(one_line(typed) + ": " + mistake.what());
    }
  };
  try {
    if (step.name.empty() || step.script.empty()) throw Error("it needs a `name` and a `script`");
    if (planned.replicas < 1) throw Error("replicas must be at least 1");
    planned.job = job_of(step, context);
    for (const std::string& typed : step.in) planned.in.push_back({file_of(typed, false)});
    for (const std::string& typed : step.out) planned.out.push_back({file_of(typed, true)});
  } catch (const Error& error) {
    throw Error(planned.label + ": " + error.what());
  }
  return planned;
}

class Linker {
 public:
  explicit Linker(FlowPlan& plan) : plan_(plan), steps_(plan.steps) {}

  void link() {
    std::set<std::string> names;
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      if (!names.insert(steps_[step].name).second) throw Error(steps_[step].label + ": another step has this name");
      for (std::size_t output = 0; output < steps_[step].out.size(); ++output) add_maker(step, output);
    }
    for (PlannedStep& step : steps_) {
      for (const PlannedOutput& output : step.out) refuse_part_of_output(step, output.file);
      for (PlannedInput& input : step.in) find_maker(step, input);
    }
  }

  bool keep(const StagedFile& file) {
    const auto maker = makers_.find(file_key(file));
    if (maker != makers_.end()) steps_[maker->second.first].out[maker->second.second].is_kept = true;
    return maker != makers_.end();
  }

 private:
  void add_maker(std::size_t step, std::size_t output) {
    const StagedFile& file = steps_[step].out[output].file;
    const auto [known, is_new] = makers_.try_emplace(file_key(file), step, output);
    if (is_new) return;
    throw Error(fmt::format("{}: {} is also made by step {}", steps_[step].label, file_label(plan_, file),
                            steps_[known->second.first].name));
  }

  void refuse_part_of_output(const PlannedStep& step, const StagedFile& file) const {
    for (std::string key = file_key(file); contains(key, "/");) {
      key.erase(key.rfind('/'));
      const auto maker = makers_.find(key);
      if (maker == makers_.end()) continue;
      const PlannedStep& other = steps_[maker->second.first];
      throw Error(fmt::format("{}: {} is inside {}, which step {} makes; name the whole directory", step.label,
                              file_label(plan_, file), file_label(plan_, other.out[maker->second.second].file),
                              other.name));
    }
  }

  // A file that was given a place of its own goes there, even if another step reads it.
  void find_maker(const PlannedStep& step, PlannedInput& input) {
    refuse_part_of_output(step, input.file);
    const auto maker = makers_.find(file_key(input.file));
    if (maker == makers_.end()) return;
    std::tie(input.maker, input.output) = maker->second;
    PlannedOutput& output = steps_[input.maker].out[input.output];
    output.is_intermediate = output.file.cluster.empty() && file_label(plan_, output.file) == output.file.job_path;
  }

  const FlowPlan& plan_;
  std::vector<PlannedStep>& steps_;
  std::map<std::string, std::pair<int, int>> makers_;
};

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

std::string dot_text(const std::string& text) {
  return '"' + replace_all(replace_all(one_line(text), "\\", "\\\\"), "\"", "\\\"") + '"';
}

}  // namespace

FlowPlan make_plan(const FlowDescription& description, const SubmitContext& context) {
  if (description.steps.empty() || description.steps.size() > kMaxSteps) {
    throw Error(fmt::format("a flow has from 1 to {} steps, not {}", kMaxSteps, description.steps.size()));
  }
  FlowPlan plan{description};
  for (std::size_t step = 0; step < description.steps.size(); ++step) {
    plan.steps.push_back(plan_step(description, step, context));
  }
  Linker linker(plan);
  linker.link();
  for (std::size_t index = 0; index < description.keep.size(); ++index) {
    const std::string& typed = description.keep[index];
    try {
      if (!linker.keep(parse_flow_file(typed, context))) throw BadValue("no step makes it");
    } catch (const BadValue& mistake) {
      const std::string line = index < description.keep_lines.size() ? description.keep_lines[index] + ": " : "";
      throw Error(line + "keep: " + one_line(typed) + ": " + mistake.what());
    }
  }
  put_in_order(plan);
  return plan;
}

FlowPlan make_plan(const FlowDescription& description) {
  const std::filesystem::path directory = description.directory;
  const auto is_directory = [&](const std::string& path) {
    std::error_code missing;
    return std::filesystem::is_directory(directory / path, missing);
  };
  return make_plan(
      description,
      {.directory = directory,
       .environment = environment(),
       .host = short_host_name(),
       .now = now(),
       .read_script = [&](const std::string& path) { return read_file(directory / path, kMaxScriptBytes); },
       .is_directory = is_directory});
}

std::string file_label(const FlowPlan& plan, const StagedFile& file) {
  if (!file.cluster.empty()) return file_key(file);
  const std::string near = std::filesystem::path(file.path).lexically_relative(plan.description.directory);
  return near == file.job_path || !near.starts_with("../") ? near : file.path;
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
