#include "adapters/pbs_family.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/pbs_jobs.hpp"
#include "adapters/pbs_survey.hpp"
#include "base/text.hpp"
#include "job/submission.hpp"
#include "job/values.hpp"

namespace cjs::adapters {
namespace {

// A site's wrapper may exit 0 whatever happened. Its banners and warnings are no failure.
bool has_failed(const Reply& reply) {
  return reply.status != 0 || has_line(reply.output, {"q*: cannot connect to server*", "Couldn't connect to cluster*"});
}

std::string joined_without_repeats(const std::string& first, const std::string& second, char separator) {
  Words items = split(first, separator);
  for (const std::string& item : split(second, separator)) {
    if (std::ranges::count(items, item) == 0) items.push_back(item);
  }
  return join(items, {&separator, 1});
}

// A job's -l replaces the entry's of the same name, so it takes over what that one adds: file systems, a kind of node,
// or nodes of its own.
void keep_from_entry(const std::string& item, Resources& resources) {
  if (!contains(item, "=")) return;
  const std::string name = item.substr(0, item.find('='));
  const std::string value = item.substr(name.size() + 1);
  if (is_one_of(name, {"storage", "filesystems", "feature"}) && resources.other.contains(name)) {
    resources.other[name] = joined_without_repeats(resources.other[name], value, name == "storage" ? '+' : ':');
  }
  for (const std::string& part : split(value.substr(0, value.find('+')), ':')) {
    const std::string key = part.substr(0, part.find('='));
    if (name == "place" && !resources.place.empty() && part.starts_with("excl") && !is_exclusive(resources) &&
        !has_place(resources, "shared")) {
      resources.place += ":" + part;
    }
    const bool is_amount =
        is_number(key) || is_one_of(key, {"ncpus", "ppn", "mem", "mpiprocs", "ompthreads", "ngpus", "gpus"});
    if (!is_one_of(name, {"select", "nodes"}) || is_amount || has_default_size(resources)) continue;
    for (Chunk& chunk : resources.chunks) chunk.other.emplace(key, part.substr(std::min(key.size() + 1, part.size())));
  }
}

}  // namespace

Words PbsFamily::request_options(SiteRequest request) const {
  for (const std::string& list : entry_values("-l")) {
    for (const std::string& item : split_list(list)) keep_from_entry(item, request.resources);
  }
  Words words = own_options(request) + variable_options(request);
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

// The spool is on the compute node too, so nothing need be copied to the login node, which may refuse that.
// Where the spool's path is one that qsub cannot take, the job runs all the same, without the site's output.
Words PbsFamily::site_output_options(const std::string& directory) const {
  const auto target = [&](bool error) {
    return "localhost:" + (takes_path(directory) ? site_output_path(directory, error) : "/dev/null");
  };
  return {"-j", "n", "-o", target(false), "-e", target(true)};
}

std::string PbsFamily::qsub_function(const std::string& name, const SiteRequest& request, const std::string& token,
                                     const std::string& directory) const {
  const Words options = Words{"-N", token, "-r", request.rerunnable ? "y" : "n"} + site_output_options(directory) +
                        request_options(request) + Words{directory + "/batch"};
  return fmt::format("{}() {{ {} \"$@\" {}; }}\n", name, call("qsub"), sh_words(options));
}

SubmitResult PbsFamily::parse_submit(const Reply& reply) const {
  std::string id;
  for (const std::string& line : lines_of(reply.output)) {
    if (is_job_id(line) && (contains(line, ".") || !contains(id, "."))) id = line;
  }
  return judge_submission(reply, id, pbs_complaint(reply.output));
}

std::string PbsFamily::list_command() const { return script("pbs_list " + sh_words(comment_options())); }

std::optional<Jobs> PbsFamily::parse_list(const Reply& reply) const {
  return has_failed(reply) ? std::nullopt : std::optional(read_pbs_table(reply.output));
}

std::string PbsFamily::ask_command(const Words& ids) const { return script("pbs_ask " + sh_words(ids)); }

std::optional<Jobs> PbsFamily::parse_ask(const Reply& reply, const Words& ids) const {
  return reply.status == 0 ? read_pbs_answer(reply.output, ids) : std::nullopt;
}

EndCause PbsFamily::cause_in(std::string_view site_output) const { return pbs_cause_in(site_output); }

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
  bool some_gone = false;
  for (const std::string& line : lines_of(reply.output)) {
    if (mentions(line, {"unknown job id", "job has finished", "nonexistent job id", "invalid state for job - complete",
                        "invalid state for job - exiting"})) {
      some_gone = true;
    } else if (has_failed({0, line}) || fits(line, {"qdel: Unauthorized Request*"}) ||
               (reply.status != 0 && line.starts_with("qdel:") && !mentions(line, {"warning"}))) {
      return false;
    }
  }
  return reply.status == 0 || some_gone;
}

std::string PbsFamily::signal_command(const std::string& id, const std::string& signal) const {
  return preamble() + call("qsig", {"-s", with_sig(signal), id});
}

std::string PbsFamily::survey_command() const { return script("pbs_survey"); }

std::optional<Survey> PbsFamily::parse_survey(const Reply& reply) const {
  if (reply.status != 0 || !contains(reply.output, "cjs-section nodes")) return std::nullopt;
  return read_pbs_survey(reply.output);
}

std::string PbsFamily::interactive_command(const SiteRequest& request) const {
  return preamble() + call("qsub", Words{"-I"} + request_options(request));
}

}  // namespace cjs::adapters
