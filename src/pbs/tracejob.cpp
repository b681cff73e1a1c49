// A job's history, laid out as PBS lays out the lines of its logs.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "base/calendar.hpp"
#include "base/text.hpp"
#include "job/values.hpp"
#include "pbs/commands.hpp"
#include "pbs/job_id.hpp"
#include "pbs/operands.hpp"
#include "pbs/record.hpp"

namespace cjs {
namespace {

constexpr std::size_t kTraceIndent = 26;
constexpr std::int64_t kMostTraceDays = 100'000;
constexpr std::int64_t kMostTraceColumns = 100'000;

struct TraceLine {
  Seconds time = 0;
  char log = 'S';  // in PBS: the server's, a node's (M), or accounting
  std::string words;
};

struct TraceOptions {
  std::string left_out;  // letters of logs
  Seconds since = 0;
  std::size_t columns = 0;  // 0: lines are not broken
};

std::int64_t count_in(const Option& option, std::int64_t limit) {
  try {
    return parse_count(option.value, limit);
  } catch (const BadValue& bad) {
    throw option.illegal(bad.what());
  }
}

TraceOptions trace_options(const CommandLine& line, Seconds now) {
  TraceOptions options;
  if (line.has("-s")) options.left_out += 'S';
  if (line.has("-m")) options.left_out += 'M';
  if (line.has("-a")) options.left_out += 'A';
  if (const Option* columns = line.last("-w"))
    options.columns = static_cast<std::size_t>(count_in(*columns, kMostTraceColumns));
  if (const Option* days = line.last("-n")) {
    const std::tm today = local_calendar(now);
    std::tm first{};
    first.tm_year = today.tm_year;
    first.tm_mon = today.tm_mon;
    first.tm_mday = today.tm_mday + 1 - static_cast<int>(count_in(*days, kMostTraceDays));
    first.tm_isdst = -1;
    options.since = std::mktime(&first);
  }
  return options;
}

// The fields of PBS's accounting record for an end, as far as cjs knows them.
std::string account_of(const JobDetails& job) {
  const JobRow& row = job.row;
  std::string text = fmt::format("user={} jobname={} queue={} ctime={}", row.owner, row.name, row.queue, job.created);
  const bool has_run = row.started != 0 && !row.id.is_array();
  if (job.eligible != 0) text += fmt::format(" etime={}", job.eligible);
  if (row.started != 0) text += fmt::format(" start={}", row.started);
  if (has_run) text += fmt::format(" exec_cluster={} exec_host={}", row.cluster, job.exec_host);
  for (const auto& [name, value] : job.spec.resource_list) text += fmt::format(" Resource_List.{}={}", name, value);
  text += fmt::format(" end={}", row.ended);
  if (job.exit_status) text += fmt::format(" Exit_status={}", *job.exit_status);
  if (!has_run) return text;
  text += " resources_used.cput=" + format_duration(row.cpu_used);
  if (job.memory_used_bytes > 0) text += fmt::format(" resources_used.mem={}kb", job.memory_used_bytes / 1024);
  return text + " resources_used.walltime=" + format_duration(job.walltime_used);
}

std::vector<TraceLine> trace_of(const JobDetails& job, Seconds now) {
  std::vector<TraceLine> lines;
  lines.reserve(job.history.size() + 2);
  for (const auto& [time, cluster, words] : job.history)
    lines.push_back(cluster.empty() ? TraceLine{time, 'S', words} : TraceLine{time, 'M', cluster + ": " + words});
  const bool has_ended = job.row.ended != 0;
  if (!job.comment.empty()) lines.push_back({has_ended ? job.row.ended : now, 'S', job.comment});
  if (has_ended) lines.push_back({job.row.ended, 'A', account_of(job)});
  std::ranges::stable_sort(lines, {}, &TraceLine::time);
  return lines;
}

// Between words only, so that a field stays whole.
std::string broken_lines(const std::string& text, std::size_t columns) {
  if (columns == 0) return text;
  std::string result;
  std::size_t used = kTraceIndent;
  for (const std::string& word : split_words(text)) {
    if (!result.empty()) {
      const bool fits = used + 1 + word.size() <= columns;
      result += fits ? " " : "\n" + std::string(kTraceIndent, ' ');
      used = fits ? used + 1 : kTraceIndent;
    }
    result += word;
    used += word.size();
  }
  return result;
}

void print_trace(PbsCall& call, JobId id, const TraceOptions& options) {
  const auto job = call.server.details(id);
  if (!job) throw unknown_job(call.id_text(id));
  call.printout.out += fmt::format("\nJob: {}\n\n", call.id_text(id));
  for (const TraceLine& line : trace_of(*job, call.now)) {
    if (line.time < options.since || contains(options.left_out, {&line.log, 1})) continue;
    call.printout.out += fmt::format("{:%m/%d/%Y %H:%M:%S}  {:<5}{}\n", local_calendar(line.time), line.log,
                                     broken_lines(one_line(line.words), options.columns));
  }
  call.send_if_full();
}

}  // namespace

void run_tracejob(PbsCall& call) {
  const CommandLine line = scan_with_ids(call, {"ac:f:lmn:p:qsvw:z"});
  const TraceOptions options = trace_options(line, call.now);
  for (const std::string& operand : line.operands) {
    try {
      for (const NamedJob& job : jobs_named(call, operand)) print_trace(call, job.id, options);
    } catch (const Error& error) {
      if (line.has("-q")) continue;
      const bool is_unknown = error.status() == pbs_status::kUnknownJob;
      call.report(Error(is_unknown ? "Couldn't find Job Id " + one_line(operand) : error.what()));
    }
  }
}

}  // namespace cjs
