// The paths that options name. These throw BadValue.
#pragma once

#include <string>
#include <string_view>

#include "job/submission.hpp"

namespace cjs {

// Stands for a subjob's index in an output path.
inline constexpr std::string_view kIndexMark = "^array_index^";

// Absolute. A leading ~, $HOME or $PBS_O_WORKDIR is expanded, since no shell has seen a directive.
std::string absolute_path(std::string_view typed, const SubmitContext& context);
// [HOST:]PATH of -o or -e. A directory gains a trailing slash.
std::string parse_output_path(std::string_view typed, const SubmitContext& context);
// JOB_PATH@HOST:PATH, JOB_PATH@/PATH or CLUSTER:/PATH.
StagedFile parse_staged_file(std::string_view typed, const SubmitContext& context);

// The file that a stream ('o' or 'e') has if it is not joined to the other. For a whole array it holds kIndexMark.
std::string stream_path(const JobSpec& job, char stream, JobId id, const std::string& server,
                        const std::string& node = "");

}  // namespace cjs
