#include "job/sbatch_grammar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace cjs {
namespace {

class LongScanner {
 public:
  LongScanner(const std::vector<PlacedWord>& words, std::span<const SlurmOption> table)
      : words_(words), table_(table) {}

  CommandLine scan(Operands operands) {
    bool takes_options = true;
    while (next_ < words_.size()) {
      const PlacedWord& word = words_[next_++];
      if (!takes_options || word.text.size() < 2 || word.text[0] != '-') {
        line_.operands.push_back(word.text);
        takes_options = takes_options && operands == Operands::may_come_first;
      } else if (word.text == "--") {
        line_.separator = line_.operands.size();
        takes_options = false;
      } else if (word.text[1] == '-') {
        scan_long(word);
      } else {
        scan_letters(word);
      }
    }
    return std::move(line_);
  }

 private:
  using enum SlurmOption::Takes;

  static Mistake refusal(const PlacedWord& word, const std::string& headline, std::string_view advice = "") {
    const std::string_view cause = advice.empty() ? "--help lists the options" : advice;
    return {one_line(headline), kSlurmUsage, fmt::format("{}{}{}", word.place, word.place.empty() ? "" : ": ", cause)};
  }

  const SlurmOption& named(const PlacedWord& word, const std::string& name) const {
    std::vector<const SlurmOption*> matches;
    for (const SlurmOption& option : table_) {
      if (option.name == name) return option;
      if (option.name.starts_with(name)) matches.push_back(&option);
    }
    if (!std::ranges::all_of(matches, &SlurmOption::is_recent))
      std::erase_if(matches, [](const SlurmOption* option) { return option->is_recent; });
    if (matches.size() == 1) return *matches[0];
    if (matches.empty()) {
      constexpr std::size_t kLongestName = 100;
      std::vector<std::string> names;
      for (const SlurmOption& option : table_) names.emplace_back(option.name);
      throw refusal(word, fmt::format("unrecognized option '{}'", word.text),
                    "the nearest is --" + nearest(name.substr(0, kLongestName), names));
    }
    std::string headline = fmt::format("option '{}' is ambiguous; possibilities:", word.text);
    for (const SlurmOption* option : matches) headline += fmt::format(" '--{}'", option->name);
    throw refusal(word, headline, "write more of its name");
  }

  std::string& add(const SlurmOption& option, const PlacedWord& word) {
    return line_.options.emplace_back(Option{fmt::format("--{}", option.name), "", word.place}).value;
  }

  void scan_long(const PlacedWord& word) {
    const auto equals = word.text.find('=');
    const SlurmOption& option = named(word, word.text.substr(2, equals == std::string::npos ? equals : equals - 2));
    std::string& text = add(option, word);
    if (equals != std::string::npos) {
      if (option.takes == nothing)
        throw refusal(word, fmt::format("option '--{}' doesn't allow an argument", option.name));
      text = word.text.substr(equals + 1);
    } else if (option.takes == value) {
      if (next_ == words_.size()) throw refusal(word, fmt::format("option '--{}' requires an argument", option.name));
      text = words_[next_++].text;
    }
  }

  void scan_letters(const PlacedWord& word) {
    for (std::size_t at = 1; at < word.text.size(); ++at) {
      const char letter = word.text[at];
      const auto option = letter == 0 ? table_.end() : std::ranges::find(table_, letter, &SlurmOption::letter);
      if (option == table_.end()) throw refusal(word, fmt::format("invalid option -- '{}'", letter));
      std::string& text = add(*option, word);
      if (option->takes == nothing) continue;
      text = word.text.substr(at + 1);
      if (!text.empty() || option->takes == optional_value) return;
      if (next_ == words_.size()) throw refusal(word, fmt::format("option requires an argument -- '{}'", letter));
      text = words_[next_++].text;
      return;
    }
  }

