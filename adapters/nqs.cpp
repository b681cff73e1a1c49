// Classic NQS, with SUPER-UX's spelling where ports disagree. One node, no GPUs, and limits on CPU time only.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "adapters/kinds.hpp"
#include "adapters/nqs_family.hpp"
#include "base/text.hpp"
#include "job/submission.hpp"

namespace cjs::adapters {
namespace {

// qstat shows 15 characters of a name, too few for a token. This is its FNV-1a hash, which must never change.
std::string nqs_name(const std::string& token) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : token) hash = (hash ^ letter) * 0x100000001b3;
  return fmt::format("cjs{:011x}", (hash ^ hash >> 44) & 0xfffffffffff);
}

bool is_nqs_id(const std::string& word) {
  const auto dot = word.find('.');
  return is_job_id(word) && dot != word.npos && std::isalpha(static_cast<unsigned char>(word[dot + 1]));
}

// The name comes before the id, and the state after it.
ListedJob nqs_job(const Words& before, const std::string& id, const Words& after) {
  ListedJob job{.id = id, .may_be_ours = contains(join(before, " "), "cjs")};
  for (const std::string& word : after) {
    if (fits(word, {"queued"})) job.state = SiteState::waiting;
    if (fits(word, {"holding"})) job.state = SiteState::held;
    if (fits(word, {"queued", "holding", "running", "exiting"})) job.words = word;
  }
  return job;
}

// Its scale is not PBS's.
bool passes_priority(const SiteRequest& request) { return request.dialect == Dialect::nqs && request.priority != 0; }

class Nqs final : public NqsFamily {
 public:
  using NqsFamily::NqsFamily;

  Objection cannot_express(const SiteRequest& request) const override {
    const Resources& resources = request.resources;
    if (is_scattered(resources) && request.dialect != Dialect::nqs) return "classic NQS runs a request on one node";
    if (resources.total(&Chunk::gpus) > 0) return "classic NQS has no GPUs";
    if (is_exclusive(resources)) return "classic NQS cannot reserve a whole node";
    return first_of({objection_to_text(request, ""), objection_to_options(request, Dialect::nqs)});
  }

  std::optional<std::string> unknown_resource(const SiteRequest& request) const override {
    return first_of({resource_outside(beyond_process_limits(request.resources)),
                     resource_outside(on_one_node(request.resources).other)});
  }

  std::string submit_command(const SiteRequest& request, const std::string& token,
                             const std::string& directory) const override {
    // Only a script that is written for a port with several nodes shows that this may be one.
    const Chunk chunk = is_scattered(request.resources) ? request.resources.chunks[0] : on_one_node(request.resources);
    Words words{"-r", nqs_name(token)};
    if (chunk.count > 1) add_option(words, "-lP", std::to_string(chunk.count));
    if (passes_priority(request)) add_option(words, "-p", std::to_string(request.priority));
    add_option(words, "-q", request.queue);
    add_option(words, "-A", charged_to(request));
    if (!request.rerunnable) words.emplace_back("-nr");
    if (chunk.cpus > 1 && !chunk.default_cpus) add_option(words, "-c", std::to_string(chunk.cpus));
    if (chunk.memory_bytes > 0) add_option(words, "-lM", fmt::format("{}mb", in_units(chunk.memory_bytes, kMebibyte)));
    if (const Seconds time = request.resources.walltime; time > 0) {
      add_option(words, "-lT", format_duration(request.dialect == Dialect::nqs ? time : time * chunk.cpus));
    }
    return submit_with(request.dialect == Dialect::nqs ? words + request.native_options : words, directory);
  }

  // Ports differ in their columns. In a line with no full id any number may be one, which errs towards "still there".
  std::optional<Jobs> parse_list(const Reply& reply) const override {
    if (reply.status != 0) return std::nullopt;
    Jobs jobs;
    for (const std::string& line : lines_of(reply.output)) {
      const Words words = split_words(line);
      if (const auto id = std::ranges::find_if(words, is_nqs_id); id != words.end()) {
        jobs.push_back(nqs_job(Words(words.begin(), id), *id, Words(id + 1, words.end())));
        continue;
      }
      for (const std::string& word : words) {
        if (is_number(word)) jobs.push_back({word});
      }
    }
    return jobs;
  }

  std::optional<Words> parse_find(const Reply& reply, const std::string& token) const override {
    if (reply.status != 0) return std::nullopt;
    const std::string name = nqs_name(token);
    Words ids;
    for (const std::string& line : lines_of(reply.output)) {
      const Words words = split_words(line);
      const auto id = std::ranges::find_if(words, is_nqs_id);
      if (id != words.end() && contains(line, name)) ids.push_back(*id);
    }
    return ids;
  }

  // Without -k, qdel leaves a running request alone.
  std::string cancel_command(const Words& ids) const override { return cancel_with({"-k"}, ids); }

  std::string signal_command(const std::string& id, const std::string& signal) const override {
    return script("nqs_signal " + sh_words({signal, id}));
  }

  // No source shows how queues are listed, so a survey only tells whether the scheduler answers.

  std::string survey_command() const override { return list_command(); }
  std::optional<Survey> parse_survey(const Reply& reply) const override {
    return reply.status == 0 ? std::optional(Survey{}) : std::nullopt;
  }

  std::string job_prelude(const SiteRequest& request) const override {
    return Prelude{.setup = process_limits(request.resources),
                   .remote_id = "$QSUB_REQID",
                   .nodefile = with_functions(fmt::format("one_node_file {}", on_one_node(request.resources).ranks))}
        .text();
  }

  std::string interactive_command(const SiteRequest&) const override {
    return "echo 'classic NQS has no interactive jobs' >&2; exit 1";
  }

 private:
  Words not_passed_on(const SiteRequest& request) const override {
    Words names = payers_but(request, {charged_to(request)});
    if (request.priority != 0 && !passes_priority(request))
      names.push_back(fmt::format("priority {}", request.priority));
    return names;
  }
};

}  // namespace

std::unique_ptr<Adapter> make_nqs(const ClusterConfig& cluster) { return std::make_unique<Nqs>(cluster); }

}  // namespace cjs::adapters
