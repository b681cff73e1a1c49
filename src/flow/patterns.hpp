// Text with {NAME} in it, and patterns for files. Pure. Mistakes are thrown as BadValue.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

bool is_value_name(std::string_view name);
// Those in braces, in order, each once.
std::vector<std::string> names_in(std::string_view text);
// Each {NAME} becomes its value, from the first map that has it. With `for_glob`, a value's wildcards stand for
// themselves. Any other name is a mistake, unless there are no values at all.
std::string with_values(std::string_view text, const StringMap& own, const StringMap& common, bool for_glob = false);

inline bool has_wildcards(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }
std::string as_literal_pattern(std::string_view text);
// What all paths that match it start with.
std::string fixed_start(std::string_view pattern);
// The path, or the directory above it, that matches.
std::optional<std::string> matching_part(const std::string& pattern, const std::string& path);

// A pattern such as data/{sample}.txt. A name or * stands for part of one level; of several ways, the first takes most.
class ItemPattern {
 public:
  // The names in `known` stand for their values.
  ItemPattern(std::string_view text, const StringMap& known);
  const std::string& for_glob() const { return glob_; }
  std::optional<StringMap> values_in(std::string_view path) const;

 private:
  struct Part {
    std::string text;  // literal; or else the name, which is empty for *
    bool is_literal = true;
  };
  bool match(std::size_t part, std::string_view rest, StringMap& values) const;

  std::vector<Part> parts_;
  std::string glob_;
};

}  // namespace cjs
