// getopt's rules, without its global state. Options may follow operands.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "job/mistake.hpp"

namespace cjs {

struct Option {
  std::string name;  // "-N", "--after"; once a list is taken apart, "-l walltime" or "-W depend"
  std::string value;
  std::string place;  // "job.sh:3"; empty on the command line

  // "job.sh:3: -N a/b: cause"
  std::string explain(std::string_view cause) const;
  // OpenPBS's "illegal -N value", with the usage.
  Mistake illegal(std::string_view cause) const;
};

struct CommandLine {
  std::vector<Option> options;
  std::vector<std::string> operands;
  std::optional<std::size_t> separator;  // how many operands stood before "--"

  const Option* last(std::string_view name) const;
  bool has(std::string_view name) const { return last(name) != nullptr; }
};

struct Grammar {
  std::string letters;                    // as for getopt: "hN:"
  std::vector<std::string> long_options;  // "--exclusive", or "--after:" if it takes a value
};

// Throws Mistake.
CommandLine scan_command_line(const std::vector<std::string>& words, const Grammar& grammar);

}  // namespace cjs
