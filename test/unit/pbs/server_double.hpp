// A test double for the core: it keeps the jobs that it is given, and runs nothing.
#pragma once

#include <map>

#include "../job/submit.hpp"
#include "pbs/server.hpp"

namespace cjs::test {

class ServerDouble : public Server {
 public:
  std::string server = "mars";
  std::map<JobId, JobDetails> jobs;
  std::vector<ClusterView> views;
  int details_asked = 0;
  std::vector<std::vector<IndexRange>> removals;  // of subjobs, a call each

  JobDetails& add(JobId id, char state, const std::vector<std::string>& options = {}) {
    const JobSpec spec = job_with(options);
    return jobs[id] = {.row = {.id = id, .state = state, .owner = "me", .name = spec.name, .queue = "workq"},
                       .spec = spec};
  }
  Printout run(const std::string& program, const std::vector<std::string>& arguments = {}) {
    return run_pbs_command({program, arguments, "/home/me/run"}, *this);
  }

  std::string name() override { return server; }
  std::string default_queue() override { return "workq"; }
  std::vector<ClusterView> clusters() override { return views; }
  std::vector<JobRow> list(const ListOptions& options) override {
    std::vector<JobRow> rows;
    for (const auto& [id, job] : jobs) {
      const bool shown = (options.finished || job.row.state != 'F') && !id.is_subjob();
      if (shown && options.number.value_or(id.number) == id.number) rows.push_back(job.row);
    }
    return rows;
  }
  std::vector<JobRow> subjobs(JobId array, std::int64_t first, std::size_t limit) override {
    std::vector<JobRow> rows;
    auto job = jobs.lower_bound({array.number, first});
    for (; job != jobs.end() && job->first.number == array.number && rows.size() < limit; ++job) {
      rows.push_back(job->second.row);
    }
    return rows;
  }
  std::optional<JobRow> row(JobId id) override {
    return jobs.contains(id) ? std::optional(jobs[id].row) : std::nullopt;
  }
  std::optional<JobDetails> details(JobId id) override {
    ++details_asked;
    return jobs.contains(id) ? std::optional(jobs[id]) : std::nullopt;
  }
  void remove(JobId id, bool) override { jobs.at(id).row.state = id.is_subjob() ? 'X' : 'F'; }
  void remove_subjobs(JobId array, const std::vector<IndexRange>& ranges, bool force) override {
    removals.push_back(ranges);
    for (const IndexRange& range : ranges) {
      for (auto index = range.first; index <= range.last; index += range.step) remove({array.number, index}, force);
    }
  }
  void forget(JobId id) override { jobs.erase(id); }
  void hold(JobId id, bool held) override { jobs.at(id).spec.held = held; }
  void alter(JobId id, const JobSpec& spec) override { jobs.at(id).spec = spec; }
  void signal(JobId id, const std::string& name) override { jobs.at(id).comment = name; }
  void rerun(JobId id) override { ++jobs.at(id).run_count; }
};

}  // namespace cjs::test
