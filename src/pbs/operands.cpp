#include "pbs/operands.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "pbs/job_id.hpp"

namespace cjs {

CommandLine scan_with_ids(const PbsCall& call, const Grammar& grammar) {
  CommandLine line = scan_command_line(call.invocation.arguments, grammar);
  if (line.operands.empty()) throw Mistake::usage("");
  return line;
}

void report_for(PbsCall& call, JobId id, const Error& error) {
  if (error.status() == pbs_status::kUnknownJob) return call.report(unknown_job(call.id_text(id)));
  const auto* mistake = dynamic_cast<const Mistake*>(&error);
  const bool bare = error.status() == pbs_status::kFinished && call.invocation.program != "qdel";
  const std::string message = error.what();
  const auto end = std::min(message.find('\n'), message.size());
  const std::string details = replace_all(trim(message.substr(end)), "\n", "; ");
  call.report(Mistake(message.substr(0, end) + (bare ? "" : " " + call.id_text(id)), error.status(),
                      mistake != nullptr ? mistake->explanation() : details));
}

std::vector<NamedJob> jobs_named(PbsCall& call, const std::string& operand) {
  const auto range = parse_subjob_range(operand, call.server_name);
  if (!range) return {{parse_job_id(operand, call.server_name)}};
  std::vector<NamedJob> jobs;
  for_each_subjob(call.server, range->subjobs, [&](const JobRow& row) { jobs.push_back({row.id, row.state}); });
  if (jobs.empty()) throw unknown_job(range->shown);
  return jobs;
}

bool is_listed_by_subjob(Server& server, JobId array) {
  const auto job = server.details(array);
  return job && (job->spec.dialect == Dialect::torque || job->spec.dialect == Dialect::nqsv);
}

CommandLine with_whole_arrays(PbsCall& call, CommandLine line) {
  std::map<std::int64_t, std::multimap<std::int64_t, std::string*>> named;  // operands, by array and index
  for (std::string& operand : line.operands) {
    try {
      const JobId id = parse_job_id(operand, call.server_name);
      if (id.is_subjob()) named[id.number].emplace(id.index, &operand);
    } catch (const Error&) {
      continue;  // for_each_job() reports it
    }
  }
  for (const auto& [number, operands] : named) {
    const JobId array{number, JobId::kWholeArray};
    if (!is_listed_by_subjob(call.server, array)) continue;
    std::vector<std::string*> replaced;
    bool lacks_one = false;
    for_each_subjob(call.server, {array}, [&, &operands = operands](const JobRow& row) {
      if (row.ended != 0 || row.is_running()) return;
      const auto [first, last] = operands.equal_range(row.id.index);
      lacks_one |= first == last;
      for (auto one = first; one != last; ++one) replaced.push_back(one->second);
    });
    if (lacks_one) continue;
    for (std::string* operand : replaced) *operand = call.id_text(array);
  }
  return line;
}

JobRow existing_row(Server& server, JobId id) {
  if (auto row = server.row(id)) return std::move(*row);
  if (id.is_subjob() && server.row({id.number, JobId::kWholeArray})) throw Error("Invalid request", kInvalidRequest);
  throw unknown_job("");
}

void for_each_job(PbsCall& call, const CommandLine& line, const std::function<void(const JobRow&)>& act) {
  std::set<JobId> seen;
  for (const std::string& operand : line.operands) {
    std::vector<NamedJob> jobs;
    try {
      jobs = jobs_named(call, operand);
    } catch (const Error& error) {
      call.report(error);
    }
    for (const NamedJob& job : jobs) {
      if (!seen.insert(job.id).second) continue;
      try {
        const JobRow row = existing_row(call.server, job.id);
        const bool done_part_of_range = jobs.size() > 1 && row.state == 'X';
        if (!done_part_of_range) act(row);
      } catch (const Error& error) {
        if (error.status() == Mistake::kUsage) throw;
        report_for(call, job.id, error);
      }
    }
  }
}

void require_unfinished(char state) {
  if (state == 'F') throw Error("Job has finished", pbs_status::kFinished);
  if (state == 'X') throw Error("Request invalid for finished array subjob", pbs_status::kFinishedSubjob);
}

}  // namespace cjs
