// A job's life around its race: what it waits for, how it ended, whom to tell. Pure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/job.hpp"

namespace cjs {

// How long a job that another submitted waits for that one to end, before what it has written so far is fetched.
inline constexpr Seconds kParentGraceSeconds = 5;

// Copies from the spec what listings and placement need.
void adopt_spec(Job& job, const JobSpec& spec);
// A subjob as it is before anything has happened to it alone.
JobSummary subjob_summary(const Job& array, std::int64_t index);
Job subjob_of(const Job& array, std::int64_t index);
// For Job::likeness. `outline` is from outline_of().
std::string likeness_of(const std::string& outline, const std::vector<Need>& needs);

// Makes a finished job wait again. What it has used stays counted.
void reopen(Job& job, bool anywhere);
// Gives a subjob that was reopened what has changed in its array since it finished.
void rejoin_array(Job& subjob, const Job& array, const JobSpec& spec);

// Up to a few; the files themselves tell the rest.
void add_note(Job& job, const std::string& note);
std::string kept_note(const race::Copy& copy);

bool is_eligible(const Job& job, Seconds now);
// A subjob has its array's, unless it runs again: it must then see what it has left.
JobId owner_of_snapshot(const Job& job);
bool needs_snapshot(const Job& job, Seconds now);
bool has_succeeded(const Job& job);
// How many more subjobs may be given copies now.
std::int64_t subjobs_to_place(const Job& array);
// Ends the job if it is over, and brings its derived fields up to date.
void derive(Job& job, Seconds now);

enum class Met { not_yet, yes, never };
Met is_met(const Dependency& dependency, const Job& parent);

// Of the copy's latest run. Where that left no record of its end, we know only when we noticed, or gave up on it.
Seconds seconds_run(const Job& job, const race::Copy& copy, Seconds now);
// Adds what the winner used to the job's totals when it leaves the race, whether it was collected or lost.
void count_departed_winner(const Job& before, Job& job, Seconds now);

// For a copy that has ended. `in_site_output` is the cause that the site's own output names.
Kill kill_of(const Job& job, const race::Copy& copy, Seconds seconds, EndCause in_site_output);

}  // namespace cjs
