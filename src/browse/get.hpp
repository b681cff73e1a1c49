// `cjs get`: copies a job's file or directory from its cluster. Nothing appears before all has come and been checked;
// meanwhile parts stand beside the destination, and a repeat goes on from the large ones.
#pragma once

#include "browse/job_files.hpp"

namespace cjs {

GetNews get_files(const JobFiles& job, const GetRequest& request, const Progress& progress);

}  // namespace cjs
