// The text of a job script, and the directives at its top.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cjs {

inline constexpr std::size_t kMaxScriptBytes = std::size_t{16} << 20;

// Without a byte order mark and with plain line ends. Throws Mistake if it is not text.
std::string clean_script(std::string text, const std::string& name);

struct Directive {
  std::vector<std::string> words;
  std::string place;     // "job.sh:3"
  bool classic = false;  // #@$-q or # QSUB -q, whose letters have meanings of their own
};

// Those before the first command. An empty prefix turns them all off. Throws Mistake.
std::vector<Directive> read_directives(std::string_view script, const std::string& name, std::string_view prefix);
// A warning for each of the first few lines that look like directives, but that are not read as such.
std::vector<std::string> ignored_directives(std::string_view script, const std::string& name, std::string_view prefix);

}  // namespace cjs
