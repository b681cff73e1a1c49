// How Slurm's commands read words: getopt_long's rules, and sbatch's for the lines of a script.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "job/command_line.hpp"

namespace cjs {

// The status of Slurm's commands for a bad option.
inline constexpr int kSlurmUsage = 255;

struct SlurmOption {
  enum class Takes { nothing, value, optional_value };
  std::string_view name;  // without the dashes
  char letter = 0;
  Takes takes = Takes::value;
  bool is_recent = false;  // it spoils no abbreviation of an older option
};

struct PlacedWord {
  std::string text;
  std::string place;  // "job.sh:3"; empty on the command line
};

enum class Operands { end_options, may_come_first };

// Each option is named in full, as in "--time". Throws Mistake, in getopt's words.
CommandLine scan_slurm_options(const std::vector<PlacedWord>& words, std::span<const SlurmOption> table,
                               Operands operands = Operands::end_options);
CommandLine scan_slurm_options(const std::vector<std::string>& words, std::span<const SlurmOption> table,
                               Operands operands = Operands::end_options);

struct SbatchLines {
  std::vector<PlacedWord> words;  // of all the lines together, so a value may stand on the next one
  std::vector<std::string> warnings;
};
// The #SBATCH lines before the first command. Throws Mistake.
SbatchLines read_sbatch_lines(std::string_view script, const std::string& name);
// Those of another scheduler, such as #PBS, which sbatch looks for among the first 100 commands too.
std::vector<PlacedWord> read_foreign_lines(std::string_view script, const std::string& name, std::string_view prefix);

// "error: WHAT", which Slurm's commands print after their name.
Mistake slurm_error(const std::string& what, int status, std::string explanation = "");

}  // namespace cjs
