#include "flow/patterns.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/mistake.hpp"

namespace cjs {
namespace {

// Matching tries every way to split a name among them.
constexpr int kMaxWildcardsInLevel = 4;

// The name if the text starts with {NAME}, or else nothing.
std::string_view name_at(std::string_view text) {
  const auto end = text.starts_with('{') ? text.find_first_of("{}", 1) : std::string_view::npos;
  return end != std::string_view::npos && text[end] == '}' && is_value_name(text.substr(1, end - 1))
             ? text.substr(1, end - 1)
             : "";
}

}  // namespace

bool is_value_name(std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !name.empty() && name.find_first_not_of(kLetters) == std::string_view::npos &&
         (name[0] < '0' || name[0] > '9');
}

std::vector<std::string> names_in(std::string_view text) {
  std::vector<std::string> names;
  for (; !text.empty(); text.remove_prefix(1)) {
    const std::string_view name = name_at(text);
    if (!name.empty() && std::ranges::count(names, name) == 0) names.emplace_back(name);
  }
  return names;
}

std::string with_values(std::string_view text, const StringMap& own, const StringMap& common, bool for_glob) {
  if (own.empty() && common.empty()) return std::string(text);
  std::string result;
  while (!text.empty()) {
    // ${HOME} is a variable.
    const std::string name(result.ends_with('$') ? "" : name_at(text));
    if (name.empty()) {
      result += text[0];
      text.remove_prefix(1);
      continue;
    }
    const StringMap& values = own.contains(name) ? own : common;
    const auto value = values.find(name);
    if (value == values.end()) throw BadValue(fmt::format("neither `each` nor `values` has a value for {{{}}}", name));
    result += for_glob ? as_literal_pattern(value->second) : value->second;
    text.remove_prefix(name.size() + 2);
  }
  return result;
}

std::string as_literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char letter : text) {
    if (contains("*?[\\", {&letter, 1})) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

std::string fixed_start(std::string_view pattern) {
  std::string start;
  for (std::size_t at = 0; at < pattern.size() && !has_wildcards(pattern.substr(at, 1)); ++at) {
    if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
    start += pattern[at];
  }
  return start;
}

std::optional<std::string> matching_part(const std::string& pattern, const std::string& path) {
  std::size_t end = 0;
  for (auto levels = std::ranges::count(pattern, '/'); levels > 0 && end != std::string::npos; --levels)
    end = path.find('/', end + 1);
  std::string part = path.substr(0, end);
  if (fnmatch(pattern.c_str(), part.c_str(), FNM_PATHNAME | FNM_PERIOD) != 0) return std::nullopt;
  return part;
}

ItemPattern::ItemPattern(std::string_view text, const StringMap& known) {
  const auto add_literal = [&](std::string_view letters) {
    if (parts_.empty() || !parts_.back().is_literal) parts_.emplace_back();
    parts_.back().text += letters;
    glob_ += as_literal_pattern(letters);
  };
  for (int wildcards = 0; !text.empty();) {
    const std::string name(name_at(text));
    if (known.contains(name)) {
      add_literal(known.at(name));
    } else if (name.empty() && text[0] != '*') {
      add_literal(text.substr(0, 1));
      if (text[0] == '/') wildcards = 0;
    } else {
      if (++wildcards > kMaxWildcardsInLevel)
        throw BadValue(fmt::format("one level of a pattern has at most {} names and stars", kMaxWildcardsInLevel));
      parts_.push_back({name, false});
      glob_ += '*';
    }
    text.remove_prefix(name.empty() ? 1 : name.size() + 2);
  }
}

std::optional<StringMap> ItemPattern::values_in(std::string_view path) const {
  StringMap values;
  return match(0, path, values) ? std::optional(values) : std::nullopt;
}

bool ItemPattern::match(std::size_t part, std::string_view rest, StringMap& values) const {
  if (part == parts_.size()) return rest.empty();
  const auto& [text, is_literal] = parts_[part];
  if (is_literal || values.contains(text)) {
    const std::string& wanted = is_literal ? text : values.at(text);
    return rest.starts_with(wanted) && match(part + 1, rest.substr(wanted.size()), values);
  }
  const std::ptrdiff_t least = text.empty() ? 0 : 1;
  for (auto length = std::ranges::find(rest, '/') - rest.begin(); length >= least; --length) {
    if (!text.empty()) values[text] = rest.substr(0, length);
    if (match(part + 1, rest.substr(length), values)) return true;
  }
  values.erase(text);
  return false;
}

}  // namespace cjs
