// A machine with no scheduler. The core counts its slots, and the wrapper keeps time.
#include <fmt/format.h>

#include <algorithm>

#include "adapters/kinds.hpp"
#include "adapters/scheduler.hpp"
#include "base/text.hpp"
#include "config/config.hpp"

namespace cjs::adapters {
namespace {

class Host final : public Scheduler {
 public:
  explicit Host(const ClusterConfig& cluster) : Scheduler(cluster), slots_(cluster.slots) {}

  Objection cannot_express(const SiteRequest& request) const override {
    const Resources& resources = request.resources;
    if (is_scattered(resources)) return fmt::format("it is one machine, not {} nodes", resources.chunk_count());
    return objection_to_options(request, std::nullopt);
  }

  std::optional<std::string> unknown_resource(const SiteRequest& request) const override {
    return first_of({resource_outside(beyond_process_limits(request.resources), {"pmem"}),
                     resource_outside(on_one_node(request.resources).other)});
  }

  std::string submit_command(const SiteRequest&, const std::string& token,
                             const std::string& directory) const override {
    return setsid_function() + submit_script(directory, "host_submit " + sh_words({directory + "/batch", token}));
  }

  SubmitResult parse_submit(const Reply& reply) const override {
    const Words lines = lines_of(reply.output);
    return judge_submission(reply, !lines.empty() && is_job_id(lines.back()) ? lines.back() : "");
  }

  std::string list_command() const override { return script("host_jobs"); }

  std::optional<Jobs> parse_list(const Reply& reply) const override {
    const Words lines = lines_of(reply.output);
    if (reply.status != 0 || std::ranges::count(lines, "end") == 0) return std::nullopt;
    Jobs jobs;
    for (const std::string& line : lines) {
      const Words words = split_words(line);
      if (words.size() != 2 || !is_job_id(words[0])) continue;
      ListedJob& job = jobs.emplace_back(job_named(words[0], words[0].substr(words[0].find('.') + 1)));
      job.words = short_line(words[1]);
      if (words[1] == "stopped") job.state = SiteState::suspended;
    }
    return jobs;
  }

  std::string cancel_command(const Words& ids) const override {
    const std::string finish = with_functions("host_finish \"$1\"");
    return setsid_function() + script("host_cancel " + sh_words(Words{finish} + ids));
  }

  bool parse_cancel(const Reply& reply) const override { return reply.status == 0; }

  std::string signal_command(const std::string& id, const std::string& signal) const override {
    return script("host_signal " + sh_words({for_kill(signal), id}));
  }

  std::string survey_command() const override { return script("host_survey"); }

  std::optional<Survey> parse_survey(const Reply& reply) const override {
    for (const std::string& line : lines_of(reply.output)) {
      const Words words = split_words(line);
      if (reply.status != 0 || words.size() < 4 || words[0] != "host" || !is_number(words[2])) continue;
      return Survey{.nodes = {{.name = words[1],
                               .state = "free",
                               .cpus = slots_ > 0 ? slots_ : count_in(words[2]),
                               .gpus = count_in(words[3]),
                               .memory_bytes = words.size() > 4 ? bytes_in(words[4]) : 0}}};
    }
    return std::nullopt;
  }

  std::string job_prelude(const SiteRequest& request) const override {
    return Prelude{.setup = process_limits(request.resources),
                   .remote_id = "$$.${1-}",
                   .nodefile = with_functions(fmt::format("one_node_file {}", on_one_node(request.resources).ranks))}
        .text();
  }

  std::string interactive_command(const SiteRequest&) const override { return "exec \"${SHELL:-/bin/sh}\" -l"; }

 private:
  std::string setsid_function() const {
    return fmt::format("exec_setsid() {{ exec env {} \"$@\"; }}\n", call("setsid"));
  }

  std::int64_t slots_;
};

}  // namespace

std::unique_ptr<Adapter> make_host(const ClusterConfig& cluster) { return std::make_unique<Host>(cluster); }

}  // namespace cjs::adapters
