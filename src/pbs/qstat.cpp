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
  if (line.has("-1") && count_given(line, "nsfT") == 0) throw conflict("-1 needs -n, -s or -T");
  if (line.has("-F") && !line.has("-f")) throw conflict("-F needs -f");
  record_format(line);
}

class JobChooser {
 public:
  JobChooser(PbsCall& call, const CommandLine& line)
      : call_(call),
        line_(line),
        finished_(line.has("-x") || line.has("-H")),
        subjobs_(line.has("-t")),
        listing_(call.server) {
    if (!line.has("-J")) return;
    shown_ = [subjobs = subjobs_](const JobRow& row) { return subjobs ? row.id.is_subjob() : row.id.is_array(); };
  }

  Listing choose() {
    for (const std::string& operand : line_.operands.empty() ? std::vector<std::string>{""} : line_.operands) {
      try {
        if (operand.find_first_of("0123456789") != 0) {
          add_destination(operand);
        } else if (const auto range = parse_subjob_range(operand, call_.server_name)) {
          add_range(*range);
        } else {
          add_job(parse_job_id(operand, call_.server_name));
        }
      } catch (const Error& error) {
        call_.report(error);
      }
    }
    // What one operand names is in order already.
    if (line_.has("-E") && line_.operands.size() > 1)
      listing_.sort_by([](const JobRow& row) { return Listing::SortKey(row.id.number, row.id.index); });
    return std::move(listing_);
  }

 private:
  bool is_history(const JobRow& row) const { return row.state == 'F' && !finished_; }
  void report_history(JobId id) {
    call_.report(Error(call_.id_text(id) + " Job has finished, use -x or -H to obtain historical job information",
                       pbs_status::kFinished));
  }

  // As in OpenPBS, a job named by id is shown whatever its owner and state.
  void add_job(JobId id) {
    const auto row = call_.server.row(id);
    if (!row) return call_.report(unknown_job(call_.id_text(id)));
    if (is_history(*row)) return report_history(id);
    listing_.add({*row}, subjobs_, shown_);
  }

  void add_range(const SubjobRange& range) {
    bool exists = false;
    bool current = false;
    for_each_subjob(call_.server, range.subjobs, [&](const JobRow& row) {
      exists = true;
      current |= !is_history(row);
      if (is_history(row)) report_history(row.id);
    });
    if (!exists) throw unknown_job(range.shown);
    if (current) listing_.add(range.subjobs, shown_);
  }

  void add_destination(const std::string& text) {
    std::vector<JobRow> jobs = call_.server.list({.finished = finished_});
    const RowFilter is_there = destination_filter(call_, jobs, text);
    if (!is_there) throw Error("Unknown queue destination " + one_line(text), pbs_status::kUnknownQueue);
    const std::string_view states = line_.has("-i") ? "QHW" : line_.has("-r") ? "R" : line_.has("-H") ? "F" : "";
    const Option* users = line_.last("-u");
    listing_.add(std::move(jobs), subjobs_, [is_there, states, users, shown = shown_](const JobRow& row) {
      return is_there(row) && shown(row) && (states.empty() || contains(states, {&row.state, 1})) &&
             (users == nullptr || is_owned_by(row, users->value));
    });
  }

  PbsCall& call_;
  const CommandLine& line_;
  bool finished_;
  bool subjobs_;
  RowFilter shown_ = [](const JobRow&) { return true; };
  Listing listing_;
};

void print_job_records(PbsCall& call, const Listing& rows, const RecordFormat& format) {
  RecordWriter writer(call.printout.out, {"Job Id: ", "Jobs"}, format, call.server_name, call.now);
  std::set<JobId> keys;
  rows.for_each([&](const JobRow& row) {
    if (format.style == RecordFormat::Style::json && !keys.insert(row.id).second) return;
    if (const auto job = call.server.details(row.id)) writer.write(job_record(*job, call.server_name, call.now));
    call.send_if_full();
  });
  writer.finish();
}

}  // namespace

void run_qstat(PbsCall& call) {
  // Torque takes -l, and does nothing with it.
  const CommandLine line = scan_command_line(call.invocation.arguments, {"aBD:EfF:GHiJlMnpQqrsTtu:wx1"});
  check_qstat_options(line);
  if (line.has("-B")) return print_server(call, line);
  if (line.has("-Q") || line.has("-q")) return print_queues(call, line);

  Listing rows = JobChooser(call, line).choose();
  if (line.has("-f")) return print_job_records(call, rows, record_format(line));
  const Estimates estimates = line.has("-T") ? estimates_of(call.server, rows) : Estimates{};
  if (line.has("-T")) sort_by_start(rows, estimates);
  const TableOptions options{.wide = line.has("-w"),
                             .percent = line.has("-p"),
                             .estimates = line.has("-T") ? &estimates : nullptr,
                             .nodes = line.has("-n"),
                             .comments = line.has("-s"),
                             .one_line = line.has("-1"),
                             .gigabytes = line.has("-G"),
                             .megawords = line.has("-M")};
  if (count_given(line, "airHTunsGM") > 0) return print_sized_table(call, rows, options);
  print_plain_table(call, rows, options);
}

}  // namespace cjs
