#pragma once

#include "daemon/daemon.hpp"
#include "daemon/input_changes.hpp"

namespace cjs {

// The core as the PBS commands see it. Each call is a visit to the loop.
class JobServer : public Server {
 public:
  struct Scope {
    std::optional<std::int64_t> chain;  // for a command inside a job: no other job exists
    bool other_users = false;
  };
  JobServer(Daemon& daemon, Scope scope) : daemon_(daemon), scope_(scope) {}

  std::string name() override;
  std::string default_queue() override { return kDefaultQueue; }
  std::vector<ClusterView> clusters() override;

  std::vector<JobRow> list(const ListOptions& options) override;
  std::vector<JobRow> subjobs(JobId array, std::int64_t first, std::size_t limit) override;
  std::optional<JobRow> row(JobId id) override;
  std::optional<JobDetails> details(JobId id) override;

  void remove(JobId id, bool force) override;
  void remove_subjobs(JobId array, const std::vector<IndexRange>& ranges, bool force) override;
  void forget(JobId id) override;
  void hold(JobId id, bool held) override;
  void alter(JobId id, const JobSpec& changed) override;
  void signal(JobId id, const std::string& name) override;
  void rerun(JobId id) override;

 private:
  std::optional<Job> visible(JobId id);  // on the loop
  std::optional<JobRow> others_row(JobId id);
  // Does `work` on the loop. Throws, in PBS's words, if the job is not there, or not ours, or the engine objects.
  void change(JobId id, const std::function<void(const Job&)>& work);

  Daemon& daemon_;
  Scope scope_;
  InputChanges input_changes_{daemon_.executor().stager};
};

}  // namespace cjs
