// A summary as tables.
#pragma once

#include "base/table.hpp"
#include "report/summary.hpp"

namespace cjs::report {

enum class Grouping { month_and_cluster, cluster, month };

// For programs: every figure, in plain numbers, and no totals. What was not measured is empty.
Table exact_table(const Summary& summary, Grouping grouping);
// For people: the main figures, rounded, with totals.
Table readable_table(const Summary& summary, Grouping grouping);
// That table, and what is to be said of races.
std::string report_text(const Summary& summary, Grouping grouping);

// "0.25", "12.5" or "1,250"
std::string hours_text(double hours);
// These give "-" for what was not measured.
std::string wait_text(std::optional<Seconds> wait);
std::string percent_text(const Share& share);
// How many jobs were raced, and what that cost. Empty if none was.
std::string racing_words(const Tally& all);

inline constexpr std::string_view kNothingToReport = "No job that ran has finished in this period.";

}  // namespace cjs::report
