// How a cluster is asked for needs.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "embedded/needs.hpp"
#include "route/rename.hpp"
#include "route/route.hpp"

namespace cjs {
namespace {

constexpr std::string_view kProbeMarker = "cjs-has ";
constexpr std::string_view kProbeEnd = "cjs-has-answered";

bool is_searched_for(const Need& need) { return need.kind == Need::Kind::command || need.kind == Need::Kind::library; }

std::string path_word(const ClusterConfig& cluster, const std::string& path) {
  if (!path.starts_with('~')) return sh_quote(with_site_paths(cluster, path));
  return "\"$HOME\"" + sh_quote(path.substr(1));
}

// A command of remote/needs.sh that succeeds if the cluster has it.
std::string need_test(const ClusterConfig& cluster, const Need& need) {
  std::string directories;
  for (const std::string& directory : need.directories) directories += " " + path_word(cluster, directory);
  if (need.is_here && cluster.login.is_local()) return "true";
  switch (need.kind) {
    case Need::Kind::directory:
      return "test -e " + path_word(cluster, need.name);
    case Need::Kind::processor:
      return "has_processor " + sh_quote(need.name);
    case Need::Kind::command:
      return "has_command " + sh_quote(need.name) + directories;
    case Need::Kind::library:
      return "has_library " + sh_words({need.name, need.version}) + directories;
    case Need::Kind::glibc:
      return "has_glibc " + sh_quote(need.name);
    case Need::Kind::slurm:
      return traits_of(cluster).dialect == Dialect::slurm ? "true" : "false";
    case Need::Kind::module:
      break;
  }
  return "has_modules " + sh_words(site_modules(cluster, need.name));
}

// Of the set-up lines, only those that bring software into view belong on a login node.
std::string setup_for_probe(const ClusterConfig& cluster) {
  std::string script;
  for (const std::string& line : cluster.setup) {
    const auto has = [&](const char* word) { return contains(" " + lower(line), word); };
    if (std::ranges::any_of(std::array{"module", "lmod", " ml ", "path", " source ", " . ", "activate", "spack"}, has))
      script += "command eval " + sh_quote(line) + " >/dev/null 2>&1\n";
  }
  return script;
}

}  // namespace

std::string probe_command(const ClusterConfig& cluster, const std::vector<Need>& needs) {
  const ShellLibrary library{embedded::needs};
  std::map<std::vector<std::string>, std::string> searches;  // by the modules that are loaded for them
  std::string others;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    (is_searched_for(needs[i]) ? searches[needs[i].modules] : others) +=
        fmt::format("report_if {} {}\n", sh_quote(fmt::format("{}{}", kProbeMarker, i)), need_test(cluster, needs[i]));
  }
  std::string tests = searches.empty() ? "" : "add_own_shells_paths\n";
  for (const auto& [modules, reports] : searches) {
    tests += "(\n";
    for (const std::string& module : modules) tests += "load_modules " + sh_words(site_modules(cluster, module)) + "\n";
    tests += reports + ")\n";
  }
  tests += fmt::format("{}report_if {} true\n", others, kProbeEnd);
  if (searches.empty() && std::ranges::count(needs, Need::Kind::module, &Need::kind) == 0) return library.script(tests);
  return library.script("in_login_shell ") + sh_quote(setup_for_probe(cluster) + library.script(tests));
}

std::map<Need, bool> parse_probe(const Reply& reply, const std::vector<Need>& needs) {
  if (!contains(reply.output, kProbeEnd)) throw Error("its login shell ended before it had looked for a job's needs");
  std::map<Need, bool> has;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    has[needs[i]] = contains(reply.output, fmt::format("\n{}{}\n", kProbeMarker, i));
  }
  return has;
}

}  // namespace cjs
