// cjs explain: where a job would go, and what each cluster would be sent.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "admin/client.hpp"
#include "base/text.hpp"
#include "cli/cjs/command.hpp"

namespace cjs {
namespace {

void print_indented(const std::string& heading, const std::string& text) {
  if (trim(text).empty()) return;
  fmt::print("  {}:\n", heading);
  for (const std::string& line : split(trim(text), '\n'))
    fmt::print("    {}\n", one_line(replace_all(line, "\t", " ")));
}

// The maps never add or remove a line, except by joining one that was continued.
std::string changed_lines(const std::string& before, const std::string& after) {
  const std::vector<std::string> old_lines = split(before, '\n');
  const std::vector<std::string> new_lines = split(after, '\n');
  if (old_lines.size() != new_lines.size()) return after;
  std::string text;
  for (std::size_t i = 0; i < old_lines.size(); ++i) {
    if (old_lines[i] != new_lines[i]) text += fmt::format("line {}: {}\n", i + 1, new_lines[i]);
  }
  return text;
}

// Each copy gets a new directory in the spool, and the scheduler's job is named after it.
std::string with_placeholders(const std::string& text, const std::string& directory) {
  return replace_all(replace_all(text, directory, "DIRECTORY"), name_of(directory), "TOKEN");
}

void print_explanation(const Explanation& there, const JobSpec& job, const std::vector<CopyView>& copies) {
  fmt::print("{}: {}\n", there.cluster, there.why_not.empty() ? "yes" : "no: " + one_line(there.why_not));
  for (const CopyView& copy : copies) {
    if (copy.cluster != there.cluster) continue;
    fmt::print("  copy: {}{}\n", copy.remote_id.empty() ? "" : one_line(copy.remote_id) + ", ", one_line(copy.state));
  }
  if (!there.why_not.empty()) return;
  if (there.copied_directory.empty() && there.files == 0) {
    fmt::print("  files: used in place\n");
  } else {
    fmt::print("  files: {} copied ({}){}\n", there.files, human_bytes(there.bytes),
               there.copied_directory.empty() ? "" : " from " + one_line(there.copied_directory));
  }
  for (const StagedFile& file : job.stage_in) {
    fmt::print("  stage in: {}\n", one_line((file.cluster.empty() ? "" : file.cluster + ":") + file.path));
  }
  print_indented("software", join(there.software, "\n"));
  print_indented("what goes", join(there.contents, "\n"));
  print_indented("paths", join(there.named_paths, "\n"));
  print_indented("changed in the script", with_placeholders(changed_lines(job.script, there.script), there.directory));
  print_indented("batch file", with_placeholders(there.batch_script, there.directory));
  print_indented("command", with_placeholders(there.submit_command, there.directory));
}

// Returns whether any cluster takes it.
bool explain_spec(const JobSpec& job, const std::vector<CopyView>& copies) {
  const auto clusters = ask_core<std::vector<Explanation>>("explain", job);
  for (const Explanation& there : clusters) {
    if (&there != clusters.data()) fmt::print("\n");
    print_explanation(there, job, copies);
  }
  return std::ranges::any_of(clusters, [](const Explanation& there) { return there.why_not.empty(); });
}

void explain_id(const std::string& typed) {
  const auto job = ask_core<JobDetails>("details", ask_core<JobId>("resolve", typed));
  fmt::print("Job {} ({}), state {}: {}\n", typed, one_line(job.row.name), job.row.state, one_line(job.comment));
  std::vector<CopyView> copies = job.copies;
  if (copies.empty() && !job.row.cluster.empty()) copies.push_back({job.row.cluster, job.remote_id, "ran here"});
  fmt::print("By the present configuration and files:\n\n");
  explain_spec(job.spec, copies);
}

void run_explain(const std::vector<std::string>& arguments) {
  if (arguments.empty()) throw Error("explain needs a job id, or a script with any of qsub's options", 2);
  const std::string& first = arguments[0];
  if (arguments.size() == 1 && first.find_first_of("0123456789") == 0 && !std::filesystem::is_regular_file(first)) {
    return explain_id(first);
  }
  if (!explain_spec(read_submission(arguments, std::filesystem::current_path()).spec, {})) throw CLI::RuntimeError(1);
}

const CommandGroup kExplainCommand([](CLI::App& app) {
  CLI::App* explain =
      app.add_subcommand("explain", "Show what each cluster would be sent for a script or job, or why not");
  explain->footer(
      "  cjs explain [qsub's options] SCRIPT\n  cjs explain sbatch [its options] SCRIPT\n  cjs explain ID\nIt submits "
      "nothing.");
  explain->set_help_flag("--help", "Print this help");  // -h is one of qsub's
  explain->prefix_command()->callback([explain] { run_explain(explain->remaining()); });
});

}  // namespace
}  // namespace cjs
