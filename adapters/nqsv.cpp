// NEC's NQSV and NQSII. A request of several logical hosts starts its script on each, unless -T names an MPI.
#include <fmt/format.h>

#include <algorithm>

#include "adapters/kinds.hpp"
#include "adapters/nqs_family.hpp"
#include "adapters/nqsv_survey.hpp"
#include "adapters/pbs_blocks.hpp"
#include "base/text.hpp"
#include "job/submission.hpp"

namespace cjs::adapters {
namespace {

// Many sites charge for a whole node per logical host, so single CPUs that may go anywhere are put on one.
Chunk nqsv_chunk(const Resources& resources) {
  const auto chunk = uniform_chunk(resources);
  return chunk && (chunk->default_cpus || chunk->cpus > 1 || chunk->gpus > 0 || is_scattered(resources))
             ? *chunk
             : on_one_node(resources);
}

bool names_an_mpi(const Words& words) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (!words[at].starts_with("-T")) continue;
    if ((words[at] == "-T" && at + 1 < words.size() ? words[at + 1] : words[at].substr(2)) != "distrib") return true;
  }
  return false;
}

Words nqsv_options(const SiteRequest& request) {
  const Resources& resources = request.resources;
  const Chunk chunk = nqsv_chunk(resources);
  const Words native = request.dialect == Dialect::nqsv ? request.native_options : Words{};
  Words words;
  add_option(words, "-q", request.queue);
  add_option(words, "-A", request.account.empty() ? request.project : request.account);
  if (!request.group.empty()) words.push_back("--group=" + request.group);
  if (request.priority != 0) add_option(words, "-p", std::to_string(request.priority));
  if (chunk.count > 1) add_option(words, "-b", std::to_string(chunk.count));
  if (is_exclusive(resources)) words.emplace_back("--exclusive");

  StringMap limits = beyond_process_limits(resources);
  limits.insert(chunk.other.begin(), chunk.other.end());
  // A script for NQSV that names no CPUs means the queue's default, which is often the whole node.
  const bool is_unsaid = request.dialect == Dialect::nqsv && !resources.sized && chunk.cpus == 1;
  if (!chunk.default_cpus && !is_unsaid && !has_default_size(resources))
    limits["cpunum_job"] = std::to_string(chunk.cpus);
  if (chunk.gpus > 0) limits["gpunum_job"] = std::to_string(chunk.gpus);
  if (chunk.memory_bytes > 0) limits["memsz_job"] = fmt::format("{}mb", in_units(chunk.memory_bytes, kMebibyte));
  if (resources.walltime > 0) limits["elapstim_req"] = format_duration(resources.walltime);
  // A limit with a warning is among the script's own words.
  for (const std::string& word : native) limits.erase(word.substr(0, word.find('=')));
  for (const auto& [name, value] : limits) {
    add_option(words, "-l", fmt::format("{0}={2}{1}{2}", name, value, contains(value, ",") ? "\"" : ""));
  }
  return words + native;
}

// `state` is the listing's code, or the word of `qstat -f`.
ListedJob in_nqsv_state(ListedJob job, const std::string& state) {
  job.words = short_line(state);
  if (is_one_of(state, {"QUE", "Queued", "STG", "Staging", "WAT", "Waiting"})) job.state = SiteState::waiting;
  if (is_one_of(state, {"HLD", "Held"})) job.state = SiteState::held;
  if (is_one_of(state, {"SUS", "Suspended"})) job.state = SiteState::suspended;
  return job;
}

// From `qstat -f`.
Jobs read_nqsv_requests(std::string_view output) {
  Jobs jobs;
  for (PbsBlock& block : pbs_blocks(output)) {
    const Words words = split_words(block.heading);
    if (words.size() != 3 || !block.heading.starts_with("Request ID:") || !is_job_id(words[2])) continue;
    jobs.push_back(
        in_nqsv_state(job_named(words[2], block.attributes["Request Name"]), block.attributes["Current State"]));
  }
  return jobs;
}

class Nqsv final : public NqsFamily {
 public:
  using NqsFamily::NqsFamily;

  Objection cannot_express(const SiteRequest& request) const override {
    if (request.once_per_node && nqsv_chunk(request.resources).count > 1 && !starts_on_all_nodes(request)) {
      return "the script must start on every node, but the cluster's directives name an MPI with -T";
    }
    return first_of({objection_to_text(request, "'\"\\"), objection_to_mixed_chunks(request.resources),
                     objection_to_grouping(request.resources), objection_to_options(request, Dialect::nqsv)});
  }

