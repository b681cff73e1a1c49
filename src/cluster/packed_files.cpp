#include "cluster/packed_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "cluster/gate_protocol.hpp"
#include "cluster/job_commands.hpp"
#include "cluster/slurm_variables.hpp"
#include "embedded/bundle.hpp"
#include "embedded/limits.hpp"
#include "embedded/packed.hpp"
#include "embedded/runner.hpp"
#include "embedded/slots.hpp"
#include "job/sbatch_values.hpp"

namespace cjs {
namespace {

std::int64_t node_lines(const CopyPlan& plan) {
  const Resources& resources = plan.request.resources;
  return std::max<std::int64_t>(resources.total(&Chunk::cpus), 1) / cpus_per_line(resources);
}

std::string packed_settings(const CopyPlan& plan) {
  return sh_settings({{"walltime", std::to_string(plan.walltime())},
                      {"memory", human_bytes(plan.request.resources.total(&Chunk::memory_bytes))},
                      {"node_lines", std::to_string(node_lines(plan))}});
}

// Where Slurm's are taken away, a #SBATCH job is given ours as under any other scheduler.
std::string resizing(const CopyPlan& plan) {
  const Resources& resources = plan.request.resources;
  const auto number = [](std::int64_t value) { return value == 0 ? "" : std::to_string(value); };
  const std::string cpus = number(resources.total(&Chunk::cpus));
  const auto for_slurm = [&](std::int64_t value) { return plan.spec.dialect == Dialect::slurm ? "" : number(value); };
  const StringMap sizes{{"PBS_NODEFILE", ""},
                        {"PBS_NP", cpus},
                        {"PBS_NUM_PPN", cpus},
                        {"PBS_WALLTIME", number(plan.walltime())},
                        {"SLURM_CPUS_ON_NODE", cpus},
                        {"SLURM_CPUS_PER_TASK", for_slurm(cpus_per_line(resources))},
                        {"SLURM_JOB_CPUS_PER_NODE", cpus},
                        {"SLURM_JOB_END_TIME", ""},
                        {"SLURM_MEM_PER_NODE", for_slurm(resources.total(&Chunk::memory_bytes) >> 20)},
                        {"SLURM_NPROCS", for_slurm(node_lines(plan))},
                        {"SLURM_NTASKS", for_slurm(node_lines(plan))},
                        {"SLURM_NTASKS_PER_NODE", for_slurm(node_lines(plan))},
                        {"SLURM_RESTART_COUNT", ""},
                        {"SLURM_TASKS_PER_NODE", number(node_lines(plan))},
                        {"SLURM_TRES_PER_TASK", ""}};
  std::string text = "cjs_resize";
  for (const auto& [name, value] : sizes) text += " " + sh_words({name, value});
  return text + "\n";
}

// Whether one login can serve all the members.
bool may_fork_members(const CopyPlan& plan) {
  const std::string& shell = plan.login_shell();
  const std::string setup = join(plan.cluster.setup, "\n");
  const bool tells_jobs_apart = std::ranges::any_of(
      std::initializer_list<const char*>{"JOBID", "JOB_ID", "ARRAY", "REQID", "SUBREQNO", "TMPDIR", "mktemp", "$$"},
      [&](const char* word) { return contains(setup, word); });
  return (shell.ends_with("sh") || shell.ends_with("/nologin") || shell.ends_with("/false")) && !tells_jobs_apart &&
         !plan.spec.sbatch_options.contains("signal");
}

}  // namespace

std::string runner_program(const CopyPlan& plan, const Runner& runner) {
  const Resources& resources = plan.request.resources;
  const bool has_queue = traits_of(plan.cluster).has_queue;
  const std::int64_t memory = has_queue && runner.slots > 1 ? resources.total(&Chunk::memory_bytes) : 0;
  return fmt::format("{}slot_count={} slot_cpus={} slot_kilobytes={}\ncjs_time_limit() (\n{}\n)\n{}{}{}{}",
                     sh_settings({{"directory", plan.directory},
                                  {"news", news_path(plan.directory)},
                                  {"pack", runner.pack},
                                  {"is_host", has_queue ? "" : "yes"},
                                  {"walltime", std::to_string(resources.walltime)},
                                  {"job_walltime", std::to_string(runner.job_walltime)},
                                  {"closes", std::to_string(plan.closes_at)}}),
                     runner.slots, std::max<std::int64_t>(resources.total(&Chunk::cpus) / runner.slots, 1),
                     memory / runner.slots / 1024, plan.adapter.time_limit_command(),
                     ShellLibrary{file_facts_script()}.script("# cjs_choose_facts\n"), embedded::limits,
                     embedded::slots, embedded::runner);
}

std::string packed_part_of_job(const CopyPlan& plan) {
  std::string text = plan.is_bundle() ? ". ./bundle\n"
                                      : fmt::format("{}cjs_slurm_id={}\n{}{}", packed_settings(plan),
                                                    slurm_job_number(plan.id), embedded::limits, embedded::packed);
  return text + resizing(plan);
}

std::vector<PackedFile> bundle_files(const CopyPlan& plan) {
  StringMap variables = job_variables(plan);
  std::string tmpdirs;
  for (const std::int64_t index : plan.members) tmpdirs += fmt::format("{}-{} ", plan.id.number, index);
  StringMap settings = output_settings(plan.spec);
  settings.merge(StringMap{{"number", std::to_string(plan.id.number)},
                           {"members", fmt::format("{}", fmt::join(plan.members, " "))},
                           {"tmpdir_names", tmpdirs},
                           {"may_fork", may_fork_members(plan) ? "yes" : ""}});
  PackedFile tickets{fmt::format("bundle.tickets/{}", plan.members.front())};
  for (std::size_t at = 1; at < plan.members.size(); ++at)
    tickets.other_names.push_back(fmt::format("bundle.tickets/{}", plan.members[at]));
  return {{"bundle", fmt::format("{}{}{}{}{}{}{}", sh_settings(settings), packed_settings(plan),
                                 take_member_variables(plan, variables), member_hooks(plan), embedded::limits,
                                 embedded::packed, embedded::bundle)},
          std::move(tickets)};
}

std::string take_member_variables(const CopyPlan& plan, StringMap& variables) {
  const std::string id = to_string(plan.id, plan.server);
  const std::string id_word =
      sh_quote(id.substr(0, id.find('[') + 1)) + "\"$cjs_member\"" + sh_quote(id.substr(id.find(']')));
  variables["PBS_JOBID"] = id;
  std::string text = "cjs_export_member() {\n";
  const auto take = [&](const char* name, const std::string& first_value, const std::string& word) {
    const auto found = variables.find(name);
    if (found == variables.end() || found->second != first_value) return;
    text += fmt::format("cjs_export {} {}\n", name, word);
    variables.erase(found);
  };
  for (const char* name : {"CJS_JOBID", "PBS_JOBID", "QSUB_REQID"}) take(name, id, id_word);
  for (const char* name : {"PBS_ARRAY_INDEX", "PBS_ARRAYID", "PBS_SUBREQNO", "SLURM_ARRAY_TASK_ID"})
    take(name, std::to_string(plan.id.index), "\"$cjs_member\"");
  return text + "}\n";
}

}  // namespace cjs
