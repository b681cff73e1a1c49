// The jobs, and the one way to change them: an edit, which is carried through to dependents and arrays and then
// stored. Jobs that have copies are also kept in memory.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/lifecycle.hpp"
#include "model/storage.hpp"

namespace cjs {

class JobTable {
 public:
  class Edit {
   public:
    // To change. Throws if there is no such job.
    Job& job(JobId id);
    void add(Job job, const JobSpec& spec, const std::string& key);
    void replace_spec(JobId id, const JobSpec& spec);
    void apply(JobId id, const race::Event& event);
    // Before it has started, for a cause other than the user.
    void abort(JobId id, Ending ending, const std::string& reason);
    JobId next_subjob(JobId array);
    // Deletes those in `ranges` that have no record, without making one for each.
    void delete_unrecorded(JobId array, const std::vector<IndexRange>& ranges);
    // The job, or each subjob of an array that has a record and is unfinished, and then the array.
    std::vector<JobId> members(JobId id);
    void suppress_notices() { notifies_ = false; }

   private:
    friend class JobTable;
    struct Entry {
      std::optional<Job> stored;
      std::optional<Job> reckoned;  // as its dependents and its array last saw it
      Job job;
    };
    Edit(JobTable& table, Seconds now) : table_(table), now_(now) {}
    std::optional<Job> peek(JobId id);
    void await(JobId parent, JobId job);
    bool awaits_namesake(const Job& job, Dependency& dependency);
    Met follow_subjobs(Job& array, JobId parent);
    Met judge(Job& job, Dependency& dependency);
    void settle_waits(Job& job);
    void settle_alteration(Job& job);
    void count_in_array(const std::optional<Job>& before, const Job& job);
    void reckon(Entry& entry);

    JobTable& table_;
    Seconds now_;
    bool notifies_ = true;
    std::map<JobId, Entry> entries_;
    std::set<JobId> unreckoned_;
  };

  // What edits have done since it was last taken.
  struct News {
    std::set<JobId> changed;
    std::set<std::string> backlogs;            // that a job has entered or left
    std::map<JobId, bool> needs_snapshot;      // where that has changed
    std::vector<std::pair<Job, Job>> notices;  // before and after, of jobs that have started or ended
  };

  explicit JobTable(Storage& store);

  void edit(Seconds now, const std::function<void(Edit&)>& change);

  std::optional<Job> find(JobId id);
  const std::map<JobId, Job>& active() const { return active_; }
  bool has_copies(std::int64_t number) const;                // it, or any of its subjobs
  std::shared_ptr<const JobSpec> spec(std::int64_t number);  // without its script
  // Of its subjobs that have no record yet and have not been deleted.
  std::vector<std::int64_t> unrecorded_indices(const Job& array);
  void forget(std::int64_t number);

  News news;

 private:
  std::optional<Job> find_record(JobId id);

  Storage& store_;
  std::map<JobId, Job> active_;
  std::map<std::int64_t, std::shared_ptr<const JobSpec>> specs_;
};

}  // namespace cjs
