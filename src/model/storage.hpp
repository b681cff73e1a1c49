// What the engine keeps beyond its own memory. Waiting jobs live only here, so any number of them costs none.
// The driver makes all that one step writes durable together, before it runs the step's commands.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/job.hpp"

namespace cjs {

// A copy that this store made and is done with. Only what bears such a name is ever swept away.
struct PastCopy {
  std::string entry;
  Seconds retired = 0;
  Seconds keep_until = 0;  // 0: its directory was removed
};

class Storage {
 public:
  virtual ~Storage() = default;

  virtual std::string setting(const std::string& name) = 0;  // empty if never set
  virtual void set_setting(const std::string& name, const std::string& value) = 0;

  // `key`, if not empty, finds the job again.
  virtual void add_spec(JobId id, const JobSpec& spec, const std::string& key) = 0;
  virtual void replace_spec(std::int64_t number, const JobSpec& spec) = 0;
  virtual JobSpec spec(std::int64_t number) = 0;  // without its script
  virtual std::string script(std::int64_t number) = 0;

  virtual void save(const Job& job) = 0;
  virtual std::optional<Job> load(JobId id) = 0;
  virtual void forget(std::int64_t number) = 0;

  // Those that have records, by index. An array may have a million.
  virtual std::vector<JobSummary> subjobs(std::int64_t number, std::int64_t first, std::int64_t limit) = 0;
  virtual std::vector<JobSummary> unfinished_subjobs(std::int64_t number) = 0;
  virtual std::vector<JobId> with_copies() = 0;
  virtual std::vector<JobId> unfinished_up_to(std::int64_t number) = 0;
  virtual std::vector<JobId> due(Seconds now) = 0;  // by Job::wake_at
  // Finished before `time`, settled, and with nothing of theirs left on any cluster.
  virtual std::vector<std::int64_t> expired(Seconds time, std::int64_t limit) = 0;
  virtual std::vector<std::string> backlogs() = 0;
  virtual std::vector<JobId> backlog_head(const std::string& backlog, std::int64_t limit) = 0;  // by priority, then id

  virtual void add_dependent(JobId parent, JobId child) = 0;
  virtual std::vector<JobId> dependents(JobId parent) = 0;

  virtual void set_manifest(JobId id, int serial, const std::string& manifest) = 0;
  virtual std::string manifest(JobId id, int serial) = 0;
  virtual void drop_manifest(JobId id, int serial) = 0;

  virtual void add_past_copy(const std::string& name, const PastCopy& copy) = 0;
  virtual std::optional<PastCopy> past_copy(const std::string& name) = 0;
  virtual void forget_past_copies(const std::string& entry, Seconds before) = 0;

  // Requests that a cluster has taken.
  virtual void add_taken_request(const std::string& request, Seconds time) = 0;
  virtual bool has_taken_request(const std::string& request) = 0;
  virtual void forget_taken_requests(Seconds before) = 0;
};

// Calls `each` with the subjobs that have records, from index `first` on, and holds only a few at a time.
template <class Each>
void each_recorded_subjob(Storage& store, std::int64_t number, std::int64_t first, Each each) {
  constexpr std::int64_t kPage = 1000;
  for (auto page = store.subjobs(number, first, kPage); !page.empty();
       page = store.subjobs(number, page.back().id.index + 1, kPage)) {
    for (const JobSummary& row : page) each(row);
  }
}

}  // namespace cjs
