// Jobs and clusters as users are shown them. Each needs the lock.
#pragma once

#include "core/core.hpp"

namespace cjs {

// Fills in what the store leaves out.
JobRow shown_row(JobRow row, bool array_is_unfinished);
std::vector<JobRow> list_jobs(Core& core, const ListOptions& options, std::optional<std::int64_t> chain);
std::vector<JobRow> list_subjobs(Core& core, const Job& array, std::int64_t first, std::size_t limit);
JobDetails details_of(Core& core, const Job& job);
std::vector<ClusterView> cluster_views(Core& core);

}  // namespace cjs
