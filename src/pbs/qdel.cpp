#include <algorithm>
#include <map>
#include <set>

#include "pbs/operands.hpp"

namespace cjs {
namespace {

std::vector<IndexRange> as_ranges(std::vector<std::int64_t> indices) {
  std::ranges::sort(indices);
  std::vector<IndexRange> ranges;
  for (const std::int64_t index : indices) {
    if (!ranges.empty() && ranges.back().first == ranges.back().last) ranges.back().step = index - ranges.back().first;
    if (!ranges.empty() && index - ranges.back().last == ranges.back().step) {
      ranges.back().last = index;
    } else {
      ranges.push_back({index, index});
    }
  }
  return ranges;
}

// Subjobs of one array that are named one after another are deleted together. What there is to say of them waits
// until then, so that it comes in the order of the command line.
class Deletion {
 public:
  Deletion(PbsCall& call, bool force, bool history) : call_(call), force_(force), history_(history) {}

  void add_operand(const std::string& operand) {
    std::vector<NamedJob> jobs;
    try {
      jobs = jobs_named(call_, operand);
      if (!joins_pending(jobs.front().id)) {
        finish_array();
        jobs = jobs_named(call_, operand);  // that may have ended these, if they depend on it
      }
    } catch (const Error& error) {
      finish_array();
      return call_.report(error);
    }
    for (const NamedJob& job : jobs) {
      const bool done_part_of_range = jobs.size() > 1 && job.state == 'X';
      if (seen_.insert(job.id).second && !done_part_of_range) add_job(job);
    }
  }

  void finish_array() {
    if (pending_.empty()) return;
    std::vector<std::int64_t> indices;
    for (const JobId id : pending_) {
      if (!failures_.contains(id)) indices.push_back(id.index);
    }
    std::optional<Error> refusal;
    try {
      const JobId array{pending_.front().number, JobId::kWholeArray};
      if (!indices.empty()) call_.server.remove_subjobs(array, as_ranges(std::move(indices)), force_);
    } catch (const Error& error) {
      refusal = error;
    }
    for (const JobId id : pending_) {
      if (const auto failure = failures_.find(id); failure != failures_.end()) {
        report_for(call_, id, failure->second);
      } else if (refusal) {
        report_for(call_, id, *refusal);
      }
    }
    pending_.clear();
    failures_.clear();
  }

 private:
  bool joins_pending(JobId id) const {
    return pending_.empty() || (id.is_subjob() && id.number == pending_.front().number);
  }

  void add_job(const NamedJob& job) {
    const JobId id = job.id;
    if (id.is_subjob()) pending_.push_back(id);
    try {
      const char state = job.state != 0 ? job.state : existing_row(call_.server, id).state;
      if (state == 'F' && history_) return call_.server.forget(id);
      require_unfinished(state);
      if (!id.is_subjob()) call_.server.remove(id, force_);
    } catch (const Error& error) {
      if (!id.is_subjob()) return report_for(call_, id, error);
      failures_.emplace(id, error);
    }
  }

  PbsCall& call_;
  bool force_;
  bool history_;  // -x
  std::set<JobId> seen_;
  std::vector<JobId> pending_;
  std::map<JobId, Error> failures_;  // of those pending
};

}  // namespace

void run_qdel(PbsCall& call) {
  const CommandLine line = scan_with_ids(call, {"W:x"});
  bool force = false;
  for (const Option& option : line.options) {
    if (option.name != "-W") continue;
    force |= option.value == "force";
    // Deleting one's own job sends no mail, so there is none to suppress.
    if (option.value != "force" && !option.value.starts_with("suppress_email=")) throw option.illegal("use -W force");
  }
  Deletion deletion(call, force, line.has("-x"));
  for (const std::string& operand : line.operands) deletion.add_operand(operand);
  deletion.finish_array();
}

}  // namespace cjs
