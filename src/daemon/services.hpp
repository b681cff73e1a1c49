#pragma once

#include "client/client.hpp"
#include "daemon/config_files.hpp"
#include "daemon/job_server.hpp"

namespace cjs {

// The core as extensions and callers see it.
class CoreServices : public Services {
 public:
  explicit CoreServices(Daemon& daemon) : config_files(daemon), daemon_(daemon), own_jobs_(daemon, {}) {}
  ConfigFiles config_files;

  // These return at once, and serve the caller on another thread.
  void answer(Connection caller);
  void resume(Connection caller, Handler handler);

  void serve(const std::string& verb, Handler handler) override;
  std::shared_ptr<const Config> config() override;
  std::string store_id() override;
  std::string script(std::int64_t number) override;
  Server& server() override { return own_jobs_; }
  Stager& stager() override { return daemon_.executor().stager; }
  JobId submit(const JobSpec& job, const std::string& key) override;
  void forget_configuration(const std::string& work) override;
  std::uint64_t await_change(std::uint64_t seen, std::chrono::milliseconds limit) override;
  bool stopping() override { return daemon_.stopping; }
  Funding meter(const MeteredWork& work) override;
  std::map<std::string, Survey> surveys() override;
  std::shared_ptr<Link> link(const std::string& cluster) override;
  Endpoint endpoint(const std::string& cluster) override;
  std::int64_t use_host(const std::string& cluster, HostUse use) override;

 private:
  Daemon& daemon_;
  JobServer own_jobs_;
  const CoreAge age_ = age_of_core(program_directory());  // before an upgrade overwrites the program
  std::map<std::string, Handler> handlers_;               // all there before the first caller is served
  // Requests that last, such as `cjs get`, take no threads from those that do not.
  TaskQueue brief_{64};
  TaskQueue lasting_{256};
  TaskQueue submitting_{32};
};

}  // namespace cjs
