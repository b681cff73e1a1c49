#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cjs {

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
// Empty parts are kept; empty text has no parts.
std::vector<std::string> split(std::string_view text, char separator);
// The parts between any of the separators, but for empty ones.
std::vector<std::string_view> pieces_of(std::string_view text, std::string_view separators);
std::vector<std::string> split_words(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices);
// The same, with spaces between the choices.
bool is_word_among(std::string_view word, std::string_view words);

// A name is of letters, digits and underscores, as in sh.
bool is_name_letter(char letter);
std::string_view leading_name(std::string_view text);
// Whether `word` is in the text, and not only as part of a longer name.
bool contains_word(std::string_view text, std::string_view word);

// The whole text as a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);
// The candidate with the fewest edits from `word`.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);
// "1.5 GB"
std::string human_bytes(std::int64_t bytes);
// Control characters become '?', for text that goes on one line of a terminal, log or mail header.
std::string one_line(std::string_view text);
std::string random_hex(std::size_t digits);

// Whether `path` is `directory` or below it. Both are absolute and normal.
bool is_within(std::string_view path, std::string_view directory);
// What follows its last slash.
std::string name_of(const std::string& path);
std::string parent_of(const std::string& path);

// The only way that text enters a shell command: one POSIX sh word that stands for exactly these bytes.
std::string sh_quote(std::string_view text);
std::string sh_words(const std::vector<std::string>& words);

}  // namespace cjs
