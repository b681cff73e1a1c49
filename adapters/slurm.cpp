// Slurm has no chunks. Where each chunk gets a node and its ranks share its CPUs evenly, a task is a rank.
// Otherwise a task stands for a whole chunk, and the prelude tells srun and mpirun about the ranks.
#include <fmt/core.h>

#include <algorithm>

#include "adapters/kinds.hpp"
#include "adapters/scheduler.hpp"
#include "adapters/slurm_survey.hpp"
#include "base/text.hpp"

namespace cjs::adapters {
namespace {

// A user's profile may set these, and they would narrow or change what we ask.
constexpr std::string_view kForgetSlurmDefaults =
    "unset SQUEUE_ACCOUNT SQUEUE_FORMAT2 SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_STATES"
    " SQUEUE_USERS SCANCEL_ACCOUNT SCANCEL_BATCH SCANCEL_INTERACTIVE SCANCEL_NAME SCANCEL_PARTITION SCANCEL_QOS"
    " SCANCEL_STATE SINFO_PARTITION SINFO_FORMAT\n";

// Turns "2(x3),1" into a line per node, each count times `factor`.
constexpr std::string_view kTasksPerNode =
    R"(printf '%s\n' "$SLURM_TASKS_PER_NODE" | tr , '\n' | awk -F '[(x)]' -v factor={} )"
    R"('{{ for (i = 0; i < ($3 == "" ? 1 : $3); i++) print $1 * factor }}')";

struct TaskLayout {
  explicit TaskLayout(const Resources& resources)
      : chunk(uniform_chunk(resources).value_or(on_one_node(resources))),
        node_each(chunk.count == 1 || is_scattered(resources) || chunk.gpus > 0),
        tasks_per_chunk(node_each && chunk.cpus % node_lines(chunk) == 0 ? node_lines(chunk) : 1) {}

  Chunk chunk;
  bool node_each;
  std::int64_t tasks_per_chunk;
};

Words slurm_size(const TaskLayout& layout) {
  const Chunk& chunk = layout.chunk;
  Words words{fmt::format("--ntasks={}", chunk.count * layout.tasks_per_chunk),
              fmt::format("--cpus-per-task={}", chunk.cpus / layout.tasks_per_chunk)};
  if (layout.node_each) {
    words.push_back(fmt::format("--nodes={}", chunk.count));
    words.push_back(fmt::format("--ntasks-per-node={}", layout.tasks_per_chunk));
  }
  if (chunk.memory_bytes > 0) {
    words.push_back(layout.node_each
                        ? fmt::format("--mem={}M", in_units(chunk.memory_bytes, kMebibyte))
                        : fmt::format("--mem-per-cpu={}M", in_units(chunk.memory_bytes, kMebibyte * chunk.cpus)));
  }
  return words;
}

// The site's own resources, by the sbatch option that takes them.
std::map<std::string, Words> slurm_extras(const SiteRequest& request, const Chunk& chunk) {
  std::map<std::string, Words> options;
  if (chunk.gpus > 0) options["gres"].push_back(fmt::format("gpu:{}", chunk.gpus));
  for (const auto& [name, value] : chunk.other) {
    options[is_property(value) ? "constraint"
            : name == "host"   ? "nodelist"
                               : name]
        .push_back(is_property(value) ? name : value);
  }
  for (const auto& [name, value] : beyond_process_limits(request.resources)) {
    if (name != "pmem") {
      options[name].push_back(value);
    } else if (chunk.memory_bytes == 0) {
      const std::int64_t bytes = bytes_in(value);
      options["mem-per-cpu"].push_back(bytes > 0 ? fmt::format("{}M", in_units(bytes, kMebibyte)) : value);
    }
  }
  return options;
}

Words slurm_options(const SiteRequest& request) {
  const TaskLayout layout(request.resources);
  Words words = has_default_size(request.resources) ? Words{} : slurm_size(layout);
  if (!request.queue.empty()) words.push_back("--partition=" + request.queue);
  if (!charged_to(request).empty()) words.push_back("--account=" + charged_to(request));
  if (request.resources.walltime > 0) words.push_back(fmt::format("--time={}", (request.resources.walltime + 59) / 60));
  if (is_exclusive(request.resources)) words.emplace_back("--exclusive");
  if (request.priority < 0) words.push_back(fmt::format("--nice={}", -request.priority));
  for (const auto& [name, values] : slurm_extras(request, layout.chunk)) {
    words.push_back(fmt::format("--{}={}", name, join(values, name == "constraint" ? "&" : ",")));
  }
  return words;
}

class Slurm final : public Scheduler {
 public:
  using Scheduler::Scheduler;

  Objection cannot_express(const SiteRequest& request) const override {
    StringMap valued = on_one_node(request.resources).other;
    std::erase_if(valued, [](const auto& resource) { return is_property(resource.second); });
    return first_of({objection_to_text(request, ""), objection_to_mixed_chunks(request.resources),
                     objection_to_grouping(request.resources), objection_to_options(request, std::nullopt),
                     objection_to_resources(valued, {"host", "constraint", "gres", "tmp"}),
                     objection_to_resources(beyond_process_limits(request.resources),
                                            {"constraint", "gres", "licenses", "pmem", "qos", "reservation", "tmp"})});
  }