  const std::vector<PlacedWord>& words_;
  std::span<const SlurmOption> table_;
  std::size_t next_ = 0;
  CommandLine line_;
};

// Unlike in a shell, a # ends the line even inside a word, and a backslash works inside any quotes.
void add_line_words(std::string_view line, const std::string& place, std::vector<PlacedWord>& words) {
  constexpr std::size_t kMostWords = 100'000;
  if (line.find('\0') != line.npos) throw slurm_error("directive is not text", 1, place + ": a NUL byte");
  // Pages on the web, from which directives are pasted, have no-break spaces.
  const std::string text = replace_all(line, "\xc2\xa0", " ") + " ";
  std::string word;
  bool has_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') {
      if (at + 2 >= text.size()) continue;
      word += text[++at];
      has_word = true;
    } else if (quote != 0) {
      letter == quote ? void(quote = 0) : word.push_back(letter);
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
      has_word = true;
    } else if (letter == '#' || trim({&letter, 1}).empty()) {
      if (std::exchange(has_word, false)) words.push_back({std::exchange(word, ""), place});
      if (words.size() > kMostWords) throw slurm_error("too many directives", 1, place + ": over 100000 words");
      if (letter == '#') return;
    } else {
      word += letter;
      has_word = true;
    }
  }
  if (quote != 0) throw Mistake(fmt::format("fatal: Unmatched `{}`", quote), 1, place + ": close the quote");
}

// Calls `take(line, number)` while that returns true.
template <class Take>
void for_script_lines(std::string_view script, Take take) {
  for (std::size_t number = 1; !script.empty(); ++number) {
    const std::string_view line = script.substr(0, script.find('\n'));
    script.remove_prefix(std::min(line.size() + 1, script.size()));
    if (!take(line, number)) return;
  }
}

}  // namespace

CommandLine scan_slurm_options(const std::vector<PlacedWord>& words, std::span<const SlurmOption> table,
                               Operands operands) {
  return LongScanner(words, table).scan(operands);
}

CommandLine scan_slurm_options(const std::vector<std::string>& words, std::span<const SlurmOption> table,
                               Operands operands) {
  std::vector<PlacedWord> placed;
  placed.reserve(words.size());
  for (const std::string& word : words) placed.push_back({word});
  return scan_slurm_options(placed, table, operands);
}

SbatchLines read_sbatch_lines(std::string_view script, const std::string& name) {
  constexpr std::string_view kPrefix = "#SBATCH";
  SbatchLines lines;
  bool has_commands = false;
  for_script_lines(script, [&](std::string_view line, std::size_t number) {
    const auto place = [&] { return fmt::format("{}:{}", name, number); };
    if (has_commands && contains(line, "<<")) return false;  // what follows may be another job's script
    if (!has_commands && (line.starts_with(kPrefix) || line.starts_with("#SLURM"))) {
      add_line_words(line.substr(line.starts_with(kPrefix) ? kPrefix.size() : kPrefix.size() - 1), place(),
                     lines.words);
    } else if (line.starts_with(kPrefix)) {
      lines.warnings.push_back(place() + ": #SBATCH after the first command is only a comment");
      return false;
    } else if (!has_commands && (line.starts_with("#DW ") || line.starts_with("#BB "))) {
      throw slurm_error("Burst buffers are not supported", 1,
                        place() + ": a site would look for this line in the script that cjs gives it");
    }
    has_commands = has_commands || !(trim(line).empty() || trim(line).starts_with('#'));
    return true;
  });
  return lines;
}

std::vector<PlacedWord> read_foreign_lines(std::string_view script, const std::string& name, std::string_view prefix) {
  constexpr int kMostCommands = 100;
  std::vector<PlacedWord> words;
  int commands = 0;
  for_script_lines(script, [&](std::string_view line, std::size_t number) {
    if (line.starts_with(prefix)) add_line_words(line.substr(prefix.size()), fmt::format("{}:{}", name, number), words);
    return line.starts_with('#') || ++commands <= kMostCommands;
  });
  return words;
}

Mistake slurm_error(const std::string& what, int status, std::string explanation) {
  return {"error: " + what, status, std::move(explanation)};
}

}  // namespace cjs
