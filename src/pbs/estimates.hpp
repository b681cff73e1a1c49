// What qstat -T shows of when and where jobs will start.
#pragma once

#include <map>
#include <string>

#include "pbs/listing.hpp"

namespace cjs {

using Estimates = std::map<JobId, StartEstimate>;

// As in OpenPBS, a job that is held or waits for its time shows none.
inline bool is_estimated(const JobRow& row) { return row.state == 'Q' || row.state == 'B'; }
// Of the rows that are queued, and of the arrays among them that have subjobs waiting.
Estimates estimates_of(Server& server, const Listing& rows);
// OpenPBS's order: jobs that have started, by when; then the others by their estimates; last those with none.
void sort_by_start(Listing& rows, const Estimates& estimates);

// OpenPBS's five columns: "14:05" today, "Tu 14" within a week, "Mar" this year, "2031", ">5yrs", or "--" for none.
std::string estimate_cell(Seconds time, Seconds now);
// The cluster, the full time and what they rest on; or why there is no estimate.
std::string estimate_words(const StartEstimate& estimate, Seconds now);

}  // namespace cjs
