#include "adapters/complaints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "adapters/replies.hpp"
#include "base/text.hpp"

namespace cjs::adapters {
namespace {

using enum SubmitResult::Kind;

constexpr int kTimedOut = 124;  // as timeout(1) exits
constexpr int kNotFound = 127;
constexpr std::size_t kLongestComplaint = 2000;
constexpr std::string_view kTryLater = "cjs: not submitted yet:";  // as scheduler.sh says it

// The lines without what the program puts before the scheduler's message.
std::string bare_messages(std::string_view output, Phrases prefixes) {
  Words lines = lines_of(output);
  for (std::string& line : lines) {
    for (const std::string_view prefix : prefixes) {
      if (line.starts_with(prefix)) line = std::string(trim(line.substr(prefix.size())));
    }
  }
  return join(lines, "\n");
}

// OpenPBS's qsub exits with the low byte of its code in pbs_error.h. Other schedulers' messages get the code that it
// has for the same mistake, and a site's own words that of a hook.
SubmitResult as_refusal(SubmitResult::Kind kind, const std::string& words) {
  constexpr int kByHook = 32;
  constexpr int kBeyondLimits = 188;
  static const std::vector<std::pair<std::string_view, int>> statuses{
      {"Unauthorized Request*", 159},
      {"Illegal attribute or resource value*", 166},
      {"Unknown queue*", 170},
      {"Invalid partition name specified", 170},
      {"Access to queue is denied*", 174},
      {"User's group not permitted to use this partition", 174},
      {"Bad UID for job execution*", 175},
      {"Unknown resource*", 187},
      {"No default queue specified*", 189},
      {"No partition specified or system default partition", 189},
      {"Job rejected by all possible destinations*", 191},
      {"Bad GID for job execution*", 197},
      {R"(NQS*: \[??? EACCTAUTH]*)", 175},
      {"Invalid syntax following -l flag.", 166},
      {"Invalid account*", 201}};
  const std::string text =
      bare_messages(words, {"qsub:", "submit error (", "sbatch:", "error:", "Batch job submission failed:"});
  const auto known = std::ranges::find_if(statuses, [&](const auto& one) { return has_line(text, {one.first}); });
  const int status = known != statuses.end() ? known->second : kind == complaint ? kByHook : kBeyondLimits;
  const std::string last_line = bare_messages(words.substr(words.rfind('\n') + 1), {"qsub:", "sbatch: error:"});
  return {kind, words, status == 170 ? "Unknown queue" : last_line, status};
}

bool was_cut_short(const Reply& reply) {
  const int signal = reply.status - 128;
  return reply.status == kTimedOut || signal == SIGHUP || signal == SIGKILL || signal == SIGSEGV || signal == SIGTERM;
}

}  // namespace

// From OpenPBS's pbs_messages.c and Torque's pbs_error_db.h.
SubmitResult::Kind pbs_complaint(std::string_view output) {
  const std::string text = bare_messages(output, {"qsub:", "submit error ("});
  if (has_line(text, {"cannot connect to server *", "End of File*", "Premature end of message*", "Protocol failure*",
                      "Communication failure*", "Bad DIS based Request Protocol*", "Batch protocol error*"})) {
    return unknown;
  }
  if (has_line(text, {"Maximum number of jobs *already in *", "would exceed *'s per-* limit*",
                      "would exceed *limit on resource * in *", "Queue is not enabled*"})) {
    return limit;
  }
  if (has_line(text, {"Pbs Server is currently too busy*", "PBS server internal error*", "System error:*",
                      "request rejected as filter hook * got an alarm call*", "Failed to save job/resv*",
                      "Request not allowed: Server shutting down*", "Queue is currently not available*"})) {
    return trouble;
  }
  if (has_line(
          text,
          {"Unknown queue", "Unknown queue MSG=*", "Unknown resource*", "Illegal attribute or resource value*",
           "illegal -? value*", "Job violates queue and/or server resource limits*",
           "Job exceeds queue resource limits*", "Job rejected by all possible destinations*", "Unauthorized Request*",
           "Access to queue is denied*", "No default queue specified*", "Bad GID for job execution*",
           "Resource invalid in \"select\" specification*", "\"-lresource=\" cannot be used with \"select\"*"})) {
    return mistake;
  }
  return complaint;
}

// From slurm_strerror(), and the names of the limits that sbatch prints before "Job violates accounting/QOS policy".
SubmitResult::Kind slurm_complaint(std::string_view output) {
  const std::string text = bare_messages(output, {"sbatch:", "error:", "Batch job submission failed:"});
  if (has_line(text, {"Unable to contact slurm controller*", "Socket timed out on send/recv operation",
                      "Zero Bytes were transmitted or received", "Communication * failure", "Message * failure",
                      "Unexpected message received", "Protocol authentication error", "Connection re[fs]*"})) {
    return unknown;
  }
  if (has_line(text, {"QOS*SubmitJob*Limit", "Assoc*SubmitJob*Limit", "MaxSubmitJobsPerAccount",
                      "Required partition not available (inactive or drain)", "System submissions disabled",
                      "Resource temporarily unavailable", "Unable to create job record, try again"})) {
    return limit;
  }
  if (has_line(text, {"I/O error writing script/environment to file", "Slurm backup controller in standby mode",
                      "Slurm internal error, contact system administrator", "Unable to connect to database"})) {
    return trouble;
  }
  if (has_line(text, {"Invalid partition name specified",
                      "No partition specified or system default partition",
                      "Invalid account or account/partition combination specified",
                      "Invalid qos specification",
                      "User's group not permitted to use this partition",
                      "Invalid feature specification",
                      "Invalid generic resource (gres) specification",
                      "Invalid license specification",
                      "Invalid node name specified",
                      "Requested node configuration is not available",
                      "Requested time limit is invalid (*)",
                      "More processors requested than permitted",
                      "Node count specification invalid",
                      "Memory specification can not be satisfied",
                      "Requested reservation is invalid",
                      "Access denied to requested reservation",
                      "QOSMax*PerJob*",
                      "AssocMax*PerJob*",
                      "QOSMin*",
                      "unrecognized option *"})) {
    return mistake;
  }
  return complaint;
}

// NQSV says "NQScall: [API or BSV, then a code] text". Sources show ESYSCAL, EACCTAUTH, EINVAL, EWRNGTYP and
// ENMAPDB, and no code for too many requests. The others are taken to mean what they do in errno.h.
SubmitResult::Kind nqs_complaint(std::string_view output) {
  for (const std::string& line : lines_of(output)) {
    if (fits(line, {"Invalid syntax following -* flag."})) return mistake;
    if (!fits(line, {R"(NQS*: \[??? E*]*)"})) continue;
    const std::string code = split_words(line.substr(0, line.find(']'))).back();
    if (fits(code, {"ESYSCAL", "ETIME*", "E*CONN*"})) return unknown;
    if (fits(code, {"EAGAIN", "EBUSY", "ENOMEM", "ENOSPC"})) return trouble;
    if (fits(code, {"EACCTAUTH", "EINVAL", "EWRNGTYP", "ENMAPDB", "EPERM", "EACCES*"})) return mistake;
  }
  return complaint;
}

SubmitResult judge_submission(const Reply& reply, const std::string& id, SubmitResult::Kind recognised) {
  if (reply.status == 0 && !id.empty()) return {accepted, id};

  Words lines = lines_of(reply.output);
  lines.erase(std::ranges::find_if(lines, [](const std::string& line) { return line.starts_with("usage:"); }),
              lines.end());
  std::string words = join(lines, "\n");
  words.erase(0, words.size() - std::min(words.size(), kLongestComplaint));  // banners come first
  if (words.empty()) words = fmt::format("no job id, and exit status {}", reply.status);

  if (!id.empty() || reply.status == 0 || trim(reply.output).empty() || was_cut_short(reply)) return {unknown, words};
  if (recognised == mistake) return as_refusal(mistake, words);
  if (recognised != complaint) return {recognised, words};
  if (contains(words, kTryLater) || has_line(words, {"*: No space left on device", "*: Disk quota exceeded",
                                                     "*: Input/output error", "*: Stale file handle"})) {
    return {trouble, words};
  }
  if (reply.status == kNotFound && mentions(words, {"not found"})) {
    words += " (the cluster's `path` says where its commands are)";
  }
  return as_refusal(complaint, words);
}

}  // namespace cjs::adapters
