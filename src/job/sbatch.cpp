#include "job/sbatch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "job/sbatch_foreign.hpp"
#include "job/sbatch_job.hpp"
#include "job/script.hpp"

namespace cjs {
namespace {

Mistake heterogeneous(const std::string& place) {
  return slurm_error("Heterogeneous jobs are not supported", 1, place + "submit each part as a job of its own");
}

// False if there are none.
bool give_sbatch_lines(const std::string& name, SbatchOptions& options, Submission& submission) {
  SbatchLines lines = read_sbatch_lines(submission.spec.script, name);
  const CommandLine line = options.scan(lines.words);
  for (const Option& option : line.options) {
    if (option.name == "--wrap" || option.name == "--help" || option.name == "--usage" || option.name == "--version")
      throw slurm_error(option.name + " is not permitted in a script", 1, option.explain("only for the command line"));
    options.give(option);
  }
  if (!line.operands.empty()) {
    const std::string& word = line.operands[0];
    const std::string place = lines.words[lines.words.size() - line.operands.size()].place + ": ";
    if (lower(word) == "hetjob" || lower(word) == "packjob") throw heterogeneous(place);
    throw slurm_error("Invalid directive found in batch script: " + one_line(word), kSlurmUsage,
                      place + "options begin with a plain -, a value with blanks needs quotes, and a comment a #");
  }
  std::ranges::move(lines.warnings, std::back_inserter(submission.warnings));
  return !lines.words.empty();
}

std::string read_batch_script(const std::string& path, const std::string& name, const SubmitContext& context) {
  std::string script;
  try {
    script = clean_script(context.read_script(path), name);
  } catch (const Mistake& mistake) {
    throw slurm_error("This does not look like a batch script.", 1, mistake.explanation());
  } catch (const Error& error) {
    throw slurm_error("Unable to open file " + one_line(name), 1, error.what());
  }
  if (script.empty()) throw slurm_error("Batch script is empty!", 1);
  if (trim(script).empty()) throw slurm_error("Batch script contains only whitespace!", 1);
  if (script.starts_with("#!")) return script;
  throw slurm_error(
      "This does not look like a batch script.  The first\n"
      "error: line must start with #! followed by the path to an interpreter.\n"
      "error: For instance: #!/bin/sh",
      1);
}

Submission read_sbatch(const std::vector<std::string>& arguments, const SubmitContext& context) {
  SbatchOptions options(context.environment, context.now);
  const CommandLine line = options.scan(arguments);
  Submission submission = new_submission(arguments, context);
  JobSpec& job = submission.spec;
  for (const std::string name : {"help", "usage", "version"}) {
    if (line.has("--" + name)) return {.spec = {.sbatch_options = {{name, ""}}}};
  }
  if (!line.operands.empty() && line.operands[0] == ":") throw heterogeneous("");

  const std::string path = line.operands.empty() ? "" : line.operands[0];
  const std::string name = path.empty() ? "stdin" : path;
  if (const Option* wrap = line.last("--wrap")) {
    if (!line.operands.empty()) throw slurm_error("Script arguments not permitted with --wrap option", 1);
    job.name = "wrap";
    job.script = fmt::format("#!/bin/sh\n# This script was created by sbatch --wrap.\n\n{}\n", wrap->value);
  } else {
    job.name = path.empty() ? "sbatch" : name_of(path);
    job.script = read_batch_script(path, name, context);
    if (!path.empty()) {
      job.arguments.assign(line.operands.begin() + 1, line.operands.end());
      job.attributes["Command"] = (std::filesystem::path(context.directory) / path).lexically_normal();
    }
    give_sbatch_lines(name, options, submission);
    const bool ignores_pbs =
        line.has("--ignore-pbs") || options.find("ignore-pbs") || context.environment.contains("SBATCH_IGNORE_PBS");
    ForeignOptions foreign = ignores_pbs ? ForeignOptions{} : read_foreign_options(job.script, name);
    for (const Option& option : foreign.options) options.give(option);
    std::ranges::move(foreign.warnings, std::back_inserter(submission.warnings));
  }
  options.give_variables(context.environment);
  for (const Option& option : line.options) {
    if (option.name != "--wrap") options.give(option);
  }
  apply_sbatch_options(options, context, submission);
  return submission;
}

}  // namespace

Submission parse_sbatch(const std::vector<std::string>& arguments, const SubmitContext& context) {
  try {
    return read_sbatch(arguments, context);
  } catch (const Mistake& mistake) {
    throw Error(mistake.text("sbatch"), mistake.status());
  } catch (const Error& error) {
    throw Error(std::string("sbatch: error: ") + error.what());
  }
}

void apply_sbatch_lines(const std::string& path, const Option* name, const SubmitContext& context,
                        Submission& submission) {
  if (!contains(submission.spec.script, "#SBATCH")) return;
  SbatchOptions options(context.environment, context.now);
  if (!give_sbatch_lines(path, options, submission)) return;
  submission.spec.name = name_of(path);
  if (name != nullptr) options.give({"--job-name", name->value});
  if (const Option* option = options.find("test-only"))
    throw slurm_error("--test-only is only for sbatch", 1, option->explain("use sbatch, or cjs explain"));
  apply_sbatch_options(options, context, submission);
}

std::string submitted_text(const JobSpec& job, JobId id) {
  if (job.sbatch_options.contains("quiet")) return "";
  return fmt::format("{}{}\n", job.sbatch_options.contains("parsable") ? "" : "Submitted batch job ", id.number);
}

std::string slurm_refusal(const Error& error) {
  constexpr std::pair<std::string_view, std::string_view> kWords[] = {
      {"Unknown queue", "Invalid partition name specified"},
      {"Unknown Host", "Invalid cluster name"},
      {"Unknown Job Id", "Job dependency problem"},
      {"Unknown resource Resource_List.qos", "Invalid qos specification"},
      {"Unknown resource: gpu_type", "Invalid generic resource (gres) specification"},
      {"Unknown resource", "Invalid feature specification"},
      {"Array job exceeds", "Invalid job array specification"},
      {"Job violates queue", "Requested node configuration is not available"}};
  std::string text = error.what();
  const auto line_end = std::min(text.find('\n'), text.size());
  // A Slurm cluster's own words are the best.
  constexpr std::string_view kOfSlurm = "Batch job submission failed: ";
  if (const auto at = text.find(kOfSlurm); at != std::string::npos) {
    const std::string words = text.substr(at + kOfSlurm.size());
    return words.substr(0, words.find('\n')) + text.substr(line_end);
  }
  if (text.starts_with("Job violates queue") && contains(text, "walltime") && !contains(text, "CPU"))
    return "Requested time limit is invalid (missing or exceeds some limit)" + text.substr(line_end);
  for (const auto& [ours, theirs] : kWords) {
    if (!text.starts_with(ours)) continue;
    return std::string(theirs) +
           (line_end < text.size() ? text.substr(line_end) : "\n" + replace_all(text, "-W depend", "--dependency"));
  }
  return text;
}

std::string sbatch_help() {
  return "Usage: sbatch [OPTIONS...] [SCRIPT [ARGUMENTS...]]\n"
         "Submits a job, which starts on whichever cluster can start it first. Options may also stand in the\n"
         "script, on #SBATCH lines before its first command.\n\n" +
         describe_sbatch_options() +
         "\nSlurm's other options are passed on, and keep the job to Slurm clusters. See sbatch(1).\n";
}

}  // namespace cjs
