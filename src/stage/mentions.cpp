#include "stage/mentions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "base/text.hpp"
#include "route/shell_scan.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

using Use = Mention::Use;

constexpr int kMaxNesting = 4;
constexpr std::size_t kMaxMentions = 100'000;

// Takes "(inside)" or "{inside}" off the front of the text.
std::string_view take_bracketed(std::string_view& text, char close) {
  std::size_t end = 1;
  for (int depth = 1; end < text.size(); ++end) {
    depth += (text[end] == text[0] ? 1 : 0) - (text[end] == close ? 1 : 0);
    if (depth == 0) break;
  }
  const std::string_view inside = text.substr(1, end - 1);
  text.remove_prefix(std::min(end + 1, text.size()));
  return inside;
}

Use use_of_argument(const std::string& program, const ShellCommand& command, std::size_t index) {
  const auto has_option = [&](std::string_view option) {
    return std::ranges::count(command.words, option, &ShellWord::text) > 0;
  };
  if (program == "tee") return has_option("-a") || has_option("--append") ? Use::append : Use::overwrite;
  if (program == "mkdir") return Use::make_directory;
  if (program == "cp" && !has_option("-t") && index + 1 < command.words.size()) return Use::read;
  if (is_one_of(program, {"cat", "zcat", "wc"})) return Use::read;
  const bool runs_it = is_one_of(program, {"source", ".", "cd", "pushd", "sh", "bash", "python", "python3", "Rscript"});
  return runs_it && index == 1 ? Use::read : Use::unknown;
}

class MentionFinder {
 public:
  explicit MentionFinder(const JobSpec& job)
      : job_(job),
        workdir_(literal_glob(job.workdir)),
        place_{job.start_dir.empty() ? workdir_ : literal_glob(job.start_dir), !job.start_dir.empty()} {
    for (const StringMap* variables : {&job.exported, &job.variables, &job.origin}) {
      for (const auto& [name, value] : *variables) variables_[name] = literal_glob(value);
    }
    variables_["HOME"] = variables_["PBS_O_HOME"];
    variables_["USER"] = variables_["LOGNAME"] = variables_["PBS_O_LOGNAME"];
    for (const std::string& name : submit_directory_variables()) variables_[name] = workdir_;
  }

  std::vector<Mention> find() {
    for (const auto& [name, value] : job_.variables) add_with_pieces(literal_glob(value), value, Use::unknown, false);
    for (const std::string& word : job_.command) add_with_pieces(literal_glob(word), word, Use::unknown, false);
    line_ = 1;
    const ShellCommands commands = scan_commands(job_.script);
    if (commands.empty()) read_text(job_.script, 0, job_.script.size());
    for (const ShellCommand& command : commands) read_command(job_.script, command, command.certain);
    return std::move(mentions_);
  }

 private:
  // The script's working directory.
  struct Place {
    std::string pattern;
    bool is_known = false;
    bool is_in_copy = true;
  };

  void go_to(const std::string& script, std::size_t offset) {
    if (nesting_ > 0 || offset < line_at_) return;
    line_ += static_cast<int>(std::ranges::count(std::string_view(script).substr(line_at_, offset - line_at_), '\n'));
    line_at_ = offset;
  }

  // Another language, or a here-document: any word may be a path.
  void read_text(const std::string& script, std::size_t begin, std::size_t end) {
    for (const std::string_view line : pieces_of(std::string_view(script).substr(begin, end - begin), "\n")) {
      if (trim(line).starts_with('#')) continue;
      go_to(script, line.data() - script.data());
      for (const std::string_view word : pieces_of(line, " \t\"'`;&|<>()=,")) {
        add(expand(word), word, Use::unknown, false);
      }
    }
  }

