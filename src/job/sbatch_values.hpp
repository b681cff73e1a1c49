// Slurm's spellings of times, sizes, signals, arrays, ids and file names. The parse_ functions throw BadValue.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

// MIN, MIN:SEC, H:MIN:SEC or DAYS-H[:MIN[:SEC]], rounded up to minutes. 0 is no limit.
Seconds parse_slurm_time(std::string_view text);
// In bytes, rounded up to mebibytes, which is also the unit of a bare number.
std::int64_t parse_slurm_memory(std::string_view text);
// now+1hour, 16:00, tomorrow, 2030-01-02T03:04 and the like, in local time. What leaves out the day or the year
// means the next such time; or with `is_past` today, or the last such day.
Seconds parse_slurm_date(std::string_view text, Seconds now, bool is_past = false);

// Of the value of --nice, which may be empty. It is never above 0.
int priority_for_nice(std::string_view text);

// By Linux's numbers, from 1.
inline constexpr std::string_view kLinuxSignals =
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG "
    "XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

struct SlurmSignal {
  std::string name;         // "USR1"; a number if it has no name
  Seconds seconds = 60;     // before the time limit
  bool batch_only = false;  // to the script, and not to its steps
  bool for_reservation = false;
};
// [R][B:]SIGNAL[@SECONDS]
SlurmSignal parse_slurm_signal(std::string_view text);

// "0-15:4,20%2". Its parts may overlap.
ArraySpec parse_slurm_array(std::string_view text);
// "afterok:1:2_7,singleton" or "after:1+5?afterany:2". An id does not tell whether it is an array's.
std::vector<Dependency> parse_slurm_dependencies(std::string_view text);

// What %j and SLURM_JOB_ID stand for. Scripts name files by it and do arithmetic on it, so each subjob has its own.
std::int64_t slurm_job_number(JobId id);
// The subjob that would have this number, which counts only if no job has it.
std::optional<JobId> subjob_numbered(std::int64_t number);

// Fills in what is known at submission, such as %x and %u. What is left is for expand_file_pattern().
std::string settle_file_pattern(std::string_view pattern, const std::string& job_name, const std::string& user);
// Of an absolute path. What is not known stays: %a and %j of a whole array, and %N without a `node`.
std::string expand_file_pattern(std::string_view path, const JobSpec& job, JobId id, const std::string& node = "");
bool names_job_number(const std::string& path, const JobSpec& job);
// Whether the job adds to output files that were there before it.
bool appends_to_output(const JobSpec& job);

}  // namespace cjs
