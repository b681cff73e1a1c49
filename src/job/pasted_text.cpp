#include "job/pasted_text.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.hpp"
#include "job/job_options.hpp"

namespace cjs {
namespace {

using Spellings = std::span<const std::string_view>;

// In UTF-8. A lone byte is Windows-1252's, which cannot begin a character in UTF-8.
constexpr auto kBlanks = std::to_array<std::string_view>({"\u00a0", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004",
                                                          "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a",
                                                          "\u2028", "\u2029", "\u202f", "\u205f", "\u3000", "\xa0"});
constexpr auto kInvisible =
    std::to_array<std::string_view>({"\u00ad", "\u200b", "\u200e", "\u200f", "\u2060", "\ufeff"});
constexpr auto kDashes = std::to_array<std::string_view>(
    {"\u2010", "\u2011", "\u2012", "\u2013", "\u2014", "\u2015", "\u2212", "\uff0d", "\x96", "\x97"});
constexpr auto kDoubleQuotes = std::to_array<std::string_view>({"\u201c", "\u201d", "\u201e", "\x93", "\x94"});
constexpr auto kSingleQuotes = std::to_array<std::string_view>({"\u2018", "\u2019", "\u201a", "\x91", "\x92"});

// Of the one that the text starts with; 0 if none.
std::size_t length_of(Spellings spellings, std::string_view text) {
  if (text.empty() || static_cast<unsigned char>(text[0]) < 0x80) return 0;
  const auto found = std::ranges::find_if(spellings, [&](std::string_view one) { return text.starts_with(one); });
  return found == spellings.end() ? 0 : found->size();
}

// So that the later bytes of a character are not taken for Windows-1252's.
std::size_t character_length(std::string_view text) {
  const auto continues = [](unsigned char byte) { return (byte & 0xc0) == 0x80; };
  if (static_cast<unsigned char>(text[0]) < 0xc2) return 1;
  return static_cast<std::size_t>(std::find_if_not(text.begin() + 1, text.end(), continues) - text.begin());
}

// A word processor makes one dash of two.
bool is_long_option(std::string_view after) {
  const std::string name = "--" + std::string(after.substr(0, after.find_first_of("= \t")));
  const auto& known = qsub_grammar().long_options;
  return std::ranges::count(known, name) + std::ranges::count(known, name + ":") > 0;
}

bool ends_word(std::string_view after) {
  return after.empty() || contains(" \t,", after.substr(0, 1)) || length_of(kBlanks, after) > 0;
}

}  // namespace

std::string_view trim_pasted(std::string_view line) {
  line = trim(line);
  while (const std::size_t length = length_of(kBlanks, line) + length_of(kInvisible, line))
    line = trim(line.substr(length));
  return line;
}

std::string as_typed(std::string_view text) {
  std::string typed;
  char open = 0;  // the plain quote that is open
  bool is_pasted_quote = false;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, character_length(text));
    const bool starts_word = typed.empty() || typed.back() == ' ' || typed.back() == '\t';
    const char quote = length_of(kDoubleQuotes, text) > 0 ? '"' : length_of(kSingleQuotes, text) > 0 ? '\'' : '\0';
    text.remove_prefix(character.size());
    if (length_of(kBlanks, character) > 0) {
      typed += ' ';
    } else if (length_of(kInvisible, character) > 0) {
      continue;
    } else if (open == 0 && (starts_word || typed.ends_with(" -")) && length_of(kDashes, character) > 0) {
      typed += starts_word && is_long_option(text) ? "--" : "-";
    } else if (quote != 0 &&
               (open == 0 ? starts_word || typed.back() == '=' : is_pasted_quote && open == quote && ends_word(text))) {
      typed += quote;
      open = open == 0 ? quote : '\0';
      is_pasted_quote = true;
    } else {
      if ((character == "\"" || character == "'") && (open == 0 || open == character[0])) {
        open = open == 0 ? character[0] : '\0';
        is_pasted_quote = false;
      }
      typed += character;
    }
  }
  return typed;
}

}  // namespace cjs
