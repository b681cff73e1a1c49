#include "job/mistake.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "job/manual.hpp"

namespace cjs {

std::string Mistake::text(std::string_view program) const {
  std::vector<std::string> lines;
  for (const std::string& line : split(what(), '\n')) lines.push_back(fmt::format("{}: {}", program, one_line(line)));
  if (!explanation_.empty()) lines.push_back("  " + one_line(explanation_));
  if (shows_usage_) lines.emplace_back(usage_of(program));
  return join(lines, "\n");
}

}  // namespace cjs
