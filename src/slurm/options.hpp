// A command line, read as getopt_long() reads it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/command_line.hpp"
#include "slurm/columns.hpp"
#include "slurm/selection.hpp"

namespace cjs::slurm {

// Options go by the first of their long names.
class Options {
 public:
  // Each word of `grammar` is [LETTER,]NAME[,NAME]..., then ":" if it takes a value, or "::" if it may.
  Options(const Call& call, std::string_view grammar);

  const Words& operands() const { return line_.operands; }
  bool has(std::string_view name) const { return line_.has(name); }
  // The last that was given.
  std::optional<std::string> value(std::string_view name) const;
  // The items of all that were given.
  std::optional<Words> list(std::string_view name) const;
  std::optional<Words> hosts(std::string_view name) const;
  // -o or -O, if one was given.
  std::optional<Columns::Format> format() const;

  // Takes an option that was not given from the environment.
  void fall_back(const std::string& name, const std::string& variable);
  // Throws Error if any of these was given: cjs has nothing for them.
  void refuse(std::string_view names) const;

 private:
  const Call& call_;
  CommandLine line_;
};

// By the options that squeue and sacct share, one of which they name differently.
Filter listing_filter(Call& call, const Options& options, const std::string& partition_option);

}  // namespace cjs::slurm
