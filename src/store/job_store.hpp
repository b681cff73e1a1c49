// The job store: jobs.db in the state directory. Waiting jobs live only here, so any number of them costs no memory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/job_record.hpp"
#include "store/sqlite.hpp"

namespace cjs {

// A copy that this store made and is done with. Only what bears such a token is ever swept away.
struct PastCopy {
  std::string entry;
  Seconds retired = 0;
  Seconds keep_until = 0;  // 0: its directory was removed
};

class JobStore {
 public:
  explicit JobStore(const std::string& path);

  void transaction(const std::function<void()>& work) { database_.transaction(work); }

  // Empty if never set.
  std::string setting(const std::string& name);
  void set_setting(const std::string& name, const std::string& value);

  // `key`, if not empty, finds the job again.
  void add_spec(JobId id, const JobSpec& spec, const std::string& key);
  void replace_spec(std::int64_t number, const JobSpec& spec);
  JobSpec spec(std::int64_t number);  // without its script
  std::string script(std::int64_t number);
  std::optional<JobId> submitted_under(const std::string& key);

  void save(const Job& job);
  std::optional<Job> load(JobId id);
  void forget(std::int64_t number);

  // Without subjobs, which rows_of_array() gives as far as they have records.
  std::vector<JobRow> rows(bool finished_too, std::optional<std::int64_t> number, std::optional<std::int64_t> chain);
  std::vector<JobRow> rows_of_array(std::int64_t number);
  std::int64_t unfinished_count();
  bool has_unfinished();

  std::vector<JobId> with_copies();
  std::vector<JobId> unfinished_up_to(std::int64_t number);
  std::vector<JobId> due(Seconds now);
  std::vector<JobId> unsettled(std::int64_t limit, std::int64_t skipped = 0);
  // Finished before `time`, with nothing of theirs left on any cluster.
  std::vector<std::int64_t> expired(Seconds time, std::int64_t limit);

  std::vector<std::string> backlogs();
  std::vector<JobId> backlog_head(const std::string& backlog, std::int64_t limit);

  void add_dependent(JobId parent, JobId child);
  std::vector<JobId> dependents(JobId parent);

  void set_manifest(JobId id, int serial, const std::string& manifest);
  std::string manifest(JobId id, int serial);
  void drop_manifest(JobId id, int serial);

  void add_past_copy(const std::string& token, const PastCopy& copy);
  std::optional<PastCopy> past_copy(const std::string& token);
  void forget_past_copies(const std::string& entry, Seconds time);

  // Requests that a cluster has taken.
  void add_taken_request(const std::string& request, Seconds time);
  bool has_taken_request(const std::string& request);
  void forget_taken_requests(Seconds time);

  // An epoch is the life of one core. -1: this store has never had it.
  void set_commits(const std::string& epoch, std::int64_t commits);
  std::int64_t commits(const std::string& epoch);

  void add_mail(const std::string& message);
  std::optional<std::string> take_mail();

 private:
  std::vector<JobId> ids(std::string_view sql, Database::Values values = {});

  Database database_;
};

}  // namespace cjs
