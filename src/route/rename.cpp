#include "route/rename.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "job/sbatch_size.hpp"
#include "route/route.hpp"
#include "route/shell_scan.hpp"

namespace cjs {
namespace {

std::string mapped(const StringMap& names, const std::string& name) {
  const auto found = names.find(name);
  return found == names.end() ? name : found->second;
}

std::string site_account(const ClusterConfig& cluster, const JobSpec& job) {
  if (job.cluster_accounts.contains(cluster.name)) return job.cluster_accounts.at(cluster.name);
  const bool unlisted = !job.account.empty() && !cluster.accounts.contains(job.account);
  const std::string account = mapped(cluster.accounts, unlisted && cluster.accounts.contains("*") ? "*" : job.account);
  return account.empty() ? cluster.account : account;
}

// Puts the resource into `into` as the site calls it. False if the map says nothing of it.
bool rename_resource(const StringMap& names, const std::string& name, const std::string& value, StringMap& into) {
  auto found = names.find(name + "=" + value);
  if (found == names.end()) found = names.find(name);
  if (found == names.end()) return false;
  const std::string& target = found->second;
  const auto equals = target.find('=');
  if (!target.empty()) into[target.substr(0, equals)] = equals == std::string::npos ? value : target.substr(equals + 1);
  return true;
}

StringMap site_resource_names(const StringMap& names, const StringMap& resources) {
  StringMap result;
  for (const auto& [name, value] : resources) {
    if (!rename_resource(names, name, value, result)) result[name] = value;
  }
  return result;
}

// Only names that are known to be no secret, since a scheduler shows its jobs' variables to others. ABCI's hook reads
// RTYPE, and Tsukuba's prologues the USE_ ones. NQSV chooses its MPI by -v, and gives ranks on other nodes only those.
StringMap scheduler_variables(const ClusterConfig& cluster, const JobSpec& job) {
  std::vector<std::string> names = cluster.scheduler_variables;
  names.insert(names.end(), {"RTYPE", "NQSV_MPI_VER", "NQSV_MPI_MODULE", "USE_DEVDAX", "USE_PMEM_BEEOND"});
  if (job.dialect == Dialect::nqsv && job.variables.contains("OMP_NUM_THREADS")) names.emplace_back("OMP_NUM_THREADS");
  StringMap variables;
  for (const std::string& name : names) {
    if (job.exported.contains(name)) variables[name] = job.exported.at(name);
    if (job.variables.contains(name)) variables[name] = job.variables.at(name);
  }
  return variables;
}

// Less those of Slurm's that the cluster's `resources` drop, as with `hint: ""`.
std::vector<std::string> site_options(const StringMap& names, const JobSpec& job) {
  std::vector<std::string> words = job.native_options;
  std::erase_if(words, [&](const std::string& word) {
    const auto is_dropped = [&](const std::string& name) { return names.contains(name) && names.at(name).empty(); };
    return job.dialect == Dialect::slurm &&
           (is_dropped(word.substr(2)) || is_dropped(word.substr(2, word.find('=') - 2)));
  });
  return words;
}

// The command as the cluster spells it, or nothing if its `modules` do not touch it.
std::optional<std::string> site_module_command(const ClusterConfig& cluster, const ShellCommand& command,
                                               const std::string& script) {
  const ModuleWords modules = module_words(command);
  std::vector<std::string> words;
  for (const ShellWord& word : command.words) words.push_back(script.substr(word.begin, word.end - word.begin));
  bool changed = false;
  const auto rename = [&](const std::vector<std::size_t>& places) {
    std::size_t left = 0;
    for (const std::size_t i : places) {
      const ShellWord& word = command.words[i];
      const std::vector<std::string> names = word.literal ? site_modules(cluster, word.text) : std::vector{word.text};
      left += names.size();
      if (names == std::vector{word.text}) continue;
      words[i] = sh_words(names);
      changed = true;
    }
    return left;
  };
  const std::size_t loads = rename(modules.loaded);
  const std::size_t unloads = rename(modules.unloaded);
  if (!changed) return std::nullopt;
  if (loads + unloads == 0) return "true";
  if (!modules.loaded.empty() && !modules.unloaded.empty() && (loads != 1 || unloads != 1)) {  // no longer a swap
    const std::string unload = "module unload " + words[modules.unloaded[0]];
    const std::string load = "module load " + words[modules.loaded[0]];
    return loads == 0 ? unload : unloads == 0 ? load : unload + " && " + load;
  }
  std::erase(words, "");
  return join(words, " ");
}

std::string with_site_modules(const ClusterConfig& cluster, const std::string& script) {
  if (cluster.modules.empty()) return script;
  std::string result;
  std::size_t copied = 0;
  for (const ShellCommand& command : scan_commands(script)) {
    const auto replacement = site_module_command(cluster, command, script);
    if (!replacement) continue;
    result += script.substr(copied, command.words.front().begin - copied) + *replacement;
    copied = command.words.back().end;
  }
  return result + script.substr(copied);
}

}  // namespace

bool is_path_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || byte >= 0x80 || letter == '_' || letter == '-' || letter == '.' || letter == '+';
}

