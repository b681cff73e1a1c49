#include "route/shell_scan.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/text.hpp"

namespace cjs {
namespace {

bool is_shell_script(std::string_view script) {
  if (!script.starts_with("#!")) return true;
  return std::ranges::any_of(split_words(script.substr(2, script.find('\n') - 2)), [](const std::string& word) {
    return is_one_of(name_of(word), {"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "csh", "tcsh"});
  });
}

class ShellScanner {
 public:
  explicit ShellScanner(std::string_view script) : script_(script) {}

  std::vector<ShellCommand> scan() {
    while (at_ < script_.size()) {
      if (take(" ") || take("\t") || take("\\\n")) continue;
      if (script_[at_] == '#') {
        skip_to('\n');
      } else if (!take_redirection() && !take_separator()) {
        take_command_word();
      }
    }
    finish_command("");
    return std::move(commands_);
  }

 private:
  bool take(std::string_view text) {
    const bool found = script_.substr(at_).starts_with(text);
    if (found) at_ += text.size();
    return found;
  }
  void skip_to(char letter) { at_ = std::min(script_.find(letter, at_), script_.size()); }

  void skip_brackets(char open, char close) {
    for (int depth = 1; depth > 0 && at_ < script_.size(); ++at_) {
      if (script_[at_] == open) ++depth;
      if (script_[at_] == close) --depth;
    }
  }

  bool take_expansion() {
    if (take("$(")) {
      skip_brackets('(', ')');
    } else if (take("${")) {
      skip_brackets('{', '}');
    } else if (take("`")) {
      skip_to('`');
      take("`");
    } else {
      return take("$");
    }
    return true;
  }

  ShellWord take_word() {
    while (take(" ") || take("\t")) continue;
    ShellWord word{.begin = at_};
    char quote = 0;
    while (at_ < script_.size() && (quote != 0 || !contains(" \t\n;&|()<>", script_.substr(at_, 1)))) {
      if (quote != '\'' && take("\\\n")) continue;
      if (quote != '\'' && take_expansion()) {
        word.literal = false;
        continue;
      }
      const bool escaped = quote != '\'' && at_ + 1 < script_.size() && take("\\");
      const char letter = script_[at_++];
      if (!escaped && (letter == '\'' || letter == '"') && (quote == 0 || quote == letter)) {
        quote = quote == 0 ? letter : '\0';
        continue;
      }
      const bool pattern = letter == '*' || letter == '?' || ((letter == '[' || letter == '{') && !word.text.empty());
      if (!escaped && quote == 0 && pattern && word.text != "[") word.literal = false;
      if (word.literal) word.text += letter;
    }
    word.end = at_;
    return word;
  }

  bool take_redirection() {
    if (script_.size() > at_ + 1 && script_[at_ + 1] == '>' && contains("&12", script_.substr(at_, 1))) ++at_;
    if (take("<<<")) {
      take_word();
    } else if (take("<<-") || take("<<")) {
      here_ends_.push_back(take_word().text);
    } else if (take(">>") || take(">&") || take(">") || take("<")) {
      current_.redirected.push_back(take_word());
    } else {
      return false;
    }
    return true;
  }

  bool take_separator() {
    if (take("((")) {  // arithmetic, where << is a shift
      skip_brackets('(', ')');
      take(")");
      return true;
    }
    for (const std::string_view separator : {"&&", "||", ";", "&", "|", "(", ")", "\n"}) {
      if (!take(separator)) continue;
      finish_command(separator);
      if (separator == "\n") skip_here_documents();
      return true;
    }
    return false;
  }

  void skip_here_documents() {
    for (const std::string& end : std::exchange(here_ends_, {})) {
      const std::size_t begin = at_;
      for (bool ended = false; !ended && at_ < script_.size(); take("\n")) {
        const std::size_t start = at_;
        skip_to('\n');
        ended = trim(script_.substr(start, at_ - start)) == end;
      }
      if (!commands_.empty()) commands_.back().here_documents.push_back({.begin = begin, .end = at_});
    }
  }

  void take_command_word() {
    ShellWord word = take_word();
    const std::string_view first = current_.words.empty() ? script_.substr(word.begin, word.end - word.begin) : "";
    if (is_one_of(first, {"if", "case", "switch", "for", "foreach", "while", "until", "{"})) {
      if (first != "if" || !after_else_) open_block(first);  // csh's `else if` shares one endif
    } else if (is_one_of(first, {"fi", "endif", "esac", "endsw", "done", "end", "}"})) {
      if (!branches_.empty()) branches_.pop_back();
    } else if (!is_one_of(first, {"then", "else", "elif", "do", "!"})) {
      if (word.text == "{" && !current_.words.empty() && current_.words[0].text == "function") open_block("{");
      current_.words.push_back(std::move(word));
    }
    after_else_ = first == "else";
  }

  void open_block(std::string_view keyword) {
    const bool is_loop = keyword == "for" || keyword == "foreach";
    branches_.push_back(!is_loop || is_in_branch() || behind_test_);
    if (is_loop) in_the_middle_ = true;
  }
  bool is_in_branch() const { return !branches_.empty() && branches_.back(); }

  // What stands in the brackets of a=(b c), f() or <(d), and what follows them, is not at the start of a command.
  void follow_brackets(std::string_view separator, bool follows_word) {
    const bool is_inside = !brackets_.empty() && brackets_.back();
    if (separator == "(") brackets_.push_back(follows_word || in_the_middle_);
    if (separator == ")" && !brackets_.empty()) brackets_.pop_back();
    in_the_middle_ = is_inside || (separator == "(" && brackets_.back());
  }

  void finish_command(std::string_view separator) {
    ShellCommand command = std::exchange(current_, {});
    after_else_ = false;
    command.plain = !in_the_middle_ && !is_in_branch() && !behind_test_;
    follow_brackets(separator, behind_test_ || !command.words.empty() || !command.redirected.empty());
    if (command.words.empty() && command.redirected.empty()) {
      // As after `(a)`, `((a))` or `fi`. A line may also end in && or ||.
      if (separator == "||" || (separator == "&&" && last_separator_ != ")")) behind_test_ = true;
      if (separator == "||" && !commands_.empty()) commands_.back().plain = false;
      if (is_one_of(separator, {"\n", ";"}) && is_one_of(last_separator_, {")", ";"})) behind_test_ = false;
      if (separator != "\n") last_separator_ = separator;
      return;
    }
    last_separator_ = separator;
    if (command.words.empty()) command.words.push_back({":", true, at_, at_});
    const std::string& name = command.words[0].text;
    if (after_or_ && !is_one_of(name, {"exit", "echo", "die"}))
      commands_.back().certain = commands_.back().plain = false;
    command.certain = branches_.empty() && !guarded_;
    command.is_function_name = name == "function" || (separator == "(" && script_.substr(at_).starts_with(')'));
    after_or_ = separator == "||";
    const bool is_test =
        is_one_of(name, {"[", "[[", "]]", "test", "command", "which", "type", "hash", "grep", "false"});
    const bool is_bracket = separator == "(" || separator == ")";
    behind_test_ = after_or_ || ((is_bracket || is_one_of(separator, {"&&", "|"})) && (behind_test_ || is_test));
    guarded_ = after_or_ || (separator == "&&" && (guarded_ || !is_one_of(name, {"module", "ml", "cd", "mkdir"})));
    commands_.push_back(std::move(command));
  }

  std::string_view script_;
  std::size_t at_ = 0;
  std::vector<bool> branches_;  // for each open block: whether the script may pass it by
  std::vector<bool> brackets_;  // for each open bracket: whether it is in the middle of a command
  bool in_the_middle_ = false;
  bool behind_test_ = false;
  std::string_view last_separator_;
  bool after_else_ = false;
  bool after_or_ = false;
  bool guarded_ = false;  // the next command runs only if the last one says so
  std::vector<std::string> here_ends_;
  ShellCommand current_;
  std::vector<ShellCommand> commands_;
};

}  // namespace

// A submission's script has half a dozen readers, one after another, and a loop submits the same one again. What has
// only one line is most often a part of that script, and must not take its place.
ShellCommands scan_commands(const std::string& script) {
  constexpr std::size_t kLongestKept = 65536;
  struct Last {
    std::mutex mutex;
    std::string script;
    ShellCommands commands{std::vector<ShellCommand>{}};
  };
  static Last& last = *new Last;  // never destroyed: threads go on until the process ends
  if (const std::lock_guard lock(last.mutex); script == last.script) return last.commands;
  ShellCommands commands(is_shell_script(script) ? ShellScanner(script).scan() : std::vector<ShellCommand>{});
  if (script.size() <= kLongestKept && contains(script, "\n")) {
    const std::lock_guard lock(last.mutex);
    last.script = script;
    last.commands = commands;
  }
  return commands;
}

ModuleWords module_words(const ShellCommand& command) {
  const std::string& program = command.words[0].text;
  if (!is_one_of(program, {"module", "ml"})) return {};
  std::vector<std::size_t> names;
  for (std::size_t i = 1; i < command.words.size(); ++i) {
    if (!command.words[i].text.starts_with('-')) names.push_back(i);
  }
  if (names.empty()) return {};
  const std::string& verb = command.words[names[0]].text;
  const std::vector<std::size_t> rest(names.begin() + 1, names.end());
  if (is_one_of(verb, {"load", "add"})) return {.loaded = rest};
  if (is_one_of(verb, {"unload", "rm", "del"})) return {.unloaded = rest};
  if (is_one_of(verb, {"swap", "switch"})) {
    return rest.size() == 2 ? ModuleWords{{rest[1]}, {rest[0]}} : ModuleWords{.loaded = rest};
  }
  const bool other_verb = is_one_of(verb, {"purge", "list", "avail", "av", "use", "unuse", "show", "spider", "reset",
                                           "save", "restore", "whatis", "help", "try-load", "is-loaded", "is-avail"});
  return program == "ml" && !other_verb ? ModuleWords{.loaded = names} : ModuleWords{};  // Lmod's `ml gcc`
}

}  // namespace cjs
