#include "cluster/job_commands.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "cluster/slurm_variables.hpp"
#include "embedded/commands.hpp"
#include "embedded/nodes.hpp"
#include "embedded/pbsdsh.hpp"
#include "embedded/srun.hpp"
#include "embedded/steps.hpp"
#include "job/sbatch_values.hpp"
#include "job/submission.hpp"
#include "route/srun.hpp"

namespace cjs {
namespace {

const ShellLibrary& node_library() {
  static const ShellLibrary& library =
      *new ShellLibrary{embedded::commands, embedded::nodes, embedded::pbsdsh, embedded::srun, embedded::steps};
  return library;
}

bool is_for_slurm(const CopyPlan& plan) { return plan.spec.dialect == Dialect::slurm; }
bool runs_under_slurm(const CopyPlan& plan) { return traits_of(plan.cluster).dialect == Dialect::slurm; }

std::vector<std::string> command_names(const CopyPlan& plan) {
  std::vector<std::string> names = provided_commands(plan.spec);
  std::erase(names, "cjs");  // stripe_command() makes that one
  if (plan.request.resources.chunk_count() == 1 || !traits_of(plan.cluster).has_queue) return names;
  if (std::ranges::count(names, "pbsdsh") == 0) names.insert(names.end(), {"pbsdsh", "pbs_tmrsh"});
  const std::string& shell = plan.user.shell;
  if (shell.ends_with("sh") && !shell.ends_with("csh") && !shell.ends_with("fish")) names.emplace_back("ssh");
  return names;
}

bool may_have_steps(const std::vector<std::string>& names) {
  return std::ranges::count(names, "pbsdsh") + std::ranges::count(names, "srun") > 0;
}

// dash would drop the functions that a bash script exports. With -p, bash passes them on and reads nothing of the
// user's.
std::string interpreter_of(const CopyPlan& plan) {
  const std::string& shell = plan.user.shell;
  return shell.ends_with("/bash") && sh_quote(shell) == shell ? shell + " -p" : "/bin/sh";
}

// Slurm itself signals the steps, but would take our wrapper for the script.
std::optional<SlurmSignal> warning_of(const CopyPlan& plan) {
  const auto given = plan.spec.sbatch_options.find("signal");
  if (given == plan.spec.sbatch_options.end()) return std::nullopt;
  const SlurmSignal warning = parse_slurm_signal(given->second);
  return warning.batch_only || plan.is_packed || !runs_under_slurm(plan) ? std::optional(warning) : std::nullopt;
}

// The sh that each name stands for. Those that do not end the shell go on to ask the core.
StringMap command_bodies(const CopyPlan& plan) {
  StringMap bodies{{"pbsdsh", R"(cjs_pbsdsh "$@")"},
                   {"pbs_tmrsh", R"(cjs_pbs_tmrsh "$@")"},
                   {"ssh", R"(cjs_ssh "$@")"},
                   {"srun", runs_under_slurm(plan) ? R"(cjs_site_srun "$@")" : R"(cjs_srun "$@")"},
                   {"sbatch", "cjs_script_printer=cjs_print_sbatch_script"},
                   {"scontrol", R"(cjs_scontrol "$@")"},
                   {"cjs-prolog", "cjs_task_prolog; exit"},
                   {"cjs-warn", "cjs_warn </dev/null >/dev/null 2>&1 & exit"},
                   {"cjs-task", R"(cjs_task "$@"; exit)"}};
  for (const char* name : {"sbcast", "sgather", "sattach", "sstat", "seff"})
    bodies[name] = fmt::format(R"(cjs_with_site_id {} "$@")", name);
  return bodies;
}

StringMap command_settings(const CopyPlan& plan, const std::vector<std::string>& names) {
  const JobSpec& spec = plan.spec;
  StringMap settings{{"directory", plan.directory},
                     {"interpreter", interpreter_of(plan)},
                     {"dialect", spec.dialect == Dialect::torque ? "torque" : ""},
                     {"exports", spec.exported.empty() ? "none" : "all"},
                     {"threads", default_threads(plan)},
                     {"output_file", spec.join == "eo" ? "stderr" : "stdout"},
                     {"error_file", spec.join == "oe" ? "stdout" : "stderr"}};
  if (std::ranges::count(names, "ssh") > 0) {
    settings["ssh_reader"] = ". " + sh_quote(plan.directory + "/steps/ssh") + ";";
    settings["ssh_ending"] = node_library().script("cjs_enter_job");
  }
  if (is_for_slurm(plan)) {
    settings.merge(StringMap{{"slurm_id", std::to_string(slurm_job_number(plan.id))},
                             {"is_slurm", runs_under_slurm(plan) ? "yes" : ""},
                             {"srun_options", srun_options_for_shell()},
                             {"line_cpus", std::to_string(cpus_per_line(plan.request.resources))}});
  }
  if (const auto warning = warning_of(plan)) {
    settings.merge(StringMap{{"warning", warning->name},
                             {"warning_seconds", std::to_string(warning->seconds)},
                             {"warns_script", warning->batch_only ? "yes" : ""},
                             {"walltime", std::to_string(plan.walltime())},
                             {"closes", std::to_string(plan.closes_at)}});
  }
  return settings;
}

// The functions that a step's `task` file names are only in here if the command that makes such steps is.
std::string one_file_for(const CopyPlan& plan, const std::vector<std::string>& names) {
  const StringMap bodies = command_bodies(plan);
  std::string choice = "cjs_program=${0##*/}\ncase $cjs_program in\n";
  for (const std::string& name : names) {
    if (bodies.contains(name)) choice += fmt::format("{}) {} ;;\n", name, bodies.at(name));
  }
  choice += "esac\n";
  if (is_for_slurm(plan)) choice += "case $cjs_program in s*) cjs_out_of_reach=cjs_slurm_out_of_reach ;; esac\n";
  std::string functions = node_library().script(choice);
  if (contains(functions, "cjs_time_limit"))
    functions.insert(0, fmt::format("cjs_time_limit() (\n{}\n)\n", plan.adapter.time_limit_command()));
  if (contains(functions, "cjs_on_node"))
    functions.insert(0, fmt::format("cjs_on_node() {{\n{}\n}}\n", plan.adapter.on_node_command()));
  if (plan.is_bundle()) functions.insert(0, "cjs_slurm_id=${cjs_site_shown_id:-$cjs_slurm_id}\n");
  return fmt::format("#!{}\nset +aeuvx\n{}{}", interpreter_of(plan), sh_settings(command_settings(plan, names)),
                     functions);
}

// Only a name with the job's number in it is sure to be no other job's.
std::vector<std::pair<std::string, std::string>> own_output_files(const CopyPlan& plan, JobId id) {
  const JobSpec& spec = plan.spec;
  const OutputPaths paths = output_paths(spec, id, plan.server);
  std::vector<std::pair<std::string, std::string>> files;
  const auto add = [&](const std::string& pattern, const std::string& path, const char* stream) {
    const bool is_own =
        contains(pattern, "%j") || (contains(pattern, "%A") && (!spec.array || contains(pattern, "%a")));
    if (is_own && !path.empty()) files.emplace_back(path_in_job(plan.cluster, plan.directory, path), stream);
  };
  add(spec.stdout_path, paths.out, "stdout");
  add(spec.stderr_path, paths.err, "stderr");
  return files;
}

std::string noting_own_outputs(const CopyPlan& plan, JobId id) {
  std::string text;
  for (const auto& [path, stream] : own_output_files(plan, id))
    text += fmt::format("cjs_takes_{0}={1}\n[ ! -e \"$cjs_takes_{0}\" ] || cjs_takes_{0}=\n", stream, sh_quote(path));
  return text;
}

std::string taking_own_outputs(const CopyPlan& plan) {
  std::string text;
  for (const auto& [path, stream] : own_output_files(plan, plan.id)) {
    text += fmt::format("cjs_take_output \"$cjs_takes_{0}\" \"$cjs_directory/{0}{1}\"\n", stream,
                        plan.is_bundle() ? ".$cjs_member" : "");
  }
  return text;
}

std::string input_of(const CopyPlan& plan, JobId id) {
  const auto given = plan.spec.sbatch_options.find("input");
  if (given == plan.spec.sbatch_options.end() || given->second == "/dev/null") return "/dev/null";
  return path_in_job(plan.cluster, plan.directory, expand_file_pattern(given->second, plan.spec, id));
}

}  // namespace

PackedFile job_commands(const CopyPlan& plan, const std::string& asking) {
  std::vector<std::string> names = command_names(plan);
  const bool has_steps = may_have_steps(names);
  if (has_steps) names.emplace_back("cjs-task");
  if (warning_of(plan)) names.emplace_back("cjs-warn");
  if (is_for_slurm(plan) && runs_under_slurm(plan))
    names.insert(names.end(), {"cjs-prolog", "sbcast", "sgather", "sattach", "sstat"});
  if (is_for_slurm(plan) && runs_under_slurm(plan) && contains(plan.spec.script, "seff")) names.emplace_back("seff");
  PackedFile file{"bin/" + names[0],
                  (has_steps ? one_file_for(plan, names) : "#!/bin/sh\ncjs_program=${0##*/}\n") + asking, 0700};
  for (std::size_t at = 1; at < names.size(); ++at) file.other_names.push_back("bin/" + names[at]);
  return file;
}

std::string wrapper_hooks(const CopyPlan& plan) {
  if (!may_have_steps(command_names(plan))) return "cjs_before_script() { :; }\ncjs_after_script() { :; }\n";
  std::string before = "cjs_describe_site\n";
  std::string after = "cjs_end_steps\n";
  if (is_for_slurm(plan)) {
    before += slurm_variables_on_node(plan);
    if (!plan.is_bundle()) before += noting_own_outputs(plan, plan.id);
    after += taking_own_outputs(plan);
  }
  return "cjs_site_nodefile=${PBS_NODEFILE-}\n" +
         node_library().script(
             fmt::format("cjs_before_script() {{\n{}}}\ncjs_after_script() {{\n{}}}\ncjs_while_idle=cjs_serve_steps\n",
                         before, after));
}

std::string member_hooks(const CopyPlan& plan) {
  std::string describe =
      fmt::format("cjs_slurm_id=$(({} + $1)) cjs_input=/dev/null\n", slurm_job_number({plan.id.number, 0}));
  std::string after = ":\n";
  if (may_have_steps(command_names(plan)))
    after = "[ ! -d \"$cjs_directory/steps\" ] || (cd \"$cjs_directory\" && cjs_end_steps)\n";
  if (is_for_slurm(plan)) {
    describe += "case $1 in\n";
    for (const std::int64_t index : plan.members) {
      const JobId id{plan.id.number, index};
      describe +=
          fmt::format("{}) cjs_input={}\n{};;\n", index, sh_quote(input_of(plan, id)), noting_own_outputs(plan, id));
    }
    describe += "esac\n";
    after += taking_own_outputs(plan);
  }
  return node_library().script("cjs_after_member() {\n" + after + "}\n") + "cjs_describe_member() {\n" + describe +
         "}\n";
}

std::string script_starter(const CopyPlan& plan) {
  const JobSpec& spec = plan.spec;
  const std::string input = plan.is_bundle() ? "\"$cjs_input\"" : sh_quote(input_of(plan, plan.id));
  std::vector<std::string> arguments;
  arguments.reserve(spec.arguments.size());
  for (const std::string& argument : spec.arguments) arguments.push_back(value_in_job(plan, argument));
  const std::string warn = warning_of(plan) ? interpreter_of(plan) + " \"$cjs_directory/bin/cjs-warn\"\n" : "";
  return fmt::format("cjs_run() {{\n{}exec \"$@\" {} <{}\n}}", warn, sh_words(arguments), input);
}

// PBS sets it to NCPUS. The other schedulers set none, and a launcher's ranks must not each take the whole chunk.
std::string default_threads(const CopyPlan& plan) {
  const Resources& resources = plan.request.resources;
  if (plan.spec.dialect == Dialect::pbspro) return "NCPUS";
  if (is_for_slurm(plan)) return runs_under_slurm(plan) ? "" : std::to_string(cpus_per_line(resources));
  const bool launches = std::ranges::any_of(std::initializer_list<const char*>{"mpirun", "mpiexec", "srun", "aprun"},
                                            [&](const char* name) { return contains(plan.spec.script, name); });
  return launches ? "" : "NCPUS";
}

}  // namespace cjs
