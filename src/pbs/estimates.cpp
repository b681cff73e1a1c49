#include "pbs/estimates.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/calendar.hpp"
#include "base/text.hpp"
#include "pbs/record.hpp"

namespace cjs {

Estimates estimates_of(Server& server, const Listing& rows) {
  Estimates estimates;
  rows.for_each([&](const JobRow& row) {
    if (!is_estimated(row)) return;
    auto job = server.details(row.id);
    if (job && (!job->array || job->array->queued > 0)) estimates[row.id] = std::move(job->estimate);
  });
  return estimates;
}

void sort_by_start(Listing& rows, const Estimates& estimates) {
  rows.sort_by([&](const JobRow& row) -> Listing::SortKey {
    if (row.started != 0) return {0, row.started};
    const auto found = estimates.find(row.id);
    if (found == estimates.end() || found->second.time == 0) return {2, 0};
    return {1, found->second.time};
  });
}

std::string estimate_cell(Seconds time, Seconds now) {
  constexpr Seconds kWeek = 7 * 86400;
  if (time == 0) return "--";
  const std::tm then = local_calendar(std::max(time, now));
  const std::tm today = local_calendar(now);
  if (then.tm_year == today.tm_year && then.tm_yday == today.tm_yday) return fmt::format("{:%H:%M}", then);
  if (time - now < kWeek) return fmt::format("{:%a %H}", then).erase(2, 1);
  if (then.tm_year == today.tm_year) return fmt::format("{:%b}", then);
  return then.tm_year - today.tm_year < 5 ? fmt::format("{:%Y}", then) : ">5yrs";
}

std::string estimate_words(const StartEstimate& estimate, Seconds now) {
  std::string text = estimate.cluster.empty() ? "" : "likeliest on " + estimate.cluster + ", ";
  text += estimate.time == 0 ? "no estimate"
                             : fmt::format("at {:%a %b %d %H:%M}", local_calendar(std::max(estimate.time, now)));
  return one_line(estimate.basis.empty() ? text : text + ": " + estimate.basis);
}

}  // namespace cjs
