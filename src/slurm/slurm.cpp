#include "slurm/slurm.hpp"

#include <algorithm>
#include <array>

#include "slurm/call.hpp"

namespace cjs {
namespace {

struct SlurmView {
  std::string_view program;
  void (*run)(slurm::Call&);
};

constexpr std::array kSlurmViews{
    SlurmView{"squeue", slurm::run_squeue},     SlurmView{"scancel", slurm::run_scancel},
    SlurmView{"sacct", slurm::run_sacct},       SlurmView{"sinfo", slurm::run_sinfo},
    SlurmView{"scontrol", slurm::run_scontrol}, SlurmView{"sacctmgr", slurm::run_sacctmgr},
    SlurmView{"sshare", slurm::run_sshare},
};

}  // namespace

bool is_slurm_view(std::string_view program) {
  return std::ranges::count(kSlurmViews, program, &SlurmView::program) > 0;
}

Printout run_slurm_command(const Invocation& invocation, Server& server, const PrintoutSink& sink) {
  slurm::Call call(invocation, server, sink);
  try {
    const auto* view = std::ranges::find(kSlurmViews, invocation.program, &SlurmView::program);
    if (view == kSlurmViews.end()) throw Error("not one of Slurm's commands");
    view->run(call);
  } catch (const Error& error) {
    call.report(error);
  }
  return std::move(call.printout);
}

}  // namespace cjs
