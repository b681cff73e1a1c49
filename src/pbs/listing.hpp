// The rows that a command shows. A large array's are fetched a page at a time, and never held together.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "pbs/server.hpp"

namespace cjs {

using RowFilter = std::function<bool(const JobRow&)>;
using RowVisitor = std::function<void(const JobRow&)>;

// Those subjobs of an array that are in `ranges`.
struct Subjobs {
  JobId array;
  std::vector<IndexRange> ranges{{0, INT64_MAX}};
};

void for_each_subjob(Server& server, const Subjobs& subjobs, const RowVisitor& visit);

class Listing {
 public:
  explicit Listing(Server& server) : server_(server) {}

  void add(JobRow row) { rows_.push_back(std::move(row)); }
  void add(Subjobs subjobs, RowFilter keep);
  // Those of `jobs` that pass, and if asked each array's subjobs that do, after it.
  void add(std::vector<JobRow> jobs, bool with_subjobs, const RowFilter& keep);

  // Stable. It has to fetch every row.
  using SortKey = std::pair<std::int64_t, std::int64_t>;
  void sort_by(const std::function<SortKey(const JobRow&)>& key);
  void for_each(const RowVisitor& visit) const;

 private:
  struct Unfetched {
    std::size_t position = 0;  // they come before this one of `rows_`
    Subjobs subjobs;
    RowFilter keep;
  };

  Server& server_;
  std::vector<JobRow> rows_;
  std::vector<Unfetched> unfetched_;
};

}  // namespace cjs
