#include "route/path_values.hpp"

#include "route/programs.hpp"

namespace cjs {
namespace {

// Whatever the script assigns to them.
void set_fixed(StringMap& variables) {
  variables["HOME"] = variables["PBS_O_HOME"] = "~";
  variables["PATH"] = variables["LD_LIBRARY_PATH"] = "";
  variables["PBS_O_WORKDIR"] = variables["SLURM_SUBMIT_DIR"] = variables["QSUB_WORKDIR"] = kSubmitDirectory;
  variables["PWD"] = ".";
}

}  // namespace

PathValues::PathValues(std::string_view script, const JobSpec& job)
    : script_(script), values_(ShellValues::strict(job.variables)) {
  set_fixed(values_.variables());
}

void PathValues::forget() {
  values_.variables().clear();
  set_fixed(values_.variables());
}

std::optional<std::string> PathValues::of(const ShellWord& word) const {
  const auto value = expand(script_.substr(word.begin, word.end - word.begin));
  // The shell may split it into several words.
  return value && !word.literal && value->find_first_of(" \t\n*?") != std::string::npos ? std::nullopt : value;
}

std::optional<std::string> PathValues::expand(std::string_view text) const {
  if (text.starts_with('~') && text.size() > 1 && text[1] != '/') return std::nullopt;  // another user's home
  return values_.known(text);
}

std::vector<std::pair<std::string, std::optional<std::string>>> PathValues::follow(const ShellCommand& command) {
  const std::vector<ShellWord>& words = command.words;
  StringMap& own = values_.variables();
  std::vector<std::pair<std::string, std::optional<std::string>>> assigned;
  for (const ShellWord& word : words) {
    if (own.erase(word.text) != 0) set_fixed(own);  // as by `read` or `for`
    const std::string name = assigned_name(word);
    const std::string_view raw = script_.substr(word.begin, word.end - word.begin);
    if (!name.empty())
      assigned.emplace_back(name, raw.starts_with(name + "=") ? expand(raw.substr(name.size() + 1)) : std::nullopt);
  }
  if (words[0].text == "setenv" && words.size() == 3) assigned.emplace_back(words[1].text, of(words[2]));
  // csh's list of the same directories, which the scanner does not read.
  if (words[0].text == "set" && words.size() > 1 && words[1].text.starts_with("path"))
    assigned.emplace_back("PATH", std::nullopt);
  const bool lasts =
      command.certain && (program_words(command).empty() || words[0].text == "export" || words[0].text == "setenv");
  for (const auto& [name, value] : assigned) {
    own.erase(name);
    if (value && lasts) own[name] = *value;
  }
  if (!assigned.empty()) set_fixed(own);
  return assigned;
}

}  // namespace cjs
