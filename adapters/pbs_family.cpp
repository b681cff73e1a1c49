#include "adapters/pbs_family.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/pbs_survey.hpp"
#include "base/text.hpp"
#include "job/submission.hpp"

namespace cjs::adapters {
namespace {

// Both exit 0 after some errors.
bool has_failed(const Reply& reply) {
  return reply.status != 0 || std::ranges::any_of(lines_of(reply.output), [](const std::string& line) {
           return line.starts_with("qstat:") || line.starts_with("qselect:");
         });
}

}  // namespace

Words PbsFamily::request_options(const SiteRequest& request) const {
  Words words = own_options(request);
  add_option(words, "-q", request.queue);
  if (!request.group.empty()) add_option(words, "-W", "group_list=" + request.group);
  if (request.priority != 0) add_option(words, "-p", std::to_string(request.priority));
  if (request.resources.walltime > 0)
    add_option(words, "-l", "walltime=" + format_duration(request.resources.walltime));
  for (const auto& [name, value] : request.resources.other) {
    add_option(words, "-l",
               value.empty() ? name : fmt::format("{0}={2}{1}{2}", name, value, contains(value, ",") ? "\"" : ""));
  }
  return words;
}

std::string PbsFamily::submit_with(const Words& quiet, const Words& older, const SiteRequest& request,
                                   const std::string& token, const std::string& directory) const {
  const Words rest = Words{"-N", token, "-r", request.rerunnable ? "y" : "n", "-j", "oe"} + request_options(request) +
                     Words{directory + "/batch"};
  return submit_preamble(directory) +
         fmt::format("submit() {{ reply=$({} \"$@\" {} 2>&1); }}\n", call("qsub"), sh_words(rest)) +
         fmt::format("submit {}\ncode=$?\ncase $code:$reply in\n", sh_words(quiet)) +
         fmt::format("([1-9]*'illegal -'[km]' value'* | [1-9]*'invalid option'*) submit {}; code=$? ;;\n",
                     sh_words(older)) +
         "esac\nprintf '%s\\n' \"$reply\"\nexit $code";
}

SubmitResult PbsFamily::parse_submit(const Reply& reply) const {
  std::string id;
  for (const std::string& line : lines_of(reply.output)) {
    if (is_job_id(line) && (contains(line, ".") || !contains(id, "."))) id = line;
  }
  return judge_submission(reply, id);
}

std::string PbsFamily::list_command() const { return fmt::format("{}{} -u {}", preamble(), call("qstat"), kThisUser); }

std::optional<std::vector<ListedJob>> PbsFamily::parse_list(const Reply& reply) const {
  if (has_failed(reply)) return std::nullopt;
  constexpr std::size_t kColumns = 11;
  std::vector<ListedJob> jobs;
  const Words lines = lines_of(reply.output);
  bool in_table = false;
  for (const std::string& line : lines) {
    const Words words = split_words(line);
    in_table = in_table || line.starts_with("Job ID");
    if (!in_table || !is_number(words[0].substr(0, words[0].find_first_of(".[*"))) || line.ends_with(':')) continue;
    // A row that we cannot read is still a job.
    const std::string state = words.size() >= kColumns ? words[words.size() - 2] : "";
    if (!is_one_of(state, {"C", "F", "X"})) jobs.push_back({words[0], "", is_one_of(state, {"Q", "H", "W", "T"})});
  }
  return in_table || lines.empty() ? std::optional(jobs) : std::nullopt;
}

std::string PbsFamily::find_command(const std::string& token) const {
  return fmt::format("{}{} -u {}", preamble(), call("qselect", {"-N", token, "-s", "EHQRTW"}), kThisUser);
}

std::optional<Words> PbsFamily::parse_find(const Reply& reply, const std::string&) const {
  if (has_failed(reply)) return std::nullopt;
  Words ids = lines_of(reply.output);
  std::erase_if(ids, [](const std::string& line) { return !is_job_id(line); });
  return ids;
}

std::string PbsFamily::cancel_command(const Words& ids) const { return preamble() + call("qdel", ids); }

bool PbsFamily::parse_cancel(const Reply& reply) const {
  return succeeded_or_gone(reply, {"unknown job id", "job has finished", "nonexistent job id",
                                   "invalid state for job - complete", "invalid state for job - exiting"});
}

std::string PbsFamily::signal_command(const std::string& id, const std::string& signal) const {
  return preamble() + call("qsig", {"-s", with_sig(signal), id});
}

// Some sites deny pbsnodes, and on large ones most of what it prints is of no use to us.
std::string PbsFamily::survey_command() const {
  return preamble() + "echo cjs-section queues\n" + call("qstat", {"-Qf"}) + " || exit\necho cjs-section server\n" +
         call("qstat", {"-Bf"}) + "\necho cjs-section nodes\n" + call("pbsnodes", {"-a"}) +
         R"( 2>/dev/null | grep -E '^[^ ]|^ +(state|np|gpus|jobs|status|resources_[a-z]*[.](ncpus|ngpus|mem)) =')" +
         "\nexit 0";
}

std::optional<Survey> PbsFamily::parse_survey(const Reply& reply) const {
  if (reply.status != 0 || !contains(reply.output, "cjs-section nodes")) return std::nullopt;
  return read_pbs_survey(reply.output);
}

std::string PbsFamily::interactive_command(const SiteRequest& request) const {
  return preamble() + call("qsub", Words{"-I"} + request_options(request));
}

}  // namespace cjs::adapters
