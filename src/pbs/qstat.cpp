#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "pbs/commands.hpp"
#include "pbs/job_id.hpp"
#include "pbs/job_record.hpp"
#include "pbs/queues.hpp"
#include "pbs/tables.hpp"

namespace cjs {
namespace {

std::size_t count_given(const CommandLine& line, std::string_view letters) {
  return std::ranges::count_if(letters, [&](char letter) { return line.has(std::string{'-', letter}); });
}

void check_qstat_options(const CommandLine& line) {
  const auto conflict = [](const std::string& why) { return Mistake::usage("conflicting options.", why); };
  if (count_given(line, "QqB") > 1) throw conflict("give one of -Q, -q and -B");
  if (count_given(line, "irH") > 1) throw conflict("give one of -i, -r and -H");
  if (count_given(line, "GM") > 1) throw conflict("give one of -G and -M");
  if (count_given(line, "QqB") > 0 && count_given(line, "airHTunsJtp1") > 0) {
    throw conflict("-Q, -q and -B show no jobs, so take no option that is about jobs");
  }
  if (line.has("-1") && count_given(line, "nsf") == 0) throw conflict("-1 needs -n or -s");
  if (line.has("-F") && !line.has("-f")) throw conflict("-F needs -f");
  record_format(line);
}

class JobChooser {
 public:
  JobChooser(PbsCall& call, const CommandLine& line)
      : call_(call), line_(line), options_{.finished = line.has("-x") || line.has("-H"), .subjobs = line.has("-t")} {}

  std::vector<JobRow> choose() {
    for (const std::string& operand : line_.operands.empty() ? std::vector<std::string>{""} : line_.operands) {
      try {
        if (operand.find_first_of("0123456789") != 0) {
          add_destination(operand);
        } else {
          for (const JobId id : expand_job_id(operand, call_.server)) add_job(id);
        }
      } catch (const Error& error) {
        call_.report(error);
      }
    }
    if (line_.has("-J")) {
      std::erase_if(rows_,
                    [&](const JobRow& row) { return !(options_.subjobs ? row.id.is_subjob() : row.id.is_array()); });
    }
    if (line_.has("-E")) std::ranges::stable_sort(rows_, {}, &JobRow::id);
    return std::move(rows_);
  }

 private:
  // As in OpenPBS, a job named by id is shown whatever its owner and state.
  void add_job(JobId id) {
    const auto row = call_.server.row(id);
    if (!row) return call_.report(unknown_job(call_.id_text(id)));
    if (row->state == 'F' && !options_.finished) {
      return call_.report(
          Error(call_.id_text(id) + " Job has finished, use -x or -H to obtain historical job information",
                pbs_status::kFinished));
    }
    if (!id.is_array() || !options_.subjobs) return rows_.push_back(*row);
    std::ranges::move(call_.server.list({.finished = true, .subjobs = true, .number = id.number}),
                      std::back_inserter(rows_));
  }

  void add_destination(const std::string& text) {
    auto rows = rows_in_destination(call_, call_.server.list(options_), text);
    if (!rows) throw Error("Unknown queue destination " + one_line(text), pbs_status::kUnknownQueue);
    const std::string_view states = line_.has("-i") ? "QHW" : line_.has("-r") ? "R" : line_.has("-H") ? "F" : "";
    const Option* users = line_.last("-u");
    std::erase_if(*rows, [&](const JobRow& row) {
      return (!states.empty() && !contains(states, {&row.state, 1})) ||
             (users != nullptr && !is_owned_by(row, users->value));
    });
    if (rows_.empty()) {
      rows_ = std::move(*rows);
    } else {
      std::ranges::move(*rows, std::back_inserter(rows_));
    }
  }

  PbsCall& call_;
  const CommandLine& line_;
  ListOptions options_;
  std::vector<JobRow> rows_;
};

void print_job_records(PbsCall& call, const std::vector<JobRow>& rows, const RecordFormat& format) {
  RecordWriter writer(call.printout.out, {"Job Id: ", "Jobs"}, format, call.server_name, call.now);
  std::set<JobId> keys;
  for (const JobRow& row : rows) {
    if (format.style == RecordFormat::Style::json && !keys.insert(row.id).second) continue;
    if (const auto job = call.server.details(row.id)) writer.write(job_record(*job, call.server_name, call.now));
  }
  writer.finish();
}

}  // namespace

void run_qstat(PbsCall& call) {
  const CommandLine line = scan_command_line(call.invocation.arguments, {"aBD:EfF:GHiJMnpQqrsTtu:wx1"});
  check_qstat_options(line);
  if (line.has("-B")) return print_server(call, line);
  if (line.has("-Q") || line.has("-q")) return print_queues(call, line);

  const std::vector<JobRow> rows = JobChooser(call, line).choose();
  if (line.has("-f")) return print_job_records(call, rows, record_format(line));
  const TableOptions options{.wide = line.has("-w"),
                             .percent = line.has("-p"),
                             .estimate = line.has("-T"),
                             .nodes = line.has("-n"),
                             .comments = line.has("-s"),
                             .one_line = line.has("-1"),
                             .gigabytes = line.has("-G"),
                             .megawords = line.has("-M")};
  if (count_given(line, "airHTunsGM") > 0) return print_sized_table(call, rows, options);
  print_plain_table(call, rows, options);
}

}  // namespace cjs
