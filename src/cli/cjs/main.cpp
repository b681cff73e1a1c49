#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "cli/cjs/command.hpp"
#include "cli/cjs/help.hpp"
#include "cli/cjs/stripe.hpp"
#include "cli/pbs/front.hpp"
#include "cli/slurm/front.hpp"
#include "cli/slurm/sbatch.hpp"

namespace cjs {
namespace {

constexpr int kBadUsage = 2;

struct Subcommand {
  const char* name;
  const char* description;
};

// For those who keep our qsub off their PATH. They read their own arguments, as the programs of these names do.
constexpr std::array kPbsSubcommands{
    Subcommand{"qsub", "Submit a job"},
    Subcommand{"qstat", "Show jobs; with -s, where each waits or runs, and why"},
    Subcommand{"qdel", "Delete jobs"},
    Subcommand{"qhold", "Keep jobs from starting"},
    Subcommand{"qrls", "Release held jobs"},
    Subcommand{"qalter", "Change jobs that have not started"},
    Subcommand{"qsig", "Send a signal to running jobs"},
    Subcommand{"qrerun", "Run jobs again from their start"},
    Subcommand{"qselect", "Print the ids of the jobs that match"},
    Subcommand{"tracejob", "Show what has happened to a job, on every cluster"},
    Subcommand{"pbsnodes", "Show the clusters' nodes"},
};
constexpr std::array kSlurmSubcommands{
    Subcommand{"sbatch", "Submit a job that is written for Slurm"},
    Subcommand{"squeue", "Show waiting and running jobs"},
    Subcommand{"scancel", "Cancel or signal jobs"},
    Subcommand{"sacct", "Show jobs, with how they ended and what they used"},
    Subcommand{"sinfo", "Show the clusters' partitions and nodes"},
    Subcommand{"scontrol", "Show, hold, release, requeue or change jobs"},
};

// Follows the words down the tree of commands. A wrong name gets the nearest, and a missing one the choice.
void check_command_names(const CLI::App& app, const std::vector<std::string>& words, std::size_t at,
                         const std::string& typed) {
  const auto commands = app.get_subcommands(nullptr);
  if (commands.empty() || (at < words.size() && words[at].starts_with('-'))) return;
  std::vector<std::string> names;
  for (const CLI::App* command : commands) {
    if (at < words.size() && command->check_name(words[at]))
      return check_command_names(*command, words, at + 1, typed + " " + words[at]);
    names.push_back(command->get_name());
  }
  if (app.get_require_subcommand_min() == 0) return;
  if (at == words.size()) throw Error(fmt::format("`{}` needs one of: {}", typed, join(names, ", ")), kBadUsage);
  throw Error(fmt::format("there is no command `{0} {1}`; the nearest is `{0} {2}`", typed, one_line(words[at]),
                          nearest(words[at], names)),
              kBadUsage);
}

int run_cjs(std::vector<std::string> words) {
  if (words.empty()) words = {"help"};
  if (words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const std::vector arguments(words.begin() + 1, words.end());
  if (std::ranges::count(kPbsSubcommands, words[0], &Subcommand::name) > 0)
    return words[0] == "qsub" ? qsub_main(arguments) : command_main(words[0], arguments);
  if (std::ranges::count(kSlurmSubcommands, words[0], &Subcommand::name) > 0)
    return words[0] == "sbatch" ? sbatch_main(arguments) : slurm_command_main(words[0], arguments);

  CLI::App app("cjs makes several batch clusters look like one PBS server.", "cjs");
  app.set_version_flag("--version", "cjs " + std::string(version()));
  app.require_subcommand(1);
  for (const auto add : CommandGroup::all()) add(app);
  for (const auto& [name, description] : kPbsSubcommands) app.add_subcommand(name, description);
  for (const auto& [name, description] : kSlurmSubcommands) app.add_subcommand(name, description);
  if (words[0] == "--help" || words[0] == "-h") {
    fmt::print("{}", grouped_help(app));
    return 0;
  }
  check_command_names(app, words, 0, "cjs");
  if (words[0] == "stripe") return stripe_main(arguments);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));  // CLI11 takes them from the back
    return 0;
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
}

}  // namespace
}  // namespace cjs

int main(int argc, char** argv) {
  try {
    return cjs::run_cjs({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "cjs: {}\n", error.what());
    const auto* ours = dynamic_cast<const cjs::Error*>(&error);
    return ours != nullptr ? ours->status() : 1;
  }
}
