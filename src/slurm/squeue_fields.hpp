// What squeue can show.
#pragma once

#include "slurm/columns.hpp"
#include "slurm/job_view.hpp"

namespace cjs::slurm {

using JobFields = std::vector<Field<JobView>>;

// Those with letters come in the order of %all. `memory_unit` is as for memory_text().
JobFields job_fields(char memory_unit);
// Of a running job's batch step, the only one that cjs knows of.
JobFields step_fields();

// Throws Error if `fields` has no such letter.
SortKey job_sort_key(const JobView& job, char letter, const JobFields& fields);

}  // namespace cjs::slurm
