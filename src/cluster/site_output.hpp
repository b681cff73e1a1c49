// What a site itself prints for a job: its prologue, its epilogue, and why it killed the job. It goes to files beside
// the copy's directory, which outlast that, since an epilogue comes after the wrapper's end.
#pragma once

#include "engine/commands.hpp"

namespace cjs {

// The wrapper marks where it began. The user's profile is read twice, for the scheduler's shell and for the script's,
// so lines that `own_head`, the start of the script's output, has too are left out.
engine::SiteText split_site_text(const std::string& text, const std::string& own_head);

// Changes with the file.
std::string file_stamp(const std::string& path);

}  // namespace cjs
