// What sacct can show.
#pragma once

#include "slurm/account_table.hpp"
#include "slurm/job_view.hpp"

namespace cjs::slurm {

// A line of sacct: a job, or its batch step.
struct Usage {
  const JobView& job;
  bool is_step = false;
  Seconds start = 0;  // with --truncate, these three are cut to the period that was asked about
  Seconds end = 0;
  Seconds elapsed = 0;
  char memory_unit = 0;  // as for memory_text()
};

struct UsageField : AccountField {
  std::function<std::string(const Usage&)> text;  // none: cjs does not measure it
};

// All of Slurm's, in its order, which decides what an abbreviation means.
const std::vector<UsageField>& usage_fields();

}  // namespace cjs::slurm