  void read_command(const std::string& script, const ShellCommand& command, bool certain) {
    const auto raw = [&](const ShellWord& word) {
      return std::string_view(script).substr(word.begin, word.end - word.begin);
    };
    go_to(script, command.words[0].begin);
    if (nesting_ == 0 && command.words[0].begin >= subshell_end_) {
      place_ = outer_place_;
      subshell_end_ = std::string::npos;
    }
    std::size_t first = 0;
    while (first < command.words.size() && assign(raw(command.words[first]))) ++first;
    const std::string program = first < command.words.size() ? command.words[first].text : "";
    for (std::size_t index = first; index < command.words.size(); ++index) {
      const std::string_view word = raw(command.words[index]);
      if (index > first && is_one_of(program, {"export", "local", "readonly", "declare"}) && assign(word)) continue;
      const std::string pattern = expand(word);
      if (index == first) {
        if (contains(pattern, "/")) add(pattern, word, Use::read, certain);
      } else if (!is_one_of(program, {"echo", "printf"})) {
        const bool is_removed =
            program == "rm" || (is_one_of(program, {"cp", "mv"}) && index + 1 == command.words.size());
        add_with_pieces(pattern, word, use_of_argument(program, command, index - first), certain);
        if (is_removed) add(pattern, word, Use::overwrite, certain);
      }
    }
    for (const ShellWord& word : command.redirected) {
      const std::string_view before = trim(std::string_view(script).substr(0, word.begin));
      const Use use = before.ends_with(">>") ? Use::append : before.ends_with('<') ? Use::read : Use::overwrite;
      if (!before.ends_with('&') || !parse_integer(word.text)) add(expand(raw(word)), raw(word), use, certain);
    }
    for (const ShellWord& text : command.here_documents) read_text(script, text.begin, text.end);
    has_run_program_ = has_run_program_ ||
                       !is_one_of(program, {"", ".", "[", "cat", "cd", "date", "echo", "exit", "export", "hostname",
                                            "ls", "mkdir", "module", "printf", "pwd", "set", "source", "test", "wc"});
    if (!is_one_of(program, {"cd", "pushd", "popd"}) || nesting_ > 0) return;
    const std::size_t before = script.find_last_not_of(" \t\n", command.words[0].begin - 1);
    if (command.words[0].begin > 0 && before != std::string::npos && script[before] == '(') {
      std::string_view rest = std::string_view(script).substr(before);
      outer_place_ = place_;
      subshell_end_ = before + take_bracketed(rest, ')').size() + 1;
    }
    enter(program == "popd" ? "-" : first + 1 == command.words.size() ? "~" : raw(command.words.back()));
  }

  // A directory that is only a variable is taken for one below, so that `cd ..` leads back.
  void enter(std::string_view word) {
    if (word == "-") return std::swap(place_, previous_place_);
    const std::string pattern = expand(word);
    const bool is_absolute = pattern.starts_with('/');
    previous_place_ = std::exchange(place_, {path_from(place_.pattern, without_alias(pattern)),
                                             !has_wildcard(pattern) && (is_absolute || place_.is_known),
                                             is_absolute ? is_from_copy(pattern) : place_.is_in_copy});
  }

  bool assign(std::string_view word) {
    const std::size_t length = leading_name(word).size();
    if (length == 0 || !word.substr(length).starts_with('=')) return false;
    const std::string pattern = expand(word.substr(length + 1));
    add_with_pieces(pattern, word.substr(length + 1), Use::unknown, false);
    variables_[std::string(word.substr(0, length))] = pattern.size() < PATH_MAX ? pattern : "*";
    return true;
  }

  std::string value_of(std::string_view name, const std::string& otherwise = "*") const {
    if (name == "PWD") return place_.pattern;
    const auto found = variables_.find(std::string(name));
    return found == variables_.end() || found->second.empty() ? otherwise : found->second;
  }

  std::string output_of_commands(std::string_view commands) {
    if (trim(commands) == "pwd") return place_.pattern;
    const std::string script(commands);
    for (const ShellCommand& command : scan_commands(script)) read_command(script, command, false);
    return "*";
  }

  // `text` follows a $ or starts with a backquote.
  std::string take_expansion(std::string_view& text) {
    if (text.starts_with('(')) return output_of_commands(take_bracketed(text, ')'));
    if (text.starts_with('`')) {
      const std::string_view commands = text.substr(1, text.find('`', 1) - 1);
      text.remove_prefix(std::min(commands.size() + 2, text.size()));
      return output_of_commands(commands);
    }
    if (!text.starts_with('{')) {
      const std::string_view name = text.substr(0, std::max<std::size_t>(leading_name(text).size(), 1));
      text.remove_prefix(name.size());
      return value_of(name);
    }
    std::string_view inside = take_bracketed(text, '}');
    const std::string_view name = leading_name(inside);
    inside.remove_prefix(name.size() + (inside.substr(name.size()).starts_with(':') ? 1 : 0));
    if (inside.empty() || inside.starts_with('?')) return value_of(name);
    return inside.starts_with('-') || inside.starts_with('=') ? value_of(name, expand(inside.substr(1))) : "*";
  }

