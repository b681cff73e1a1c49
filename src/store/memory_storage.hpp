// A Storage for the drivers that need nothing on disk. It answers as JobStore does. A copy of it is a backup.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "model/storage.hpp"

namespace cjs {

class MemoryStorage final : public Storage {
 public:
  std::string setting(const std::string& name) override;
  void set_setting(const std::string& name, const std::string& value) override;

  void add_spec(JobId id, const JobSpec& spec, const std::string& key) override;
  void replace_spec(std::int64_t number, const JobSpec& spec) override;
  JobSpec spec(std::int64_t number) override;
  std::string script(std::int64_t number) override;

  void save(const Job& job) override;
  std::optional<Job> load(JobId id) override;
  void forget(std::int64_t number) override;

  std::vector<JobSummary> subjobs(std::int64_t number, std::int64_t first, std::int64_t limit) override;
  std::vector<JobSummary> unfinished_subjobs(std::int64_t number) override;
  std::vector<JobId> with_copies() override;
  std::vector<JobId> unfinished_up_to(std::int64_t number) override;
  std::vector<JobId> due(Seconds now) override;
  std::vector<std::int64_t> expired(Seconds time, std::int64_t limit) override;
  std::vector<std::string> backlogs() override;
  std::vector<JobId> backlog_head(const std::string& backlog, std::int64_t limit) override;

  void add_dependent(JobId parent, JobId child) override;
  std::vector<JobId> dependents(JobId parent) override;

  void set_manifest(JobId id, int serial, const std::string& manifest) override;
  std::string manifest(JobId id, int serial) override;
  void drop_manifest(JobId id, int serial) override;

  void add_past_copy(const std::string& name, const PastCopy& copy) override;
  std::optional<PastCopy> past_copy(const std::string& name) override;
  void forget_past_copies(const std::string& entry, Seconds before) override;

  void add_taken_request(const std::string& request, Seconds time) override;
  bool has_taken_request(const std::string& request) override;
  void forget_taken_requests(Seconds before) override;

  const std::map<JobId, Job>& jobs() const { return jobs_; }
  const std::set<JobId>& unfinished() const { return unfinished_; }
  const std::set<JobId>& unsettled() const { return unsettled_; }

 private:
  struct Spec {
    JobSpec without_script;
    std::string script;
  };

  // Enters the job in the indexes, or takes it out.
  void index(const Job& job, bool is_in);

  std::map<std::string, std::string> settings_;
  std::map<std::int64_t, Spec> specs_;
  std::map<JobId, Job> jobs_;
  std::map<JobId, std::set<JobId>> dependents_;
  std::map<JobId, std::map<int, std::string>> manifests_;
  std::map<std::string, PastCopy> past_copies_;
  std::map<std::string, Seconds> taken_requests_;

  std::set<JobId> unfinished_;
  std::set<JobId> unsettled_;
  std::set<JobId> with_copies_;
  std::set<std::pair<Seconds, JobId>> by_wake_;
  std::set<std::pair<Seconds, std::int64_t>> by_end_;                    // without subjobs
  std::map<std::string, std::set<std::pair<int, JobId>>> backlogs_;      // by negated priority
  std::set<std::tuple<std::string, Seconds, std::string>> past_by_age_;  // entry, when last of use, name
};

}  // namespace cjs
