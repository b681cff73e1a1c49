// What a site itself prints for a job: its prologue, its epilogue, and why it killed the job. It goes to files beside
// the copy's directory, which outlast that, since an epilogue comes after the wrapper's end.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/core.hpp"

namespace cjs {

struct SiteText {
  std::string before;  // the script's own output
  std::string after;
  std::int64_t bytes = 0;  // that these were made from
};

// The wrapper marks where it began. The user's profile is read twice, for the scheduler's shell and for the script's,
// so lines that `own_head`, the start of the script's output, has too are left out. Pure.
SiteText split_site_text(const std::string& text, const std::string& own_head);

// For standard output and error. Blocks, and is called without the lock.
std::array<SiteText, 2> fetch_site_text(const Reach& reach, const std::string& directory);

// Changes with the file.
std::string file_stamp(const std::string& path);

// Adds to finished jobs' files what their site has printed since, once it lists them no more, and removes its files.
// Blocks, and is called without the lock.
void bring_late_site_output(Core& core, Station& station, const Reach& reach, const std::vector<ListedJob>& listed);

}  // namespace cjs
