#include "stage/marks.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "stage/paths.hpp"

namespace cjs {

Marked::Marked(const std::vector<std::string>& patterns, const std::string& workdir) {
  for (std::string pattern : patterns) {
    std::string directory = workdir;
    for (; pattern.starts_with("../") || pattern.starts_with("/../"); directory = parent_of(directory)) {
      pattern.erase(0, pattern.starts_with('/') ? 3 : 2);  // the slash stays, and ties it to that directory
    }
    std::ranges::move(parse_ignore(pattern, path_below("/", directory), "-W"), std::back_inserter(rules_));
  }
}

bool Marked::covers(const std::string& path, bool is_directory) const {
  return !rules_.empty() && is_ignored_or_below(rules_, path_below("/", path), is_directory);
}

bool is_ignored_or_below(const std::vector<IgnoreRule>& rules, const std::string& name, bool is_directory) {
  for (auto slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    if (is_ignored(rules, name.substr(0, slash), true)) return true;
  }
  return is_ignored(rules, name, is_directory);
}

}  // namespace cjs
