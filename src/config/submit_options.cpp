#include "config/submit_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace cjs {
namespace {

using OptionWords = std::vector<std::string>;

// Without their values, as getopt reads them: "-VRoe" is "-V" and "-R". PBS's -W is named with its attributes.
OptionWords option_names(const OptionWords& words, const std::string& flags) {
  OptionWords names;
  for (std::size_t at = 0; at < words.size() && !words[at].starts_with('#'); ++at) {
    const std::string& word = words[at];
    if (!word.starts_with('-') || word.starts_with("--")) {
      names.push_back(word.substr(0, word.find('=')));
      continue;
    }
    const auto valued = word.find_first_not_of(flags, 1);
    for (std::size_t letter = 1; letter < word.size() && letter <= valued; ++letter)
      names.push_back({'-', word[letter]});
    if (valued == word.npos) continue;
    const std::string value = valued + 1 == word.size() && ++at < words.size() ? words[at] : word.substr(valued + 1);
    for (const std::string& attribute : word[valued] == 'W' ? split(lower(value), ',') : OptionWords{}) {
      if (!attribute.ends_with("=false")) names.push_back("-W " + attribute.substr(0, attribute.find('=')));
    }
  }
  return names;
}

OptionWords unquoted_words(std::string text) {
  std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
  return split_words(text);
}

void refuse_harmful(const Yaml& where, const OptionWords& words, const SubmitSyntax& syntax) {
  for (const std::string& name : option_names(words, syntax.flags)) {
    if (const auto why = syntax.harmful.find(name); why != syntax.harmful.end()) {
      where.fail(fmt::format("{} cannot be used here: {}", name, why->second));
    }
  }
}

}  // namespace

void check_submit_options(const Yaml& entry, const SubmitSyntax& syntax) {
  const Yaml* directives = entry.find("directives");
  for (const Yaml& item : directives != nullptr ? directives->items() : std::vector<Yaml>{}) {
    for (const std::string& line : split(trim(item.lines()), '\n')) {
      if (line.starts_with(syntax.prefix))
        refuse_harmful(item, unquoted_words(line.substr(syntax.prefix.size())), syntax);
    }
  }
  const Yaml* commands = entry.find("commands");
  const Yaml* command = commands != nullptr ? commands->find(syntax.program) : nullptr;
  if (command == nullptr) return;
  // In `ssh -t front qsub`, the first options are another program's.
  OptionWords words = unquoted_words(command->scalar);
  const auto program = std::ranges::find_if(words, [&](const auto& word) { return word.ends_with(syntax.program); });
  if (program != words.end()) words.erase(words.begin(), program);
  refuse_harmful(*command, words, syntax);
}

}  // namespace cjs
