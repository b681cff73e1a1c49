#include "software/software.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "software/conda_places.hpp"
#include "software/finder.hpp"
#include "software/installed.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// As FileMarks has them.
std::string mark_for(const JobSpec& job, const std::string& path) {
  const std::string relative = literal_glob(std::filesystem::path(path).lexically_relative(job.workdir));
  return relative.starts_with("../") ? relative : "/" + relative;
}

// Of a directory above the job's, only what Python can import goes along.
std::vector<std::string> sources_to_send(const Environment& environment, const std::string& workdir) {
  std::vector<std::string> sources;
  for (const std::string& source : environment.sources) {
    if (source == workdir || !is_within(workdir, source)) {
      sources.push_back(source);
      continue;
    }
    for (const std::string& name : names_in(source)) {
      const std::string path = path_from(source, name);
      if (name.ends_with(".py") || name.ends_with(".so") || access((path + "/__init__.py").c_str(), F_OK) == 0)
        sources.push_back(path);
    }
  }
  return sources;
}

bool holds_credentials(const std::string& name, const std::string& text) {
  return std::ranges::any_of(split_words(text), [&](const std::string& word) {
    const std::size_t host = word.find("://");
    return (word == "password" && (name == ".netrc" || name == ".pypirc")) ||
           (host != std::string::npos && !contains(word, "${") && !contains(word, "ssh://") &&
            without_credentials(word.substr(0, word.find('?'))) != word.substr(0, word.find('?')));
  });
}

// Nothing is installed from them there.
void leave_credentials(JobSpec& job, const std::string& directory, std::vector<std::string>& warnings) {
  constexpr std::string_view kSettings =
      "pyproject.toml uv.lock uv.toml pip.conf .netrc .pypirc .condarc environment.yml environment.yaml";
  for (const std::string& name : names_in(directory)) {
    const bool is_list = (name.starts_with("requirements") || name.starts_with("constraints")) &&
                         (name.ends_with(".txt") || name.ends_with(".in"));
    if (!is_list && !is_word_among(name, kSettings)) continue;
    const std::string path = path_from(directory, name);
    if (!holds_credentials(name, text_if_there(path, 64 << 20))) continue;
    add_once(job.left_out, path);
    add_once(warnings,
             (directory == job.workdir ? name : path) + " holds a password or token, and stays on this machine");
  }
}

// An image is only read, so all jobs on a cluster share one copy of it.
void add_image(const Config& config, JobSpec& job, const Mention& mention) {
  const std::string path = unescaped(mention.pattern);
  std::error_code absent;
  const std::string real = std::filesystem::canonical(path, absent);
  if (absent || !std::filesystem::is_regular_file(real, absent) || job.aliases.empty()) return;
  if (mention.is_clusters) {
    const auto holds = [&](const std::string& top) { return is_within(real, top); };
    const auto lacks_a_copy = [&](const ClusterConfig& cluster) {
      return used_in_place(cluster, job.workdir) && !used_in_place(cluster, real);
    };
    if (holds("/opt") || holds("/usr") || (job.reach && std::ranges::none_of(job.reach->read, holds)) ||
        std::ranges::any_of(config.clusters, lacks_a_copy) || !is_spelt_out(job, path)) {
      return;
    }
    job.aliases[path] = real;
  }
  add_once(job.marks.read_only, mark_for(job, real));
}

bool provides(const Software& software, const EnvironmentUse& use, const std::string& name) {
  const Environment& environment = use.environment;
  if (!name.starts_with('/')) {
    return access((environment.prefix + "/bin/" + name).c_str(), F_OK) == 0 ||
           (environment.is_conda && is_word_among(name, "conda mamba micromamba activate")) ||
           ((!use.recipe.empty() || use.is_installed_in || environment.has_uv) &&
            is_word_among(name, "uv pip pip3 virtualenv"));
  }
  // A need may be only the top of a path that the script names.
  const auto is_on_the_way = [&](const std::string& path) { return is_within(name, path) || is_within(path, name); };
  return is_on_the_way(environment.prefix) || std::ranges::any_of(use.known_as, is_on_the_way) ||
         (environment.is_conda &&
          (std::ranges::any_of(
               software.conda_roots,
               [&](const auto& root) { return !root.empty() && is_on_the_way(root + "/etc/profile.d"); }) ||
           is_word_among(name_of(name), ".bashrc .bash_profile .profile .zshrc conda mamba micromamba activate")));
}

}  // namespace

std::vector<std::string> find_software(const Config& config, JobSpec& job, const std::string& parents) {
  job.software.clear();
  if (std::ranges::all_of(config.clusters, [](const ClusterConfig& cluster) { return cluster.login.is_local(); }))
    return {};
  const Software inherited = parse_software(parents);
  Uses found(job, inherited);
  for (const Mention& image : follow_script(found)) add_image(config, job, image);
  Software& software = found.software;
  if (software.uses.empty()) return {};
  std::vector<std::string> warnings;
  leave_credentials(job, job.workdir, warnings);
  for (EnvironmentUse& use : software.uses) {
    Environment& environment = use.environment;
    for (const auto& [place, part] : use.places) add_once(job.left_out, place);
    for (const char* name : {"/bin", "/lib", "/lib64", "/pyvenv.cfg"}) {
      if (is_within(job.workdir, environment.prefix)) add_once(job.left_out, environment.prefix + name);
    }
    for (const std::string& source : environment.sources) {
      // A project's code is often in its `src`.
      for (const std::string& place : {source, parent_of(source)}) leave_credentials(job, place, warnings);
    }
    environment.sources = sources_to_send(environment, job.workdir);
    for (const std::string& source : environment.sources) {
      if (!is_within(source, job.workdir)) add_once(job.marks.use, mark_for(job, source));
    }
    if (const std::string& problem = use.problem.empty() ? environment.problem : use.problem; !problem.empty())
      warnings.push_back(fmt::format("{} cannot be built on a cluster: {}", use.label, problem));
  }
  job.aliases.merge(found.aliases);
  software.submission = random_hex(16);
  job.software = software_text(software);
  return warnings;
}

std::vector<std::string> provided_by_software(const JobSpec& job, const std::vector<std::string>& names) {
  const Software software = parse_software(job.software);
  const std::string home = value_or_empty(job.origin, "PBS_O_HOME");
  std::vector<std::string> provided;
  std::ranges::copy_if(names, std::back_inserter(provided), [&](const std::string& name) {
    const std::string full = name.starts_with("~/") ? home + name.substr(1) : name;
    const auto replaces_it = [&](const ScriptEdit& edit) {
      return edit.end <= job.script.size() && job.script.compare(edit.begin, edit.end - edit.begin, name) == 0;
    };
    return std::ranges::any_of(software.edits, replaces_it) ||
           std::ranges::any_of(software.uses, [&](const auto& use) { return provides(software, use, full); });
  });
  return provided;
}

std::string script_with_software(const ClusterConfig& cluster, const JobSpec& job) {
  if (job.software.empty() || cluster.login.is_local()) return job.script;
  std::string script;
  std::size_t copied = 0;
  for (const ScriptEdit& edit : parse_software(job.software).edits) {
    if (edit.begin < copied || edit.end > job.script.size()) continue;
    script += job.script.substr(copied, edit.begin - copied) + edit.text;
    copied = edit.end;
  }
  return script + job.script.substr(copied);
}

}  // namespace cjs
