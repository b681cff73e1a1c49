// What the gateway keeps besides the bank: job numbers, everyone's lines for qstat, and node status. Thread-safe.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "gateway/numbers.hpp"
#include "pbs/server.hpp"

namespace cjs {

inline constexpr std::int64_t kMaxListedJobsPerUser = 200'000;

class GatewayStore {
 public:
  explicit GatewayStore(const std::string& directory);

  std::vector<NumberBlock> lease(const std::string& user, const LeaseRequest& request);

  // Returns the new revision, or 0 if the publication does not follow on from what is here. A line whose number was
  // not the user's to give is left out, and the owner of each is the user, whatever it says.
  std::int64_t publish(const std::string& user, std::uint32_t uid, const Publication& publication, Seconds time);
  std::vector<JobRow> jobs(const std::string& user, const ListingRequest& request);

  // Keeps the newest survey of each cluster.
  void share_nodes(const std::vector<ClusterView>& clusters);
  std::vector<ClusterView> nodes();

 private:
  void forget_silent_stores(Seconds time);

  std::mutex mutex_;
  Database leases_;
  NumberBook numbers_{leases_};
  Database listing_;
};

}  // namespace cjs