bool starts_path(std::string_view before) {
  if (before.ends_with('"') || before.ends_with('\'')) before.remove_suffix(1);
  if (before.empty() || before.ends_with(":-") || before == "-I" || before == "-L") return true;
  if (before.size() > 2 && before[before.size() - 2] == '-' &&
      contains(" \t\"'=", before.substr(before.size() - 3, 1))) {
    return true;
  }
  return !is_path_letter(before.back()) && !contains("/~})*?]", before.substr(before.size() - 1));
}

Resources site_resources(const StringMap& names, Resources resources) {
  const auto rename_amount = [&](const char* name, std::int64_t& amount, const char* unit, StringMap& into) {
    if (amount != 0 && rename_resource(names, name, std::to_string(amount) + unit, into)) amount = 0;
  };
  resources.other = site_resource_names(names, resources.other);
  rename_amount("walltime", resources.walltime, "", resources.other);
  if (!resources.place.empty() && rename_resource(names, "place", resources.place, resources.other)) {
    resources.place.clear();
  }
  for (Chunk& chunk : resources.chunks) {
    chunk.other = site_resource_names(names, chunk.other);
    rename_amount("mem", chunk.memory_bytes, "b", chunk.other);
    rename_amount("ngpus", chunk.gpus, "", chunk.other);
    rename_amount("mpiprocs", chunk.ranks, "", chunk.other);
    rename_amount("ompthreads", chunk.threads, "", chunk.other);
  }
  return resources;
}

SiteRequest site_request(const ClusterConfig& cluster, const JobSpec& job) {
  return {.account = site_account(cluster, job),
          .project = mapped(cluster.accounts, job.project),
          .group = mapped(cluster.accounts, job.group),
          .priority = job.priority,
          .rerunnable = job.rerunnable,
          .once_per_node = job.once_per_node,
          .dialect = job.dialect,
          .native_options = site_options(cluster.resources, job),
          .sbatch_options = sbatch_options_for_site(job),
          .variables = scheduler_variables(cluster, job)};
}

std::vector<std::string> site_modules(const ClusterConfig& cluster, const std::string& module) {
  if (cluster.modules.contains(module)) return split_words(cluster.modules.at(module));
  const auto slash = module.find('/');
  const auto found = cluster.modules.find(module.substr(0, slash));
  if (found == cluster.modules.end()) return {module};
  std::vector<std::string> names = split_words(found->second);
  if (!names.empty() && !contains(names.back(), "/")) names.back() += module.substr(slash);
  return names;
}

std::string with_site_paths(const ClusterConfig& cluster, const std::string& text) {
  const std::string_view whole = text;
  std::string result;
  std::size_t copied = 0;
  for (auto at = whole.find('/'); at != std::string::npos; at = whole.find('/', std::max(at + 1, copied))) {
    const std::string_view rest = whole.substr(at);
    // Backwards, so that /a/b comes before /a.
    const auto match = std::find_if(cluster.paths.rbegin(), cluster.paths.rend(), [&](const auto& entry) {
      const std::size_t length = entry.first.size();
      return rest.starts_with(entry.first) && (rest.size() == length || !is_path_letter(rest[length]));
    });
    if (match == cluster.paths.rend() || !starts_path(whole.substr(0, at))) continue;
    result.append(whole.substr(copied, at - copied)).append(match->second);
    copied = at + match->first.size();
  }
  return result.append(whole.substr(copied));
}

std::string script_for(const ClusterConfig& cluster, const std::string& script) {
  return with_site_paths(cluster, with_site_modules(cluster, script));
}

}  // namespace cjs
