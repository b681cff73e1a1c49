#include "flow/shared_jobs.hpp"

#include "base/text.hpp"
#include "flow/patterns.hpp"

namespace cjs {
namespace {

constexpr std::size_t kLongestPlainName = 200;

// The comments at the top, which is where directives are.
std::size_t length_of_heading(std::string_view run) {
  std::size_t end = 0;
  while (end < run.size() && (run[end] == '#' || run[end] == '\n'))
    end = std::min(run.find('\n', end), run.size() - 1) + 1;
  return end;
}

std::string script_before_commands(std::string heading) {
  if (!heading.empty() && !heading.ends_with('\n')) heading += '\n';
  return heading.starts_with("#!") ? heading : "#!/bin/bash\n" + heading + "set -euo pipefail\n";
}

}  // namespace

void SharedJobs::assign(const Step& step, PlannedStep& planned) {
  const auto filled = [&](const std::string& text) {
    return with_values(text, planned.values, plan_.description.values);
  };
  std::string inline_script;
  if (!step.run.empty()) {
    const std::size_t heading = length_of_heading(step.run);
    inline_script = script_before_commands(step.run.substr(0, heading));
    const std::string_view commands = std::string_view(step.run).substr(heading);
    if (plan_.commands.empty() || plan_.commands.back() != commands) plan_.commands.emplace_back(commands);
    planned.commands = static_cast<int>(plan_.commands.size()) - 1;
  }
  std::vector<std::string> options;
  options.reserve(step.options.size());
  for (const std::string& word : step.options) options.push_back(filled(word));
  // A name that qsub is sure to take is given to the job later, so that it does not set the step apart.
  const bool is_plain = step.name.size() <= kLongestPlainName && !contains(step.name, "/");
  std::vector<std::string> words{"-N", is_plain ? "step" : step.name};
  if (!step.queue.empty()) words.insert(words.end(), {"-q", filled(step.queue)});
  words.insert(words.end(), options.begin(), options.end());
  const std::string script = filled(step.script);
  words.push_back(script.empty() ? "run" : (script.starts_with('-') ? "./" : "") + script);

  std::vector<std::string> key = words;
  key.push_back(inline_script);
  const auto [known, is_new] = known_.try_emplace(std::move(key), static_cast<int>(plan_.jobs.size()));
  planned.shared = known->second;
  if (!is_new) return;
  SubmitContext context = context_;
  if (!inline_script.empty()) context.read_script = [&](const std::string&) { return inline_script; };
  Submission submission = parse_submission(words, context);
  JobSpec& job = submission.spec;
  if (job.array || submission.interactive)
    throw Error("a step cannot be an array, or interactive; `each` makes many steps of one");
  if (!inline_script.empty() && job.start_dir.empty()) job.start_dir = job.workdir;
  if (job.name == "step") job.name.clear();
  plan_.jobs.push_back({std::move(job), std::move(options)});
}

}  // namespace cjs
