// What has come home from a cluster stays in its cache, so that it is never sent back there.
//
// A large result is linked into the cache. Small ones are put in archives there, and the next snapshot has the same
// files in its packs, so that each archive can stand for a pack.
#pragma once

#include <deque>
#include <future>

#include "stage/merge_survey.hpp"
#include "stage/stager_state.hpp"

namespace cjs {

// Under which SavedFiles has the sums of the archive that stands for a pack in this spool.
std::uint64_t archive_key(const Endpoint& endpoint, const Parcel& pack);

class ReturnedFiles {
 public:
  // Once they are fetched. The cluster works while they land here.
  ReturnedFiles(const Endpoint& endpoint, const CollectRequest& request, const Scope& scope,
                const std::deque<Arrival>& arrivals);
  // Once they have landed. If the cluster could not keep them, they are only sent again.
  void record(StagerState& shared, const MergeSurvey& survey, Meter& meter);

 private:
  const Endpoint& endpoint_;
  std::string root_;
  std::vector<const Arrival*> large_;
  std::vector<Parcel> packs_;
  std::future<Reply> reply_;
};

}  // namespace cjs
