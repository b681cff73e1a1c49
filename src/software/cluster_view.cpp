#include "software/cluster_view.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "embedded/software_build.hpp"
#include "embedded/software_check.hpp"
#include "route/rename.hpp"
#include "software/conda_places.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"
#include "stage/spool.hpp"

namespace cjs {
namespace {

constexpr std::chrono::minutes kLongestLook{10};

// sh that prints the cluster's own environment, or an empty line.
std::string own_search(const Endpoint& endpoint, const JobSpec& job, const Software& software,
                       const EnvironmentUse& use) {
  const ClusterConfig& cluster = *endpoint.config;
  const std::string home = value_or_empty(job.origin, "PBS_O_HOME");
  std::vector<std::string> paths;
  const auto add = [&](const std::string& path) {
    paths.push_back(with_site_paths(cluster, path));
    if (!home.empty() && is_within(path, home)) paths.push_back(path_from(endpoint.home, path_below(home, path)));
  };
  if (use.environment.has_uv) return "echo\n";
  if (used_in_place(cluster, use.environment.prefix)) paths.push_back(use.environment.prefix);
  std::string name;
  for (const std::string& known : use.known_as) known.starts_with('/') ? add(known) : void(name = known);
  if (name.empty()) return "software_own " + sh_words(paths) + "\n";
  for (const std::string& root : software.conda_roots) add(root + "/envs/" + name);
  return fmt::format("software_own_conda {} {}\n", sh_quote(name), sh_words(paths));
}

}  // namespace

std::string software_script(const std::string& commands) {
  static const ShellLibrary& library = *new ShellLibrary{embedded::software_build, embedded::software_check};
  return library.script(commands);
}

std::vector<Placing> place_environments(const Endpoint& endpoint, const JobSpec& job, const Software& software,
                                        Meter& meter) {
  std::string script = "exec 2>/dev/null\nsoftware_platform\n";
  for (const EnvironmentUse& use : software.uses) {
    script += own_search(endpoint, job, software, use);
    script += use.environment.is_conda ? "echo\n" : "software_python " + sh_quote(use.environment.python) + "\n";
  }
  const std::string what = "cannot look at the software of " + endpoint.config->name;
  const std::vector<std::string> lines =
      split(output_of(meter.await(start_script(endpoint, software_script(script), kLongestLook)), what), '\n');
  if (lines.size() < 1 + 2 * software.uses.size() || split_words(lines[0]).empty()) throw Error(what);
  const std::vector<std::string> words = split_words(lines[0]);
  const Platform platform{words.front(), static_cast<int>(parse_integer(words.back()).value_or(0))};
  // Clusters that differ may share a spool.
  const auto entry_for = [&](const std::string& key, const std::string& python) {
    return fmt::format("e-{}-{}", key, digest_of(to_string(platform) + python).substr(0, 8));
  };
  std::vector<Placing> placings;
  for (const EnvironmentUse& use : software.uses) {
    const Environment& environment = use.environment;
    const std::size_t line = 1 + 2 * placings.size();
    Placing& placing =
        placings.emplace_back(Placing{.own = lines[line], .python = lines[line + 1], .platform = platform});
    if (!placing.own.empty()) continue;
    if (const std::string cause = use.problem.empty() ? obstacle_to(environment, platform) : use.problem;
        !cause.empty())
      placing.refusal = fmt::format("{} cannot be built there: {}", use.label, cause);
    if (!environment.is_conda && placing.python.empty()) {
      placing.python_entry = entry_for("python" + environment.python, "");
      placing.python =
          fmt::format("{}/{}/env/bin/python{}", cache_directory(endpoint), placing.python_entry, environment.python);
    }
    placing.entry = entry_for(key_of(environment), placing.python);
  }
  return placings;
}

bool are_built(const Endpoint& endpoint, const std::vector<std::string>& entries, Meter& meter) {
  const std::string commands =
      fmt::format("cd {} && software_use {}", sh_quote(cache_directory(endpoint)), sh_words(entries));
  return meter.await(start_script(endpoint, software_script(commands), kLongestLook)).status == 0;
}

std::string summary_of(const Environment& environment) {
  const std::size_t count = environment.conda_packages.size() + environment.python_packages.size();
  return fmt::format("{}{} package{}", environment.python.empty() ? "" : "Python " + environment.python + ", ", count,
                     count == 1 ? "" : "s");
}

}  // namespace cjs
