#include "stage/ignore.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

std::string literal_pattern(const std::string& name) {
  std::string pattern;
  for (const char letter : name) pattern += {'\\', letter};
  return pattern;
}

// Only the latest "**" ever needs to take more, so this is at worst quadratic.
bool levels_match(const std::vector<std::string>& patterns, const std::vector<std::string>& names) {
  std::size_t pattern = 0;
  std::size_t name = 0;
  std::size_t after_star = 0;
  std::size_t star_took = 0;
  while (name < names.size()) {
    if (pattern < patterns.size() && patterns[pattern] == "**") {
      after_star = ++pattern;
      star_took = name;
    } else if (pattern < patterns.size() && fnmatch(patterns[pattern].c_str(), names[name].c_str(), 0) == 0) {
      ++pattern;
      ++name;
    } else if (after_star != 0) {
      pattern = after_star;
      name = ++star_took;
    } else {
      return false;
    }
  }
  return pattern == patterns.size();
}

}  // namespace

std::vector<IgnoreRule> parse_ignore(std::string_view text, const std::string& directory, const std::string& file) {
  if (text.find('\0') != std::string_view::npos) {
    throw StageRefused(file + ":1: it has NUL bytes, as UTF-16 does; save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<IgnoreRule> rules;
  for (const std::string& line : split(replace_all(text, "\r", "\n"), '\n')) {
    std::string_view pattern = trim(line);
    if (pattern.empty() || pattern.starts_with('#')) continue;
    IgnoreRule rule{.directories_only = pattern.ends_with('/'), .keeps = pattern.starts_with('!')};
    if (rule.keeps) pattern.remove_prefix(1);
    if (rule.directories_only) pattern.remove_suffix(1);
    for (const std::string& level : split(directory, '/')) rule.parts.push_back(literal_pattern(level));
    if (!contains(pattern, "/")) rule.parts.emplace_back("**");
    for (const std::string& level : split(pattern, '/')) {
      if (!level.empty() && level != ".") rule.parts.push_back(level);
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

bool is_ignored(const std::vector<IgnoreRule>& rules, const std::string& path, bool is_directory) {
  if (rules.empty()) return false;
  const std::vector<std::string> names = split(path, '/');
  const auto last = std::find_if(rules.rbegin(), rules.rend(), [&](const IgnoreRule& rule) {
    return (is_directory || !rule.directories_only) && levels_match(rule.parts, names);
  });
  return last != rules.rend() && !last->keeps;
}

}  // namespace cjs
