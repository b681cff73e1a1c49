#include "cli/slurm/front.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "cli/slurm/manual.hpp"
#include "client/client.hpp"
#include "slurm/slurm.hpp"

namespace cjs {
namespace {

bool asks_for_help(const std::string& program, const std::vector<std::string>& arguments) {
  const bool h_is_help = program == "sacct" || program == "scontrol" || program == "sacctmgr";
  return std::ranges::any_of(arguments, [&](const std::string& word) {
    return word == "--help" || word == "--usage" || (h_is_help && word == "-h");
  });
}

bool shows_nodes(const std::string& program, const std::vector<std::string>& arguments) {
  const auto names_them = [](const std::string& word) {
    return lower(word).starts_with("node") || lower(word).starts_with("part");
  };
  return program == "sinfo" || (program == "scontrol" && std::ranges::any_of(arguments, names_them));
}

int send_slurm_invocation(const std::string& program, const std::vector<std::string>& arguments) {
  if (asks_for_help(program, arguments)) return print({slurm_help_of(program)});
  Invocation invocation{program, arguments, "", environment()};
  std::erase_if(invocation.environment, [&](const auto& variable) {
    return !variable.first.starts_with("SLURM_") && !lower(variable.first).starts_with(program + "_");
  });
  if (shows_nodes(program, arguments)) survey_if_needed();
  while (true) {
    const int status = run_in_core("slurm", invocation);
    if (status >= 0) return status;
    sleep(static_cast<unsigned>(kAskAgain - status));
  }
}

// A job has an srun of its own ahead of this one, which is here because tools look for it to know Slurm by.
int run_srun(const std::string& program, const std::vector<std::string>& arguments) {
  step_aside(program, arguments);
  if (!arguments.empty() && arguments[0] == "--help") return print({slurm_help_of(program)});
  throw Error("under cjs, srun works inside a job. Use `sbatch --wait --wrap 'srun ...'`, or `qsub -I` for a terminal");
}

}  // namespace

int run_slurm_front(const std::string& program, const std::vector<std::string>& arguments, FrontBody body) {
  return run_program(program, arguments, "error: ", [&] {
    if (!arguments.empty() && (arguments[0] == "--version" || arguments[0] == "-V"))
      return print({fmt::format("slurm {}\n", kSlurmVersion)});
    return body(program, arguments);
  });
}

int slurm_command_main(const std::string& program, const std::vector<std::string>& arguments) {
  return run_slurm_front(program, arguments, program == "srun" ? run_srun : send_slurm_invocation);
}

}  // namespace cjs
