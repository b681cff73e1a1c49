// The job store: jobs.db in the state directory.
#pragma once

#include "model/storage.hpp"
#include "store/sqlite.hpp"

namespace cjs {

class JobStore final : public Storage {
 public:
  explicit JobStore(const std::string& path);

  void transaction(const std::function<void()>& work) { database_.transaction(work); }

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

  // Beyond what the engine needs.
  std::optional<JobId> submitted_under(const std::string& key);
  // Without subjobs.
  std::vector<JobSummary> rows(bool finished_too, std::optional<std::int64_t> number,
                               std::optional<std::int64_t> chain);
  StringMap kept_copies();  // the entry of each past copy whose directory was kept, by its name
  std::int64_t unfinished_count();
  bool has_unfinished();
  std::vector<JobId> unsettled(std::int64_t limit, std::int64_t skipped = 0);
  std::vector<std::string> snapshots_and_manifests();
  void add_mail(const std::string& message);
  std::optional<std::string> take_mail();

 private:
  std::vector<JobId> ids(std::string_view sql, Database::Values values = {});

  Database database_;
};

}  // namespace cjs
