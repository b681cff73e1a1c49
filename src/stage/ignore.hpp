// .cjsignore, which is written as .gitignore is.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cjs {

struct IgnoreRule {
  std::vector<std::string> parts;  // a pattern for each level from the top of the tree; "**" is any number of levels
  bool directories_only = false;
  bool keeps = false;  // "!pattern"
  bool operator==(const IgnoreRule&) const = default;
};

// `directory` is where the file stands in the tree: "" or "a/b". `file` is for messages.
std::vector<IgnoreRule> parse_ignore(std::string_view text, const std::string& directory, const std::string& file);
// The last rule that matches decides.
bool is_ignored(const std::vector<IgnoreRule>& rules, const std::string& path, bool is_directory);

}  // namespace cjs
