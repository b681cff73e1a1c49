#include "job/script.hpp"

#include <fmt/format.h>

#include <optional>

#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/pasted_text.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxDirectiveBytes = std::size_t{1} << 20;

bool is_blank(char letter) { return trim({&letter, 1}).empty(); }

// As a shell would, but that nothing is expanded.
std::vector<std::string> directive_words(std::string_view text, const std::string& place) {
  std::vector<std::string> words;
  for (text = trim(text); !text.empty() && text[0] != '#'; text = trim(text)) {
    const bool variables = text.starts_with("-v") || (!words.empty() && words.back() == "-v");
    std::string& word = words.emplace_back();
    while (!text.empty() && !is_blank(text[0])) {
      std::size_t used = 1;
      if (text[0] == '\'' || text[0] == '"') {
        const auto close = text.find(text[0], 1);
        if (close == text.npos) throw Mistake(fmt::format("unmatched {}", text[0]), 1, place + ": close the quote");
        const std::string_view inside = text.substr(1, close - 1);
        // In -v A="x,y" the quotes are meant for the list, unless there is a second pair inside for that.
        const bool keep = variables && word.ends_with('=') && inside.find_first_of("'\"") != 0;
        used = close + 1;
        word += keep && contains(inside, ",") ? text.substr(0, used) : inside;
      } else if (text[0] == '\\' && !(variables && text.starts_with("\\,"))) {
        word += text.substr(1, 1);
        used = std::min<std::size_t>(2, text.size());
      } else {
        word += text[0];
      }
      text.remove_prefix(used);
    }
  }
  return words;
}

// What follows "#@$", "# @$" or "# QSUB". A comment that merely begins so is not followed by an option.
std::optional<std::string_view> after_classic_prefix(std::string_view line) {
  if (!line.starts_with('#')) return std::nullopt;
  line = trim(line.substr(1));
  for (const std::string_view prefix : {"@$", "QSUB"}) {
    if (!line.starts_with(prefix)) continue;
    const std::string_view rest = trim(line.substr(prefix.size()));
    if (rest.empty() || rest[0] == '-') return rest;
  }
  return std::nullopt;
}

class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}
  bool more() const { return !rest_.empty(); }
  std::size_t number() const { return number_; }
  std::string_view next() {
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++number_;
    return trim_pasted(line);
  }

 private:
  std::string_view rest_;
  std::size_t number_ = 0;
};

std::string with_continuations(std::string_view first, Lines& lines, std::string_view prefix) {
  std::string text(first);
  while (text.ends_with('\\') && lines.more()) {
    std::string_view line = lines.next();
    if (line.starts_with(prefix)) line = trim(line.substr(prefix.size()));
    text.pop_back();
    text += line;
  }
  return as_typed(text);
}

// The word after << in a line that begins a here-document.
std::string here_document_end(std::string_view line) {
  const auto start = line.find("<<");
  if (start == line.npos || line.substr(start).starts_with("<<<") || contains(line.substr(0, start), "((")) return "";
  std::string word(trim(line.substr(start + (line.substr(start).starts_with("<<-") ? 3 : 2))));
  word.erase(std::min(word.find_first_of(" \t;|&<>)"), word.size()));
  std::erase_if(word, [](char letter) { return letter == '"' || letter == '\'' || letter == '\\'; });
  return word;
}

bool has_option_after(std::string_view line, std::string_view prefix) {
  return line.starts_with(prefix) && trim(as_typed(line.substr(prefix.size()))).starts_with('-');
}

bool is_command(std::string_view line) { return !line.empty() && line[0] != '#' && line[0] != ':'; }

}  // namespace

std::string clean_script(std::string text, const std::string& name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw Mistake("script not a text file", 1, name + " is saved as UTF-16: save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  const auto first_end = text.find('\n');
  const auto first_nul = text.find('\0');
  if (first_nul < first_end) {
    throw Mistake("script not a text file", 1, name + ":1: a NUL byte; to run a program, use qsub -- PROGRAM");
  }
  if (first_end == text.npos) return replace_all(text, "\r", "\n");
  // Carriage returns in an appended archive, or in a here-document of a script that has plain line ends, are data.
  const bool starts_crlf = first_end > 0 && text[first_end - 1] == '\r';
  if (first_nul != text.npos || (!starts_crlf && contains(text, "<<"))) return text;
  return replace_all(text, "\r\n", "\n");
}

std::vector<Directive> read_directives(std::string_view script, const std::string& name, std::string_view prefix) {
  std::vector<Directive> directives;
  bool classic_ended = false;
  std::size_t bytes = 0;
  for (Lines lines(script); lines.more() && !prefix.empty();) {
    const std::string_view line = lines.next();
    const bool pbs = line.starts_with(prefix);
    const auto rest = pbs ? line.substr(prefix.size()) : classic_ended ? std::nullopt : after_classic_prefix(line);
    if (!rest) {
      if (!is_command(line)) continue;
      break;
    }
    if (!pbs && rest->empty()) classic_ended = true;
    const std::string place = fmt::format("{}:{}", name, lines.number());
    const std::string text = with_continuations(*rest, lines, prefix);
    bytes += text.size() + 1;
    if (bytes > kMaxDirectiveBytes) throw Mistake("directive error: too long", 1, place + ": over 1 MiB of directives");
    if (text.find('\0') != text.npos) throw Mistake("directive error: not text", 1, place + ": a NUL byte");
    if (auto words = directive_words(text, place); !words.empty())
      directives.push_back({std::move(words), place, !pbs});
  }
  return directives;
}

std::vector<std::string> ignored_directives(std::string_view script, const std::string& name, std::string_view prefix) {
  constexpr std::size_t kMostNamed = 10;
  std::vector<std::string> warnings;
  std::size_t first_command = 0;
  std::string here_end;  // a script that writes another has that one's directives in it
  for (Lines lines(script); lines.more() && !prefix.empty() && warnings.size() < kMostNamed;) {
    const std::string_view line = lines.next();
    const auto warn = [&](const std::string& why) {
      warnings.push_back(one_line(fmt::format("{}:{}: this directive is ignored: {}", name, lines.number(), why)));
    };
    if (!here_end.empty()) {
      if (line == here_end) here_end.clear();
    } else if (is_command(line) && !line.starts_with(prefix)) {
      if (first_command == 0) first_command = lines.number();
      here_end = here_document_end(line);
    } else if (first_command > 0) {
      if (has_option_after(line, prefix) || after_classic_prefix(line).value_or("").starts_with('-'))
        warn(fmt::format("move it above the first command, on line {}", first_command));
    } else if (!line.starts_with(prefix) && has_option_after(lower(line), lower(prefix))) {
      warn(fmt::format("it must begin with {}", prefix));
    }
  }
  return warnings;
}

}  // namespace cjs
