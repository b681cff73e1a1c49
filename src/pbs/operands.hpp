// The jobs that a command line names, and what is said of one that cannot be acted on.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "pbs/commands.hpp"

namespace cjs {

inline constexpr int kInvalidRequest = 156;

CommandLine scan_with_ids(const PbsCall& call, const Grammar& grammar);

struct NamedJob {
  JobId id;
  char state = 0;  // known only of those in a range
};
// A range stands for those of its subjobs that exist. Throws Error, with the id in it.
std::vector<NamedJob> jobs_named(PbsCall& call, const std::string& operand);

// Whether it was submitted with -t. Torque's qselect lists the subjobs of such an array, and never the array.
bool is_listed_by_subjob(Server& server, JobId array);
// Only a whole array can be held or altered. So that qselect's list serves for that, an array takes the place of its
// subjobs where all that wait are named.
CommandLine with_whole_arrays(PbsCall& call, CommandLine line);

// These throw Error for report_for().
JobRow existing_row(Server& server, JobId id);
void require_unfinished(char state);

// OpenPBS puts the id after the message, except that only qdel says which job has finished.
void report_for(PbsCall& call, JobId id, const Error& error);

// Acts once on each job, and reports what `act` throws. Finished subjobs in a range are passed over.
void for_each_job(PbsCall& call, const CommandLine& line, const std::function<void(const JobRow&)>& act);

}  // namespace cjs
