// Notices a store that has been copied, or has gone back in time, and holds the jobs that may have run without it.
//
// Each core has a random epoch, and counts its commits. It leaves both as a mark in every spool that it works in, and
// brings the count up to date with whatever it changes there. A mark that the store does not know, or that is ahead of
// it, was left by another copy of the store. A file in the state directory shows that the directory itself is not the
// one that was last used; its jobs then wait until every cluster has shown that this was only a move.
// All need the lock.
#pragma once

#include <string>
#include <vector>

#include "core/core.hpp"

namespace cjs {

void check_state_directory(Core& core);
void note_clean_stop(Core& core);

// sh that brings this core's mark up to date.
std::string mark_command(const Core& core, const std::string& spool);
// `lines` are those of open_spool that start with "mark". Returns the names of this store's older marks.
std::vector<std::string> read_marks(Core& core, const Station& station, const std::vector<std::string>& lines);

// The clusters that have yet to show their marks, before held jobs are let go.
std::vector<std::string> clusters_to_check(const Core& core);

}  // namespace cjs
