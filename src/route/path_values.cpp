#include "route/path_values.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "route/programs.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxValueBytes = 4096;

}  // namespace

PathValues::PathValues(std::string_view script, const JobSpec& job) : script_(script), own_(job.variables) {}

std::optional<std::string> PathValues::of(const ShellWord& word) const {
  const auto value = expand(script_.substr(word.begin, word.end - word.begin));
  // The shell may split it into several words.
  return value && !word.literal && value->find_first_of(" \t\n*?") != std::string::npos ? std::nullopt : value;
}

// `text` follows a $.
std::optional<std::string> PathValues::take_variable(std::string_view& text) const {
  static const StringMap fixed{{"HOME", "~"},
                               {"PBS_O_HOME", "~"},
                               {"PATH", ""},
                               {"LD_LIBRARY_PATH", ""},
                               {"PBS_O_WORKDIR", std::string(kSubmitDirectory)},
                               {"SLURM_SUBMIT_DIR", std::string(kSubmitDirectory)},
                               {"QSUB_WORKDIR", std::string(kSubmitDirectory)},
                               {"PWD", "."}};
  const bool has_braces = text.starts_with('{');
  text.remove_prefix(has_braces ? 1 : 0);
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  const std::string name(text.begin(), std::ranges::find_if_not(text, is_letter));
  text.remove_prefix(name.size());
  if (has_braces && !text.starts_with('}')) return std::nullopt;
  text.remove_prefix(has_braces ? 1 : 0);
  if (fixed.contains(name)) return fixed.at(name);
  return own_.contains(name) ? std::optional(own_.at(name)) : std::nullopt;
}

std::optional<std::string> PathValues::expand(std::string_view text) const {
  if (text.starts_with('~') && text.size() > 1 && text[1] != '/') return std::nullopt;  // another user's home
  std::string value;
  for (char quote = 0; !text.empty();) {
    const char letter = text[0];
    text.remove_prefix(1);
    if ((letter == '\'' || letter == '"') && (quote == 0 || quote == letter)) {
      quote = quote == 0 ? letter : '\0';
    } else if (letter == '$' && quote != '\'') {
      const auto part = take_variable(text);
      if (!part) return std::nullopt;
      value += *part;
    } else if (contains(quote == 0 ? "`\\*?[{" : quote == '"' ? "`\\" : "", {&letter, 1})) {
      return std::nullopt;
    } else {
      value += letter;
    }
    if (value.size() > kMaxValueBytes) return std::nullopt;
  }
  return value;
}

std::vector<std::pair<std::string, std::optional<std::string>>> PathValues::follow(const ShellCommand& command) {
  const std::vector<ShellWord>& words = command.words;
  std::vector<std::pair<std::string, std::optional<std::string>>> assigned;
  for (const ShellWord& word : words) {
    own_.erase(word.text);  // as by `read` or `for`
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
    own_.erase(name);
    if (value && lasts) own_[name] = *value;
  }
  return assigned;
}

}  // namespace cjs
