#include "adapters/pbs_jobs.hpp"

#include <algorithm>

#include "adapters/pbs_blocks.hpp"
#include "base/text.hpp"

namespace cjs::adapters {
namespace {

// OpenPBS's exit statuses for a job that it killed.
constexpr int kNodeRestarted = -4;
constexpr int kSisterFailed = -14;
constexpr int kMotherFailed = -20;
constexpr int kOverVmem = -26;
constexpr int kOverMem = -27;
constexpr int kOverCput = -28;
constexpr int kOverWalltime = -29;
constexpr int kTerminated = 256 + 15;

// Without the times, hosts and counts of free resources, which change or say nothing of why.
std::string reason_in(const std::string& comment) {
  if (comment.starts_with("Job run at ") || comment.starts_with("Job started on ")) {
    const auto end = comment.find(") and ");
    return end == comment.npos ? "" : comment.substr(end + 6);
  }
  return comment == "--" ? "" : comment.substr(0, comment.find(" (R: "));
}

void set_state(ListedJob& job, const std::string& letter, const std::string& comment) {
  const std::string reason = reason_in(comment);
  job.words = short_line(reason.empty() ? letter : letter + ": " + reason);
  if (letter == "H" || (letter == "Q" && mentions(reason, {"queue not started", "can never run"}))) {
    job.state = SiteState::held;
  } else if (is_one_of(letter, {"Q", "T", "W"})) {
    job.state = SiteState::waiting;
  } else if (is_one_of(letter, {"S", "U"})) {
    job.state = SiteState::suspended;
  } else if (is_one_of(letter, {"C", "F", "X"})) {
    job.state = SiteState::ended;
  }
}

// Torque's numbers are OpenPBS's only down to -7.
int from_torque(int status) {
  if (status == -10) return kOverMem;
  if (status == -11) return kOverWalltime;
  if (status == -12) return kOverCput;
  return status >= -7 ? status : 0;
}

int status_in(const std::string& text) {
  return static_cast<int>(std::clamp<std::int64_t>(parse_integer(text).value_or(0), INT16_MIN, INT16_MAX));
}

// OpenPBS spells the attribute `Exit_status`, and marks a deleted job by its substate. Torque has `exit_status`.
void set_end(ListedJob& job, StringMap& attributes) {
  const bool torque = attributes.contains("exit_status");
  const int status = torque ? from_torque(status_in(attributes["exit_status"])) : status_in(attributes["Exit_status"]);
  const bool deleted = torque ? status == kTerminated : attributes["substate"] == "91";
  if (status == kOverWalltime) {
    job.cause = EndCause::walltime;
  } else if (status == kOverMem || status == kOverVmem) {
    job.cause = EndCause::memory;
  } else if (status == kNodeRestarted || status == kSisterFailed || status == kMotherFailed) {
    job.cause = EndCause::node_failure;
  } else if (deleted) {
    job.cause = mentions(attributes["comment"], {"terminated by scheduler@"}) ? EndCause::preempted : EndCause::deleted;
  }
  if (status < 0 || (deleted && status > 256)) job.exit_status = status;
}

// qstat -T gives "14:05" for today, "Tu 14" within a week, and beyond that only a month or a year, which we leave.
// `now` is the login node's "cjs-now WEEKDAY HH:MM".
Seconds seconds_until(const std::string& estimate, const Words& now) {
  constexpr Seconds kHour = 3600;
  constexpr Seconds kWeek = kHour * 24 * 7;
  const auto of_day = [](const std::string& time) { return seconds_in(time + ":00"); };
  if (now.size() != 3) return -1;
  if (fits(estimate, {"[0-2][0-9]:[0-5][0-9]"})) return std::max<Seconds>(0, of_day(estimate) - of_day(now[2]));
  const auto day = std::string_view("Su Mo Tu We Th Fr Sa ").find(estimate.substr(0, 3));
  if (!fits(estimate, {"[a-z][a-z] [0-2][0-9]"}) || day == std::string_view::npos) return -1;
  const Seconds days = (static_cast<Seconds>(day / 3) - count_in(now[1]) + 6) % 7 + 1;
  return std::min(kWeek, (days * 24 + count_in(estimate.substr(3))) * kHour + kHour / 2 - of_day(now[2]));
}

}  // namespace

Jobs read_pbs_table(std::string_view output) {
  constexpr std::size_t kColumns = 11;
  constexpr std::size_t kNameColumn = 3;
  Jobs jobs;
  Words rulers;  // the dashes below the heading, as wide as the columns
  Words now;
  bool has_estimates = false;  // in the last column
  const Words lines = split(output, '\n');
  for (std::size_t at = 0; at < lines.size(); ++at) {
    Words words = split_words(lines[at]);
    if (lines[at].starts_with("cjs-now ")) now = words;
    has_estimates = has_estimates || fits(lines[at], {"*Req'd  Req'd   Start*"});
    if (has_estimates && words.size() > kColumns && fits(lines[at], {"* ? [a-z][a-z] [0-2][0-9]"})) {
      words[words.size() - 2] += " " + words.back();
      words.pop_back();
    }
    if (lines[at].starts_with("---") && words.size() >= kColumns) rulers = words;
    if (rulers.empty() || !is_number(lines[at].substr(0, lines[at].find_first_of(".[* "))) || words.size() < 2)
      continue;
    // A row that we cannot read is still a job.
    ListedJob job{.id = words[0]};
    if (words.size() >= kColumns) {
      const std::string& letter = words[words.size() - 2];
      const std::string& name = words[kNameColumn];
      const bool commented = at + 1 < lines.size() && lines[at + 1].starts_with("   ");
      job = job_named(words[0], name, words.size() == kColumns && name.size() < rulers[kNameColumn].size());
      set_state(job, letter, commented ? std::string(trim(lines[at + 1])) : "");
      if (has_estimates) job.starts_in = seconds_until(words.back(), now);
      if (letter == "M" || job.state == SiteState::ended) continue;
    }
    jobs.push_back(job);
  }
  return jobs;
}

std::optional<Jobs> read_pbs_answer(std::string_view output, const Words& ids) {
  Jobs described;
  Jobs finished;
  Words unknown;
  for (PbsBlock& block : pbs_blocks(output)) {
    const Words words = split_words(block.heading);
    if (fits(block.heading, {"qstat: Unknown Job Id *"})) {
      unknown.push_back(words.back());
    } else if (fits(block.heading, {"qstat: * Job has finished*"})) {
      finished.push_back({.id = words[1], .state = SiteState::ended, .words = "F"});
    } else if (block.heading.starts_with("Job Id: ")) {
      StringMap& attributes = block.attributes;
      ListedJob& job = described.emplace_back(job_named(words[2], attributes["Job_Name"]));
      set_state(job, attributes["job_state"], attributes["comment"]);
      // A job that has moved stays in state M. Its substate says when it has finished there.
      if (attributes["job_state"] == "M" && attributes["substate"] == "92") job.state = SiteState::ended;
      if (job.state == SiteState::ended) set_end(job, attributes);
      job.peak_memory_bytes = bytes_in(attributes["resources_used.mem"]);
    }
  }
  described.insert(described.end(), finished.begin(), finished.end());  // in case their history was denied us
  return answer_about(ids, described, unknown);
}

EndCause pbs_cause_in(std::string_view site_output) {
  if (has_line(site_output, {"*=>> PBS: job killed: walltime *"})) return EndCause::walltime;
  if (has_line(site_output, {"*=>> PBS: job killed: *mem *", "Cgroup mem* limit exceeded*"})) return EndCause::memory;
  return has_line(site_output, {"*=>> PBS: job killed: node * communicate with sister MOM*"}) ? EndCause::node_failure
                                                                                              : EndCause::none;
}

}  // namespace cjs::adapters
