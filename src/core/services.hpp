#pragma once

#include "core/core.hpp"
#include "core/job_server.hpp"

namespace cjs {

// The core as extensions and callers see it.
class CoreServices : public Services {
 public:
  explicit CoreServices(Core& core) : core_(core), own_jobs_(core, {}) {}

  // Serves one caller, to the end of its request.
  void answer(Connection caller);

  void serve(const std::string& verb, Handler handler) override;
  std::shared_ptr<const Config> config() override;
  std::string store_id() override { return core_.store_id; }
  Server& server() override { return own_jobs_; }
  Stager& stager() override { return core_.stager; }
  JobId submit(const JobSpec& job, const std::string& key) override;
  void forget_configuration(const std::string& work) override;
  std::uint64_t await_change(std::uint64_t seen, std::chrono::milliseconds limit) override;
  bool stopping() override;
  std::shared_ptr<Link> link(const std::string& cluster) override;
  Endpoint endpoint(const std::string& cluster) override;
  std::int64_t use_host(const std::string& cluster, HostUse use) override;

 private:
  Core& core_;
  JobServer own_jobs_;
  std::map<std::string, Handler> handlers_;  // under the core's lock
};

}  // namespace cjs
