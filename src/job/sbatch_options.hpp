// sbatch's options: their spellings, their variables, and what becomes of each.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cjs/job.hpp"
#include "job/sbatch_grammar.hpp"

namespace cjs {

enum class SbatchRole {
  ours,        // cjs carries it out, or says it to each cluster in that one's words
  size,        // part of Resources. Slurm gets it as it was given
  harmless,    // any cluster does justice to it untold. Slurm gets it
  slurm_only,  // it keeps the job to Slurm clusters
  refused,
};
// Of a long name without its dashes. A plugin's option is slurm_only.
SbatchRole role_of_sbatch_option(std::string_view name);

// The options in effect, by long name without the dashes, each with its value in one spelling.
class SbatchOptions {
 public:
  // `environment` may name the options of a site's plugins.
  SbatchOptions(const StringMap& environment, Seconds now);

  template <class Word>
  CommandLine scan(const std::vector<Word>& words) const {
    return scan_slurm_options(words, table_);
  }
  // These override what was given before, and throw Mistake.
  void give(const Option& option);
  void give_variables(const StringMap& environment);
  // Settles and checks those that exclude each other.
  void finish();

  const std::map<std::string, Option>& all() const { return given_; }
  const Option* find(const std::string& name) const;
  StringMap values() const;

  SbatchOptions(const SbatchOptions&) = delete;  // the table points into its own names
  SbatchOptions& operator=(const SbatchOptions&) = delete;

 private:
  void allow_only_one(const std::vector<std::string>& names, const std::string& words);

  Seconds now_;
  std::vector<std::string> plugin_options_;
  std::vector<SlurmOption> table_;
  std::map<std::string, Option> given_;
};

// "--time=10", or "--hold".
std::string sbatch_word(const std::string& name, const std::string& value);
// A line for each common option, for --help.
std::string describe_sbatch_options();

}  // namespace cjs