  // Its own are named as elapstim_req, memsz_job and coresz_prc are, and releases add more.
  std::optional<std::string> unknown_resource(const SiteRequest& request) const override {
    StringMap others = beyond_process_limits(request.resources);
    others.merge(on_one_node(request.resources).other);
    std::erase_if(others, [](const auto& other) { return fits(other.first, {"*_req", "*_job", "*_prc", "*_venode"}); });
    return request.dialect == Dialect::nqsv ? std::nullopt : resource_outside(others);
  }

  std::string submit_command(const SiteRequest& request, const std::string& token,
                             const std::string& directory) const override {
    const Words always{"-N", token, "-r", request.rerunnable ? "y" : "n", "-m", "n"};
    return submit_with(always + nqsv_options(request) + variable_options(request), directory);
  }

  std::optional<Jobs> parse_list(const Reply& reply) const override {
    constexpr std::size_t kStateColumn = 5;
    constexpr std::size_t kNameWidth = 8;
    if (reply.status != 0 || has_line(reply.output, {R"(NQS*: \[*)", "qstat: invalid option*"})) return std::nullopt;
    Jobs jobs;
    bool in_table = false;
    for (const std::string& line : lines_of(reply.output)) {
      const Words words = split_words(line);
      in_table = in_table || words[0] == "RequestID";
      if (!in_table || !is_number(words[0].substr(0, words[0].find('.')))) continue;
      if (words.size() <= kStateColumn) {
        jobs.push_back({.id = words[0]});
      } else {
        jobs.push_back(in_nqsv_state(job_named(words[0], words[1], words[1].size() < kNameWidth), words[kStateColumn]));
      }
    }
    return jobs;
  }

  // NQSV keeps no history.
  std::string ask_command(const Words& ids) const override { return script("nqsv_ask " + sh_words(ids)); }

  std::optional<Jobs> parse_ask(const Reply& reply, const Words& ids) const override {
    if (reply.status != 0) return std::nullopt;
    Words unknown;
    for (const std::string& line : lines_of(reply.output)) {
      if (fits(line, {"Batch Request: * does not exist on *"})) unknown.push_back(split_words(line)[2]);
    }
    return answer_about(ids, read_nqsv_requests(reply.output), unknown);
  }

  EndCause cause_in(std::string_view site_output) const override {
    return has_line(site_output, {"%NQSV(INFO): *(Exceeded per-req elapse time limit)"}) ? EndCause::walltime
                                                                                         : EndCause::none;
  }

  std::string find_command(const std::string&) const override { return script("nqsv_describe_all"); }

  std::optional<Words> parse_find(const Reply& reply, const std::string& token) const override {
    if (reply.status != 0) return std::nullopt;
    Words ids;
    for (const ListedJob& job : read_nqsv_requests(reply.output)) {
      if (job.name == token) ids.push_back(job.id);
    }
    return ids;
  }

  std::string cancel_command(const Words& ids) const override { return cancel_with({}, ids); }

  std::string signal_command(const std::string& id, const std::string& signal) const override {
    return preamble() + call("qsig", {"-s", with_sig(signal), id});
  }

  std::string survey_command() const override {
    return fmt::format("{}{} && {{ echo cjs-section limits; {} 2>/dev/null || :; }}", preamble(), call("qstat", {"-Q"}),
                       call("qstat", {"-Qf"}));
  }

  std::optional<Survey> parse_survey(const Reply& reply) const override {
    return reply.status == 0 ? std::optional(read_nqsv_survey(reply.output)) : std::nullopt;
  }

  // PBS_JOBID is "NODE:ID".
  std::string job_prelude(const SiteRequest& request) const override {
    const std::int64_t lines = node_lines(nqsv_chunk(request.resources));
    return Prelude{
        .setup = process_limits(request.resources) +
                 fmt::format("cjs_nqsv_nodes=${{PBS_NODEFILE-}}\n{}", lines > 1 ? "unset PBS_NODEFILE\n" : "") +
                 with_functions("cjs_nqsv_node=$(nqsv_node_number)\n"),
        .remote_id = "${PBS_JOBID#*:}",
        .node = "$cjs_nqsv_node",
        .starts_all = starts_on_all_nodes(request),
        .nodefile = with_functions(fmt::format("nqsv_node_file {}", lines))}
        .text();
  }

  std::string interactive_command(const SiteRequest& request) const override {
    return preamble() + call("qlogin", nqsv_options(request));
  }

 private:
  Words not_passed_on(const SiteRequest& request) const override {
    return payers_but(request, {charged_to(request), request.group});
  }

  bool starts_on_all_nodes(const SiteRequest& request) const {
    return nqsv_chunk(request.resources).count > 1 && !names_an_mpi(request.native_options) &&
           !names_an_mpi(split_words(join(directives(), " ")));
  }
};

}  // namespace

std::unique_ptr<Adapter> make_nqsv(const ClusterConfig& cluster) { return std::make_unique<Nqsv>(cluster); }

}  // namespace cjs::adapters
