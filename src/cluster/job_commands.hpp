// The commands that a job finds first on its PATH: qsub and its like, and where it may have use for them, those that
// start tasks on its nodes. Pure.
#pragma once

#include <string>
#include <vector>

#include "cluster/copy_files.hpp"

namespace cjs {

// The one file of the copy's bin/, with all their names. Those that need the core go on to `asking`.
PackedFile job_commands(const CopyPlan& plan, const std::string& asking);
// For the wrapper: sh that defines cjs_before_script and cjs_after_script.
std::string wrapper_hooks(const CopyPlan& plan);
// For the file `bundle`: sh that defines cjs_describe_member and cjs_after_member.
std::string member_hooks(const CopyPlan& plan);
// For launch.sh: sh that defines cjs_run, which becomes its arguments and so the script.
std::string script_starter(const CopyPlan& plan);
// The threads of a process where neither the job nor the site names them: a number, "NCPUS", or nothing.
std::string default_threads(const CopyPlan& plan);

}  // namespace cjs