  std::string expand(std::string_view word) {
    if (nesting_ >= kMaxNesting) return "*";
    ++nesting_;
    const bool is_home = word == "~" || word.starts_with("~/");
    std::string pattern = is_home ? value_of("HOME") : "";
    word.remove_prefix(is_home ? 1 : 0);
    for (char quote = 0; !word.empty() && pattern.size() < PATH_MAX;) {
      const char letter = word[0];
      if (quote != '\'' && (letter == '$' || letter == '`')) {
        word.remove_prefix(letter == '$' ? 1 : 0);
        pattern += take_expansion(word);
      } else if (quote == 0 && letter == '{') {
        take_bracketed(word, '}');
        pattern += '*';
      } else {
        const bool is_escaped = quote != '\'' && letter == '\\' && word.size() > 1;
        if (!is_escaped && (letter == '\'' || letter == '"') && (quote == 0 || quote == letter)) {
          quote = quote == 0 ? letter : '\0';
        } else {
          pattern += quote == 0 && !is_escaped ? std::string(1, letter) : literal_glob({word[is_escaped ? 1 : 0]});
        }
        word.remove_prefix(is_escaped ? 2 : 1);
      }
    }
    --nesting_;
    return pattern;
  }

  std::string without_alias(const std::string& pattern) const {
    for (const auto& [alias, real] : job_.aliases) {
      const std::string start = literal_glob(alias);
      if (is_within(pattern, start)) return literal_glob(real) + pattern.substr(start.size());
    }
    return pattern;
  }

  bool is_from_copy(const std::string& pattern) const {
    return is_within(pattern, workdir_) || std::ranges::any_of(job_.aliases, [&](const auto& alias) {
             return is_within(pattern, literal_glob(alias.first)) || is_within(pattern, literal_glob(alias.second));
           });
  }

  // As in --in=../x, -I../include and a:b.
  void add_with_pieces(const std::string& pattern, std::string_view typed, Use use, bool certain) {
    const std::vector<std::string_view> pieces = pieces_of(pattern, "=:, ");
    if (!pattern.starts_with('-')) add(pattern, typed, use, certain);
    for (std::string_view piece : pieces) {
      if (piece.starts_with('-')) piece = contains(piece, "/") ? piece.substr(piece.find_first_of("./")) : "";
      if (piece.size() != pattern.size()) add(std::string(piece), unescaped(std::string(piece)), Use::unknown, false);
    }
  }

  void add(const std::string& pattern, std::string_view typed, Use use, bool certain) {
    if (pattern.empty() || pattern.size() >= PATH_MAX || mentions_.size() >= kMaxMentions) return;
    const bool is_absolute = pattern.starts_with('/');
    mentions_.push_back({path_from(place_.pattern, without_alias(pattern)), std::string(typed), use, line_,
                         certain && (is_absolute || place_.is_known),
                         is_absolute ? !is_from_copy(pattern) : !place_.is_in_copy, has_run_program_});
  }

  const JobSpec& job_;
  const std::string workdir_;
  StringMap variables_;  // as patterns
  Place place_;
  Place previous_place_ = place_;
  Place outer_place_;
  std::size_t subshell_end_ = std::string::npos;
  bool has_run_program_ = false;
  int line_ = 0;
  std::size_t line_at_ = 0;
  int nesting_ = 0;
  std::vector<Mention> mentions_;
};

}  // namespace

std::vector<Mention> mentions_of(const JobSpec& job) { return MentionFinder(job).find(); }

const std::vector<std::string>& submit_directory_variables() {
  static const auto& names = *new std::vector<std::string>{"PBS_O_WORKDIR", "SLURM_SUBMIT_DIR", "QSUB_WORKDIR",
                                                           "SGE_O_WORKDIR", "LS_SUBCWD",        "PJM_O_WORKDIR"};
  return names;
}

bool has_wildcard(const std::string& pattern) {
  for (std::size_t at = 0; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
    if (pattern[at] == '*' || pattern[at] == '?' || pattern[at] == '[') return true;
  }
  return false;
}

std::string unescaped(const std::string& pattern) {
  std::string path;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    path += pattern[pattern[at] == '\\' && at + 1 < pattern.size() ? ++at : at];
  }
  return path;
}

bool matches(const std::string& pattern, const std::string& path, bool or_below) {
  return fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME | FNM_PERIOD | (or_below ? FNM_LEADING_DIR : 0)) == 0;
}

}  // namespace cjs
