#include "software/projects.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "software/installed.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

std::vector<std::string> followed_by(std::vector<std::string> words, const std::vector<std::string>& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

}  // namespace

std::string project_above(const std::string& directory) {
  for (std::string above = directory; above.size() > 1; above = parent_of(above)) {
    if (access((above + "/pyproject.toml").c_str(), R_OK) == 0) return above;
  }
  return "";
}

std::string recipe_of(const std::string& project, const UvCommand& command) {
  return digest_of(sh_words(followed_by(followed_by({project}, command.options), command.extras)));
}

std::string recipe_of(const std::string& python, const std::vector<InstallCommand>& installs) {
  std::string text = python;
  for (const InstallCommand& install : installs) {
    text += "\n" + sh_words(followed_by({install.directory}, install.arguments));
    for (const std::string& file : install.files) text += "\n" + text_if_there(path_from(install.directory, file));
  }
  return digest_of(text);
}

std::string sync_project(Tools tools, const std::string& project, const UvCommand& command, const std::string& place) {
  const std::string name = "project-" + recipe_of(project, command);
  const auto turn = turn_to_make(name);
  const std::string what = place + ": the project cannot be installed";
  tools.directory = project;
  std::string prefix = tools.run(
      followed_by({command.extras.empty() ? "sync_project" : "sync_project_in", workshop_entry(name)}, command.options),
      what);
  if (!command.extras.empty()) tools.run(followed_by({"install_in", prefix}, command.extras), what);
  return prefix;
}

std::string make_environment(Tools tools, const std::string& python, const std::vector<InstallCommand>& installs,
                             const std::string& place) {
  const std::string name = "project-" + recipe_of(python, installs);
  const auto turn = turn_to_make(name);
  std::string prefix = workshop_entry(name);
  tools.run({"make_venv", prefix, python}, place + ": no environment can be made here");
  for (const InstallCommand& install : installs) {
    tools.directory = install.directory;
    if (!install.arguments.empty())
      tools.run(followed_by({"install_in", prefix}, install.arguments),
                place + ": its requirements cannot be installed");
  }
  return prefix;
}

bool would_change_nothing(Tools tools, const Environment& environment, InstallCommand install) {
  // uv would install anew what pip has installed as editable.
  std::vector<std::string>& arguments = install.arguments;
  const auto editable =
      std::ranges::find_if(arguments, [](const auto& word) { return is_word_among(word, "-e --editable"); });
  if (arguments.end() - editable >= 2 && !environment.sources.empty()) arguments.erase(editable, editable + 2);
  if (arguments.empty()) return true;
  tools.directory = install.directory;
  try {
    tools.run(followed_by({"is_installed_in", environment.prefix}, arguments), "");
    return true;
  } catch (const StageRefused&) {
    return false;
  }
}

}  // namespace cjs
