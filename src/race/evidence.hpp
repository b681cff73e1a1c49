// What it takes to believe that a copy has left its scheduler. Listings can be minutes old, and can lack a job that is
// there, so absence is only a reason to ask. Pure.
#pragma once

#include "race/race.hpp"

namespace cjs::race {

// A wrapper's pulse beats every five seconds.
inline constexpr std::int64_t kSilentSeconds = 12;
// How long the results of a job that was killed wait for the scheduler to say why.
inline constexpr std::int64_t kAccountSeconds = 30;
// A directory that is gone may be on a file system that is away.
inline constexpr std::int64_t kMissingSeconds = 15;
// A scheduler's answers are taken to be no older than so many polls, nor to need less than a minute.
inline constexpr std::int64_t kStalePolls = 5;
inline constexpr std::int64_t kStaleSeconds = 60;

// Adds the answer to the copy's doubt. `setbacks` are the job's on that cluster: each doubles the patience.
void weigh(Copy& copy, const Answered& answer, int setbacks);

// Its scheduler says so of its id, and its wrapper, if it has one, has fallen silent.
bool has_left_scheduler(const Copy& copy);
// It still waits in its queue, and must have done so when its directory went.
bool outwaited_its_directory(const Copy& copy, std::int64_t poll);
// Or may have been.
bool was_stopped_by_site(const Copy& copy);
// It was killed, and its scheduler may yet say why.
bool awaits_account(const Race& race, const Copy& copy);
bool needs_asking(const Race& race, const Copy& copy);
// There is more than absence to go by, so the answer is worth having before the next poll.
bool is_ending(const Copy& copy);

}  // namespace cjs::race
