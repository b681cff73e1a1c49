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
      const bool shown = (options.finished || job.row.state != 'F') && (options.subjobs || !id.is_subjob());
      if (shown && options.number.value_or(id.number) == id.number) rows.push_back(job.row);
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
  void forget(JobId id) override { jobs.erase(id); }
  void hold(JobId id, bool held) override { jobs.at(id).spec.held = held; }
  void alter(JobId id, const JobSpec& spec) override { jobs.at(id).spec = spec; }
  void signal(JobId id, const std::string& name) override { jobs.at(id).comment = name; }
  void rerun(JobId id) override { ++jobs.at(id).run_count; }
};

}  // namespace cjs::test
