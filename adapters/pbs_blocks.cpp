#include "adapters/pbs_blocks.hpp"

#include "base/text.hpp"

namespace cjs::adapters {

std::vector<PbsBlock> pbs_blocks(std::string_view text) {
  std::vector<PbsBlock> blocks;
  for (const std::string& line : split(replace_all(text, "\n\t", ""), '\n')) {
    const auto equals = line.find(" = ");
    if (!line.empty() && line[0] != ' ') {
      blocks.push_back({std::string(trim(line))});
    } else if (!blocks.empty() && equals != line.npos) {
      blocks.back().attributes[std::string(trim(line.substr(0, equals)))] = trim(line.substr(equals + 3));
    }
  }
  return blocks;
}

}  // namespace cjs::adapters
