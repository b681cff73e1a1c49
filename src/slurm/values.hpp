// How Slurm's commands write times, sizes and lists of indices.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs::slurm {

// As squeue: "0:09", "1:02:03", "1-02:00:00".
std::string short_time_text(Seconds duration);
// As sacct and scontrol: "00:00:09", "1-02:00:00".
std::string long_time_text(Seconds duration);

// `format` is a value of SLURM_TIME_FORMAT: empty, "standard", "relative", or one for strftime().
std::string date_text(Seconds time, const std::string& format, Seconds now);
// The line above a long listing: "Thu Dec 31 20:40:02 2026".
std::string heading_date_text(Seconds time);

// In `unit`, one of KMGTP. With 0, in the largest that leaves a whole or a half: "600M", "1.50G".
std::string memory_text(std::int64_t bytes, char unit = 0);

// Ascending indices as ranges with a step of one.
std::vector<IndexRange> runs_of(const std::vector<std::int64_t>& indices);
// "1-3,5", or "1-99:2" for a long series.
std::string indices_text(const std::vector<std::int64_t>& indices);

bool equal_in_any_case(std::string_view one, std::string_view other);
// Whether `word` is `whole`, or at least its first `least` letters, in any case.
bool abbreviates(std::string_view word, std::string_view whole, std::size_t least = 1);

}  // namespace cjs::slurm