  // --export=NONE would also keep the job's variables from srun and mpirun. A file gives the job only these few.
  std::string submit_command(const SiteRequest& request, const std::string& token,
                             const std::string& directory) const override {
    const Words always{"--parsable",        "--job-name=" + token,
                       "--mail-type=NONE",  "--output=/dev/null",
                       "--error=/dev/null", "--export-file=/dev/stdin",
                       "--export=ALL",      request.rerunnable ? "--requeue" : "--no-requeue"};
    return submit_preamble(directory) + fmt::format(R"(printf '%s\000' {} | )", kJobVariables) +
           call("sbatch", always + slurm_options(request) + Words{directory + "/batch"});
  }

  SubmitResult parse_submit(const Reply& reply) const override {
    std::string id;
    for (const std::string& line : lines_of(reply.output)) {
      const Words words = split_words(line);
      const std::string number = line.starts_with("Submitted batch job ") ? words[3] : line.substr(0, line.find(';'));
      if (is_number(number)) id = number;
    }
    return judge_submission(reply, id);
  }

  std::string list_command() const override {
    return fmt::format("{}{} --user={}", asking(), call("squeue", {"--noheader", "--all", "--format=job %i %t %j"}),
                       kThisUser);
  }

  std::optional<std::vector<ListedJob>> parse_list(const Reply& reply) const override {
    if (reply.status != 0) return std::nullopt;
    std::vector<ListedJob> jobs;
    for (const std::string& line : lines_of(reply.output)) {
      const Words words = split_words(line);
      if (words.size() >= 3 && words[0] == "job") {
        jobs.push_back({words[1], words.size() == 4 ? words[3] : "", is_one_of(words[2], {"PD", "RD", "RH", "SE"})});
      } else if (mentions(line, {"error"})) {
        return std::nullopt;
      }
    }
    return jobs;
  }

  std::string cancel_command(const Words& ids) const override { return asking() + call("scancel", ids); }

  bool parse_cancel(const Reply& reply) const override {
    // scancel can exit 0 after an error.
    return succeeded_or_gone({reply.status != 0 || mentions(reply.output, {"error"}), reply.output},
                             {"invalid job id", "already completing or completed"});
  }

  std::string signal_command(const std::string& id, const std::string& signal) const override {
    return asking() + call("scancel", {"--full", "--signal=" + for_kill(signal), id});
  }

  std::string survey_command() const override {
    return asking() + "echo cjs-section queues\n" + call("scontrol", {"--all", "--oneliner", "show", "partition"}) +
           " || exit\necho cjs-section jobs\n" + call("squeue", {"--noheader", "--all", "--format=%P %t"}) +
           " | sort | uniq -c\necho cjs-section nodes\n" +
           call("sinfo", {"--noheader", "--all", "--Node", fmt::format("--Format={}", kSinfoFields)}) + " | tr -s ' '";
  }

  std::optional<Survey> parse_survey(const Reply& reply) const override {
    if (reply.status != 0 || !contains(reply.output, "cjs-section nodes")) return std::nullopt;
    return read_slurm_survey(reply.output);
  }

  std::string job_prelude(const SiteRequest& request) const override {
    const std::string pair_up =
        R"(awk -v counts="$counts" 'BEGIN { split(counts, count, " ") } { for (i = 0; i < count[NR]; i++) print }')";
    return Prelude{
        .setup = "export SLURM_EXPORT_ENV=ALL\n" + process_limits(request.resources) +
                 tasks_as_ranks(TaskLayout(request.resources)),
        .remote_id = "$SLURM_JOB_ID",
        .nodefile = fmt::format("{}counts=$({} | tr '\\n' ' ')\n{} \"$SLURM_JOB_NODELIST\" | {}", preamble(),
                                fmt::format(kTasksPerNode, 1), call("scontrol", {"show", "hostnames"}), pair_up),
        .each_node = fmt::format(R"({}{} --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" "$@")",
                                 preamble(), call("srun", {"--ntasks-per-node=1", "--wait=0"}))}
        .text();
  }

  std::string interactive_command(const SiteRequest& request) const override {
    return fmt::format("{}{} \"${{SHELL:-/bin/sh}}\" -l", preamble(),
                       call("srun", slurm_options(request) + Words{"--pty"}));
  }

 private:
  std::string asking() const { return fmt::format("{}{}", preamble(), kForgetSlurmDefaults); }

  static std::string tasks_as_ranks(const TaskLayout& layout) {
    const std::int64_t ranks = node_lines(layout.chunk);
    if (ranks == layout.tasks_per_chunk) return "";
    return fmt::format("SLURM_TASKS_PER_NODE=$({} | paste -s -d , -)\n", fmt::format(kTasksPerNode, ranks)) +
           fmt::format("export SLURM_NTASKS={0} SLURM_NPROCS={0} SLURM_CPUS_PER_TASK={1}\n", layout.chunk.count * ranks,
                       std::max<std::int64_t>(layout.chunk.cpus / ranks, 1)) +
           "unset SLURM_NTASKS_PER_NODE SLURM_TRES_PER_TASK\n";
  }
};

}  // namespace

std::unique_ptr<Adapter> make_slurm(const ClusterConfig& cluster) { return std::make_unique<Slurm>(cluster); }

}  // namespace cjs::adapters
