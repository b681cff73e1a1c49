#include "pbs/operands.hpp"

#include <algorithm>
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
