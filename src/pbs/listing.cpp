#include "pbs/listing.hpp"

#include <algorithm>

#include "job/values.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kPageRows = 1000;
// Up to here subjobs are fetched at once, so that a table is measured and printed from the same rows.
constexpr std::size_t kMostHeldRows = 10'000;

// Visits a page, and takes its indices out of `rest`.
void visit_page(Server& server, Subjobs& rest, const RowVisitor& visit) {
  std::vector<IndexRange>& ranges = rest.ranges;
  const std::int64_t first = ranges.front().first;
  const std::int64_t limit = std::min(kPageRows - 1, ranges.back().last - first) + 1;
  const std::vector<JobRow> page = server.subjobs(rest.array, first, static_cast<std::size_t>(limit));
  for (const JobRow& row : page) {
    if (has_index(ranges, row.id.index)) visit(row);
  }
  if (std::ssize(page) < limit) return ranges.clear();

  const std::int64_t reached = page.back().id.index;
  ranges.erase(ranges.begin(), std::ranges::upper_bound(ranges, reached, {}, &IndexRange::last));
  if (ranges.empty() || ranges.front().first > reached) return;
  IndexRange& cut = ranges.front();
  cut.first += (reached - cut.first) / cut.step * cut.step;
  if (cut.last - cut.first < cut.step) {
    ranges.erase(ranges.begin());
  } else {
    cut.first += cut.step;
  }
}

}  // namespace

void for_each_subjob(Server& server, const Subjobs& subjobs, const RowVisitor& visit) {
  for (Subjobs rest = subjobs; !rest.ranges.empty();) visit_page(server, rest, visit);
}

void Listing::add(Subjobs subjobs, RowFilter keep) {
  while (!subjobs.ranges.empty() && rows_.size() < kMostHeldRows) {
    visit_page(server_, subjobs, [&](const JobRow& row) {
      if (keep(row)) rows_.push_back(row);
    });
  }
  if (!subjobs.ranges.empty()) unfetched_.push_back({rows_.size(), std::move(subjobs), std::move(keep)});
}

void Listing::add(std::vector<JobRow> jobs, bool with_subjobs, const RowFilter& keep) {
  if (rows_.empty()) rows_.reserve(jobs.size());
  for (JobRow& job : jobs) {
    const JobId id = job.id;
    if (keep(job)) add(std::move(job));
    if (with_subjobs && id.is_array()) add(Subjobs{id}, keep);
  }
}

void Listing::sort_by(const std::function<SortKey(const JobRow&)>& key) {
  if (!unfetched_.empty()) {
    std::vector<JobRow> all;
    for_each([&](const JobRow& row) { all.push_back(row); });
    rows_ = std::move(all);
    unfetched_.clear();
  }
  std::ranges::stable_sort(rows_, {}, key);
}

void Listing::for_each(const RowVisitor& visit) const {
  std::size_t next = 0;
  for (const Unfetched& part : unfetched_) {
    while (next < part.position) visit(rows_[next++]);
    for_each_subjob(server_, part.subjobs, [&](const JobRow& row) {
      if (part.keep(row)) visit(row);
    });
  }
  while (next < rows_.size()) visit(rows_[next++]);
}

}  // namespace cjs
