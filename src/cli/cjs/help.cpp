#include "cli/cjs/help.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <array>
#include <map>

#include "base/text.hpp"

namespace cjs {
namespace {

struct HelpGroup {
  std::string_view title;
  std::string_view commands;
};

// A command that is named nowhere here is shown under "Others".
constexpr std::array kHelpGroups{
    HelpGroup{"Everyday", "qsub qstat qdel explain retry sync report"},
    HelpGroup{"A job's files", "ls tail get undo clean"},
    HelpGroup{"Clusters", "cluster host login doctor nodes top pause resume"},
    HelpGroup{"More of PBS", "qhold qrls qalter qsig qrerun qselect tracejob pbsnodes"},
    HelpGroup{"Slurm's commands", "sbatch squeue scancel sacct sinfo scontrol"},
    HelpGroup{"Larger work", "flow pipeline template stripe"},
    HelpGroup{"Running cjs", "status stop poll bank site replay"},
};

}  // namespace

std::string grouped_help(const CLI::App& app) {
  std::map<std::string, std::string> lines;
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    lines[command->get_name()] = fmt::format("  {:<10}{}\n", command->get_name(), command->get_description());
  }
  std::string text = "usage: cjs COMMAND [ARGUMENT]...\n" + app.get_description() + "\n";
  for (const HelpGroup& group : kHelpGroups) {
    text += fmt::format("\n{}:\n", group.title);
    for (const std::string& name : split_words(group.commands)) {
      text += lines.at(name);
      lines.erase(name);
    }
  }
  if (!lines.empty()) text += "\nOthers:\n";
  for (const auto& [name, line] : lines) text += line;
  return text + "\n`cjs help COMMAND` says more, and `cjs --version` which release this is.\n";
}

}  // namespace cjs
