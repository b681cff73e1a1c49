#include "cluster/copy_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>

#include "base/text.hpp"
#include "cluster/gate_protocol.hpp"
#include "cluster/job_commands.hpp"
#include "cluster/packed_files.hpp"
#include "cluster/slurm_variables.hpp"
#include "cluster/stripe_command.hpp"
#include "embedded/ask.hpp"
#include "embedded/enter.hpp"
#include "embedded/hazards.hpp"
#include "embedded/launch_csh.hpp"
#include "embedded/launch_sh.hpp"
#include "embedded/start.hpp"
#include "embedded/wrapper.hpp"
#include "model/token.hpp"
#include "route/rename.hpp"
#include "route/route.hpp"
#include "route/srun.hpp"
#include "software/software.hpp"
#include "stage/aliases.hpp"
#include "stage/mentions.hpp"

namespace cjs {
namespace {

// Not a name that a shell keeps for itself, or that the wrapper sets or reads.
bool can_export(const std::string& name) {
  static const std::set<std::string> reserved{"UID",           "EUID",      "PPID",        "SHELLOPTS",    "BASHOPTS",
                                              "BASH_VERSINFO", "OPTIND",    "IFS",         "PWD",          "OLDPWD",
                                              "SHLVL",         "_",         "PBS_JOBID",   "PBS_NODEFILE", "CJS_AGENT",
                                              "CJS_DIRECTORY", "CJS_START", "CJS_COMMANDS"};
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !name.empty() && name.find_first_not_of(kLetters) == std::string::npos && (name[0] < '0' || name[0] > '9') &&
         !reserved.contains(name) && !name.starts_with("cjs_");
}

std::string start_directory(const CopyPlan& plan) {
  return plan.spec.start_dir.empty() ? "" : path_in_job(plan.cluster, plan.directory, plan.spec.start_dir);
}

bool has_setup(const CopyPlan& plan) { return !plan.cluster.setup.empty(); }

// Each reader defines cjs_export. start.sh sets cjs_kept_NAME where the node knows better than we do.
std::string exports(const CopyPlan& plan) {
  StringMap variables = job_variables(plan);
  variables["CJS_DIRECTORY"] = plan.directory;
  StringMap defaults{{"CJS_START", plan.spec.start_dir.empty() ? plan.user.home : start_directory(plan)},
                     {"NCPUS", variables["NCPUS"]},
                     {"PBS_JOBID", variables["CJS_JOBID"]},
                     {"PBS_NODEFILE", plan.directory + "/nodefile"},
                     {"PBS_NODENUM", "0"},
                     {"PBS_QUEUE", variables["PBS_QUEUE"]},
                     {"PBS_TASKNUM", "1"}};
  std::string text;
  if (plan.is_bundle()) {
    defaults.erase("PBS_JOBID");
    text = fmt::format(". {}/bundle.now\n{}cjs_export_member\n", sh_quote(plan.directory),
                       take_member_variables(plan, variables));
  }
  for (const auto& [name, value] : defaults) {
    text += fmt::format("cjs_value={1}; cjs_export {0} \"${{cjs_kept_{0}:-$cjs_value}}\"\n", name, sh_quote(value));
    variables.erase(name);
  }
  for (const auto& [name, value] : variables) text += fmt::format("cjs_export {} {}\n", name, sh_quote(value));
  // The site's scheduler has set its own to where we submitted the copy.
  for (const std::string& name : submit_directory_variables()) {
    if (!variables.contains(name))
      text += fmt::format("[ -z \"${{{0}-}}\" ] || cjs_export {0} {1}\n", name, sh_quote(variables["PBS_O_WORKDIR"]));
  }
  return text;
}

// Whether csh could not read it.
bool is_bourne_only(const std::string& line) {
  static const std::regex statement(R"((^|[;&|])\s*(export\s|\.\s|\w+=|fi\b|done\b)|\$\()");
  return std::regex_search(line, statement);
}

// The launch has these written into it, because a profile may unset any variable.
std::string filled_in(std::string_view text, const CopyPlan& plan) {
  const bool bourne = std::ranges::any_of(plan.cluster.setup, is_bourne_only);
  std::string filled = replace_all(text, "@SETUP_IS_BOURNE@", bourne ? "1" : "0");
  filled = replace_all(filled, "@SETUP@", has_setup(plan) ? "@DIRECTORY@/setup" : "/dev/null");
  filled = replace_all(filled, "@SHELL@", sh_quote(plan.login_shell()));
  filled = replace_all(filled, "@DIRECTORY@", sh_quote(plan.directory));
  return contains(filled, "@RUN@") ? replace_all(filled, "@RUN@", script_starter(plan)) : filled;
}

void add_dialect_variables(const CopyPlan& plan, StringMap& variables) {
  const Resources& resources = plan.request.resources;
  const std::string index = std::to_string(plan.id.index);
  if (plan.id.is_subjob()) {
    variables["PBS_ARRAY_ID"] = to_string({plan.id.number, JobId::kWholeArray}, plan.server);
    variables["PBS_ARRAY_INDEX"] = index;
    if (plan.spec.dialect == Dialect::torque) variables["PBS_ARRAYID"] = index;
    if (plan.spec.dialect == Dialect::nqsv) variables["PBS_SUBREQNO"] = index;
  }
  variables["PBS_NCPUS"] = std::to_string(resources.total(&Chunk::cpus));
  if (const auto gpus = resources.total(&Chunk::gpus); gpus > 0) variables["PBS_NGPUS"] = std::to_string(gpus);
  if (plan.spec.dialect == Dialect::torque) {
    variables["PBS_NP"] = std::to_string(resources.total(&Chunk::cpus));
    variables["PBS_NUM_NODES"] = std::to_string(resources.chunk_count());
    variables["PBS_NUM_PPN"] = std::to_string(resources.chunks.front().cpus);
    variables["PBS_O_SERVER"] = plan.server;
    if (resources.walltime > 0) variables["PBS_WALLTIME"] = std::to_string(resources.walltime);
  } else if (plan.spec.dialect == Dialect::nqs) {
    variables["QSUB_REQID"] = variables["CJS_JOBID"];
    variables["QSUB_REQNAME"] = plan.spec.name;
    variables["QSUB_WORKDIR"] = variables["PBS_O_WORKDIR"];
    variables["QSUB_HOST"] = variables["PBS_O_HOST"];
  } else if (plan.spec.dialect == Dialect::slurm) {
    for (const auto& [name, value] : slurm_variables(plan)) variables[name] = value;
  }
}

StringMap spool_settings(const CopyPlan& plan) {
  return {{"directory", plan.directory},
          {"news", news_path(plan.directory)},
          {"gate_seconds", std::to_string(plan.cluster.gate_timeout)}};
}

std::string wrapper_settings(const CopyPlan& plan) {
  const JobSpec& spec = plan.spec;
  const SchedulerTraits traits = traits_of(plan.cluster);
  const bool is_host = !traits.has_queue;
  const auto flag = [](bool value) { return value ? "yes" : ""; };
  StringMap settings = spool_settings(plan);
  settings.merge(output_settings(spec));
  settings.merge(StringMap{
      {"jobid", to_string(plan.id, plan.server)},
      {"own_jobid", flag(plan.is_packed || plan.cluster.cjs_jobid || !traits.sets_pbs_jobid)},
      {"home", plan.user.home},
      {"shell", plan.login_shell()},
      {"start", start_directory(plan)},
      {"needed_files", fmt::format("launch launch.sh launch.csh script bin/qsub bin/qstat bin/qdel{}{}",
                                   has_setup(plan) ? " setup" : "", plan.is_bundle() ? " bundle" : "")},
      {"is_direct", flag(!plan.direct_output.empty())},
      {"requeueable", flag(spec.rerunnable && !is_host)},
      {"nodes",
       spec.once_per_node && spec.resources.chunk_count() > 1 ? std::to_string(spec.resources.chunk_count()) : ""},
      {"threads", default_threads(plan)},
      {"own_ncpus", flag(plan.is_packed || spec.dialect != Dialect::pbspro || traits.dialect != Dialect::pbspro)},
      {"has_other_nodes", flag(!is_host && plan.request.resources.chunk_count() > 1)},
      {"is_host", flag(is_host)},
      {"walltime", std::to_string(spec.resources.walltime)},
      {"closes", std::to_string(plan.closes_at)}});
  return fmt::format("{}{}{}\n{}{}{}{}", sh_settings(settings), wrapper_hooks(plan),
                     plan.adapter.job_prelude(plan.request), plan.direct_output, embedded::hazards, embedded::start,
                     plan.is_packed ? packed_part_of_job(plan) : "");
}

// A runner has no files or output of its own, and its keeper sees to a host's window.
std::string runner_settings(const CopyPlan& plan) {
  const bool has_queue = traits_of(plan.cluster).has_queue;
  StringMap settings = spool_settings(plan);
  settings.merge(StringMap{{"is_runner", "yes"},
                           {"needed_files", "runner"},
                           {"umask", "077"},
                           {"output_file", "/dev/null"},
                           {"error_file", "/dev/null"},
                           {"requeueable", has_queue && plan.request.rerunnable ? "yes" : ""},
                           {"is_host", has_queue ? "" : "yes"},
                           {"walltime", "0"},
                           {"closes", "0"}});
  return sh_settings(settings) + plan.adapter.job_prelude(plan.request) +
         "cjs_nodefile() { :; }\ncjs_after_script() { :; }\n";
}

// One inode, with the names by which it is looked for: `job` goes first when the copy is retired, and inputs.sh says
// what it needs of the cache.
PackedFile wrapper_file(const std::string& job, const std::string& inputs) {
  return {"wrapper",
          fmt::format("{}read_job() {{\n{}\n}}\nread_inputs() {{\n{}\n:\n}}\nmain \"$@\"\n", embedded::wrapper, job,
                      inputs),
          0700,
          {"job", "inputs.sh"}};
}

void add_scheduler_files(const CopyPlan& plan, std::vector<PackedFile>& files) {
  const std::string token = name_of_copy(plan.directory);
  files.push_back({"batch", plan.adapter.batch_script(plan.request, token, plan.directory), 0700});
  files.push_back({"submit", plan.adapter.submit_command(plan.request, token, plan.directory) + "\n"});
}

}  // namespace

std::string sh_settings(const StringMap& values) {
  std::string text;
  for (const auto& [name, value] : values) text += fmt::format("cjs_{}={}\n", name, sh_quote(value));
  return text;
}

StringMap output_settings(const JobSpec& spec) {
  return {{"umask", fmt::format("{:03o}", spec.umask.value_or(077) & 0777)},
          {"output_file", spec.join == "eo" ? "stderr" : "stdout"},
          {"error_file", spec.join == "oe" ? "stdout" : "stderr"}};
}

std::string value_in_job(const CopyPlan& plan, const std::string& value) {
  return with_copy_paths(with_site_paths(sparing_aliases(plan.cluster, plan.spec), value), TextKind::value, plan.spec,
                         plan.cluster, plan.directory);
}

StringMap job_variables(const CopyPlan& plan) {
  const JobSpec& spec = plan.spec;
  const Chunk first = plan.request.resources.chunks.empty() ? Chunk{} : plan.request.resources.chunks.front();
  const std::string queue = plan.request.queue.empty() ? kDefaultQueue : plan.request.queue;
  StringMap variables = variables_for(sparing_aliases(plan.cluster, spec), spec);
  for (auto& [name, value] : variables)
    value = with_copy_paths(value, TextKind::value, spec, plan.cluster, plan.directory);
  for (const std::string& name : submit_directory_variables()) {
    if (contains(spec.script, name)) variables[name] = path_in_job(plan.cluster, plan.directory, spec.workdir);
  }
  // To Slurm a task's CPUs are not its threads. Where the job names none, launch.sh lets the site have the first word.
  if (first.threads > 0 && spec.dialect != Dialect::slurm)
    variables.emplace("OMP_NUM_THREADS", std::to_string(first.threads));
  for (const auto& [name, value] : spec.origin) variables[name] = value;
  if (!plan.cluster.login.is_local()) {
    variables["PBS_O_HOME"] = plan.user.home;
    variables["PBS_O_LOGNAME"] = plan.user.name;
  }
  const StringMap fixed{
      {"CJS_JOBID", to_string(plan.id, plan.server)},
      {"CJS_CLUSTER", plan.cluster.name},
      {"ENVIRONMENT", "BATCH"},
      {"NCPUS", std::to_string(std::max<std::int64_t>(first.threads > 0 ? first.threads : first.cpus, 1))},
      {"PBS_ENVIRONMENT", "PBS_BATCH"},
      {"PBS_JOBDIR", plan.user.home},
      {"PBS_JOBNAME", spec.name},
      {"PBS_O_QUEUE", queue},
      {"PBS_O_WORKDIR", path_in_job(plan.cluster, plan.directory, spec.workdir)},
      {"PBS_QUEUE", queue}};
  for (const auto& [name, value] : fixed) variables[name] = value;
  add_dialect_variables(plan, variables);
  std::erase_if(variables, [](const auto& variable) { return !can_export(variable.first); });
  return variables;
}

std::string script_to_run(const ClusterConfig& cluster, const JobSpec& spec, const std::string& directory) {
  const ClusterConfig sparing = sparing_aliases(cluster, spec);
  if (spec.command.empty()) {
    const std::string script = with_provided_commands(spec, script_for(sparing, script_with_software(cluster, spec)));
    return with_copy_paths(script, TextKind::script, spec, cluster, directory);
  }
  std::string script = "#!/bin/sh\nexec";
  for (const std::string& word : spec.command) {
    script +=
        " " + sh_quote(with_copy_paths(with_site_paths(sparing, word), TextKind::value, spec, cluster, directory));
  }
  return script + "\n";
}

std::vector<PackedFile> copy_files(const CopyPlan& plan) {
  const std::string answers(16, '\n');  // for a profile that asks questions
  const std::string variables = exports(plan);
  const std::string exporter = fmt::format("cjs_export_job() {{\n{}}}\n", variables);
  std::vector<PackedFile> files{wrapper_file(exporter + wrapper_settings(plan), plan.inputs_script),
                                {"launch", answers + filled_in(embedded::enter, plan)},
                                {"launch.sh", exporter + filled_in(embedded::launch_sh, plan)},
                                {"launch.csh", filled_in(embedded::launch_csh, plan)},
                                {"script", script_to_run(plan.cluster, plan.spec, plan.directory), 0700},
                                job_commands(plan, sh_settings(spool_settings(plan)) + std::string(embedded::ask))};
  // For its tasks.
  if (std::ranges::count(files.back().other_names, "bin/pbsdsh") > 0) files.push_back({"env", variables});
  if (has_setup(plan)) files.push_back({"setup", join(plan.cluster.setup, "\n") + "\n"});
  std::ranges::move(stripe_command(plan), std::back_inserter(files));
  if (plan.is_bundle()) std::ranges::move(bundle_files(plan), std::back_inserter(files));
  if (!plan.is_packed) add_scheduler_files(plan, files);
  return files;
}

std::vector<PackedFile> runner_files(const CopyPlan& plan, const Runner& runner) {
  std::vector<PackedFile> files{
      wrapper_file(runner_settings(plan), "witness() { :; }\ninputs_present() { :; }\nbuild_files() { :; }"),
      {"runner", runner_program(plan, runner)},
      {"outlook", "open\n"}};
  add_scheduler_files(plan, files);
  return files;
}

}  // namespace cjs
