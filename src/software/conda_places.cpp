#include "software/conda_places.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "software/installed.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// The items of envs_dirs, in either of YAML's ways to write a list.
std::vector<std::string> environment_directories(const std::string& condarc, const std::string& home) {
  std::vector<std::string> directories;
  bool is_inside = false;
  for (const std::string& line : split(condarc, '\n')) {
    const std::string_view text = trim(std::string_view(line).substr(0, line.find('#')));
    const bool is_key = contains(text.substr(0, text.find(':')), "envs_dirs");
    is_inside = is_key || (is_inside && (text.empty() || text.starts_with('-')));
    if (!is_inside || text.empty()) continue;
    std::string items(text.substr(is_key ? text.find(':') + 1 : 1));
    std::erase_if(items, [](char letter) { return contains("[]\"'", {&letter, 1}); });
    for (const std::string& item : split(items, ',')) {
      const std::string path = replace_all(replace_all(trim(item), "${HOME}", home), "$HOME", home);
      directories.push_back(path.starts_with("~/") ? home + path.substr(1) : path);
    }
  }
  return directories;
}

}  // namespace

std::string value_or_empty(const StringMap& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

bool is_conda_root(const std::string& directory) {
  return is_conda_prefix(directory) &&
         (access((directory + "/condabin").c_str(), F_OK) == 0 || access((directory + "/envs").c_str(), F_OK) == 0) &&
         name_of(parent_of(directory)) != "envs";
}

std::string conda_prefix_named(const std::string& name, std::vector<std::string> roots, const JobSpec& job) {
  const std::string home = value_or_empty(job.origin, "PBS_O_HOME");
  std::vector<std::string> directories = split(value_or_empty(job.exported, "CONDA_ENVS_PATH"), ':');
  std::ranges::copy(environment_directories(text_if_there(home + "/.condarc"), home), std::back_inserter(directories));
  roots.push_back(value_or_empty(job.exported, "MAMBA_ROOT_PREFIX"));
  for (const std::string& entry : split(value_or_empty(job.origin, "PBS_O_PATH"), ':')) {
    if (!entry.starts_with('/')) continue;
    const std::string above = parent_of(entry);
    roots.push_back(name_of(parent_of(above)) == "envs" ? parent_of(parent_of(above)) : above);
  }
  for (const char* usual :
       {".conda", "miniforge3", "mambaforge", "miniconda3", "anaconda3", "micromamba", ".local/share/mamba"})
    roots.push_back(home + "/" + usual);
  for (const std::string& root : roots) {
    if (name == "base" && root.starts_with('/') && is_conda_root(root)) return root;
    if (root.starts_with('/')) directories.push_back(root + "/envs");
  }
  for (const std::string& listed : split(text_if_there(home + "/.conda/environments.txt"), '\n')) {
    if (listed.starts_with('/') && name_of(listed) == name) directories.push_back(parent_of(listed));
  }
  for (const std::string& directory : directories) {
    if (directory.starts_with('/') && is_conda_prefix(directory + "/" + name)) return path_from(directory, name);
  }
  return "";
}

}  // namespace cjs
