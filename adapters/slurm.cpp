// A job that was written for Slurm is asked for in its own words. For the others:
// Slurm has no chunks. Where each chunk gets a node and its ranks share its CPUs evenly, a task is a rank.
// Otherwise a task stands for a whole chunk, and the prelude tells srun and mpirun about the ranks.
#include <fmt/format.h>

#include <algorithm>

#include "adapters/kinds.hpp"
#include "adapters/scheduler.hpp"
#include "adapters/slurm_jobs.hpp"
#include "adapters/slurm_survey.hpp"
#include "base/text.hpp"
#include "config/config.hpp"
#include "job/sbatch_options.hpp"
#include "job/sbatch_size.hpp"

namespace cjs::adapters {
namespace {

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

bool is_for_size(const std::string& option) { return role_of_sbatch_option(option) == SbatchRole::size; }

// Whether the job's own options still say what it is to get there.
bool has_own_size(const SiteRequest& request) {
  const auto names_size = [](const auto& option) { return is_for_size(option.first); };
  const bool is_filled_in = request.resources.whole_nodes && !request.resources.chunks.at(0).default_cpus &&
                            sbatch_size(request.sbatch_options).chunks.at(0).default_cpus;
  return std::ranges::any_of(request.sbatch_options, names_size) && !is_filled_in;
}

std::string gpu_type_of(const Chunk& chunk) {
  return chunk.other.contains("gpu_type") ? chunk.other.at("gpu_type") : "";
}

// With the type of GPU as the cluster's `resources` have left it.
std::string with_gpu_type(const std::string& name, const std::string& value, const Chunk& chunk) {
  const GpuRequest asked = name == "gres" ? parse_gres(value) : parse_gpu_list(value);
  const std::string type = gpu_type_of(chunk);
  if (asked.type.empty() || asked.type == type) return value;
  return fmt::format("{}{}{}{}", name == "gres" ? "gpu:" : "", type, type.empty() ? "" : ":", asked.count);
}

// The job's own options, less the amounts that the cluster's `resources` have dropped or renamed.
std::map<std::string, Words> own_options(const SiteRequest& request, const Chunk& chunk) {
  std::map<std::string, Words> options;
  const bool has_size = has_own_size(request);
  for (const auto& [name, value] : request.sbatch_options) {
    const bool names_gpus = is_one_of(name, {"gres", "gpus", "gpus-per-node", "gpus-per-task"});
    const bool is_dropped = name.starts_with("mem") ? chunk.memory_bytes == 0 && value != "0M" && name != "mem-per-gpu"
                                                    : names_gpus && chunk.gpus == 0;
    if (name == "constraint" || is_dropped || (is_for_size(name) && !has_size)) continue;
    options[name] = {names_gpus ? with_gpu_type(name, value, chunk) : value};
  }
  return options;
}

// In the order in which the script named them.
void order_features(const StringMap& given, Words& features) {
  const auto constraint = given.find("constraint");
  if (constraint == given.end()) return;
  const Words order = split(constraint->second, '&');
  std::ranges::stable_sort(features, {}, [&](const std::string& name) { return std::ranges::find(order, name); });
}

// The site's own resources, by the sbatch option that takes them.
std::map<std::string, Words> slurm_extras(const SiteRequest& request, const Chunk& chunk) {
  std::map<std::string, Words> options = own_options(request, chunk);
  const std::string type = gpu_type_of(chunk);
  if (chunk.gpus > 0 && !has_own_size(request))
    options["gres"].push_back(fmt::format("gpu:{}{}{}", type, type.empty() ? "" : ":", chunk.gpus));
  for (const auto& [name, value] : chunk.other) {
    if (name == "gpu_type") continue;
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
  if (options.contains("constraint")) order_features(request.sbatch_options, options["constraint"]);
  return options;
}

// Of two options with one name, sbatch takes the later.
Words slurm_options(const SiteRequest& request) {
  const TaskLayout layout(request.resources);
  Words words = has_default_size(request.resources) || has_own_size(request) ? Words{} : slurm_size(layout);
  if (!request.queue.empty() && !request.sbatch_options.contains("partition"))
    words.push_back("--partition=" + request.queue);
  if (!charged_to(request).empty()) words.push_back("--account=" + charged_to(request));
  if (request.resources.walltime > 0) words.push_back(fmt::format("--time={}", (request.resources.walltime + 59) / 60));
  if (is_exclusive(request.resources) && !has_own_size(request)) words.emplace_back("--exclusive");
  if (request.priority < 0 && !request.sbatch_options.contains("nice"))
    words.push_back(fmt::format("--nice={}", -request.priority));
  for (const auto& [name, values] : slurm_extras(request, layout.chunk)) {
    words.push_back(sbatch_word(name, join(values, name == "constraint" ? "&" : ",")));
  }
  return request.dialect == Dialect::slurm ? words + request.native_options : words;
}

Words sbatch_words(Words directives) {
  std::erase_if(directives, [](const std::string& line) { return !line.starts_with("#SBATCH"); });
  return split_words(join(directives, " "));
}

// What -M or --clusters names among sbatch's options.
std::string clusters_among(const Words& words) {
  std::string clusters;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (is_one_of(word, {"-M", "--cluster", "--clusters"})) {
      if (at + 1 < words.size()) clusters = words[at + 1];
    } else if (word.starts_with("-M")) {
      clusters = word.substr(2);
    } else if (word.starts_with("--cluster=") || word.starts_with("--clusters=")) {
      clusters = word.substr(word.find('=') + 1);
    }
  }
  std::erase_if(clusters, [](char letter) { return letter == '"' || letter == '\''; });
  return clusters;
}

// The jobs' numbers by their cluster, which is empty for the login node's own.
std::map<std::string, Words> by_cluster(const Words& ids) {
  std::map<std::string, Words> numbers;
  for (const std::string& id : ids) {
    const auto end = id.find(';');
    numbers[end == id.npos ? "" : id.substr(end + 1)].push_back(id.substr(0, end));
  }
  return numbers;
}

Words on_cluster(const std::string& cluster) { return cluster.empty() ? Words{} : Words{"--clusters=" + cluster}; }

// In a file's name Slurm expands %j and the like, unless the name has a backslash: then that is the escape.
std::string literal_pattern(const std::string& path) {
  return contains(path, "\\") ? replace_all(path, "\\", "\\\\") : replace_all(path, "%", "%%");
}

// Other `error:` lines, as about slurm.conf, come with good answers too.
bool controller_failed(std::string_view output) {
  return has_line(output, {"*slurm_load_* error*", "*Unable to contact slurm controller*"});
}

class Slurm final : public Scheduler {
 public:
  explicit Slurm(const ClusterConfig& cluster)
      : Scheduler(cluster),
        clusters_in_command_(clusters_among(split_words(call("sbatch")))),
        clusters_in_directives_(clusters_among(sbatch_words(directives()))) {}

  Objection cannot_express(const SiteRequest& request) const override {
    return first_of({objection_to_text(request, ""),
                     has_own_size(request) ? std::nullopt : objection_to_mixed_chunks(request.resources),
                     objection_to_grouping(request.resources), objection_to_options(request, Dialect::slurm)});
  }

  std::optional<std::string> unknown_resource(const SiteRequest& request) const override {
    StringMap valued = on_one_node(request.resources).other;
    std::erase_if(valued, [](const auto& resource) { return is_property(resource.second); });
    return first_of({resource_outside(valued, {"host", "constraint", "gpu_type", "gres", "tmp"}),
                     resource_outside(beyond_process_limits(request.resources),
                                      {"constraint", "gres", "licenses", "pmem", "qos", "reservation", "tmp"})});
  }

  // --export=NONE would also keep the job's variables from srun and mpirun. A file gives the job only these few.
  std::string submit_command(const SiteRequest& request, const std::string& token,
                             const std::string& directory) const override {
    Words always{"--parsable",
                 "--job-name=" + token,
                 "--mail-type=NONE",
                 "--output=" + literal_pattern(site_output_path(directory, false)),
                 "--error=" + literal_pattern(site_output_path(directory, true)),
                 "--open-mode=append",
                 "--export-file=/dev/stdin",
                 "--export=ALL"};
    // A script for Slurm that says neither leaves it to the site.
    if (request.dialect != Dialect::slurm || !request.rerunnable)
      always.emplace_back(request.rerunnable ? "--requeue" : "--no-requeue");
    return submit_script(directory, "slurm_forget_sbatch_habits\nslurm_export_file | " +
                                        call("sbatch", always + slurm_options(request) + Words{directory + "/batch"}));
  }

  // "42" or "42;north"; or, from a wrapper that drops --parsable, "Submitted batch job 42 on cluster north".
  SubmitResult parse_submit(const Reply& reply) const override {
    std::string id;
    for (const std::string& line : lines_of(reply.output)) {
      const std::string text = replace_all(replace_all(line, "Submitted batch job ", ""), " on cluster ", ";");
      const Words parts = split(text, ';');
      if (!is_number(parts[0]) || parts.size() > 2) continue;
      id = parts.size() == 2 && is_job_id("0." + parts[1]) ? text : parts[0];
    }
    return judge_submission(reply, id, slurm_complaint(reply.output));
  }

  std::string list_command() const override { return asking(where_jobs_go() + "slurm_list " + sh_quote(kListFormat)); }

  std::optional<Jobs> parse_list(const Reply& reply) const override {
    if (reply.status != 0 || controller_failed(reply.output)) return std::nullopt;
    Jobs jobs = read_squeue(reply.output);
    std::erase_if(jobs, [](const ListedJob& job) { return job.state == SiteState::ended; });
    return jobs;
  }

  std::string ask_command(const Words& ids) const override {
    std::string calls;
    for (const auto& [cluster, numbers] : by_cluster(ids)) {
      const Words first{";" + cluster, std::string(kSqueueFormat), std::string(kSacctFormat)};
      calls += "slurm_ask " + sh_words(first + on_cluster(cluster) + Words{"--jobs=" + join(numbers, ",")}) + "\n";
    }
    return asking(calls);
  }

  std::optional<Jobs> parse_ask(const Reply& reply, const Words& ids) const override {
    if (reply.status != 0) return std::nullopt;
    Jobs described;
    Words answered;
    for (const auto& [cluster, numbers] : by_cluster(ids)) {
      const std::string_view queue = section(reply.output, "squeue ;" + cluster);
      // Of several unknown ids squeue says nothing, but one alone is an error.
      const bool one_unknown = numbers.size() == 1 && has_line(queue, {"*slurm_load_jobs error: Invalid job id*"});
      if (!one_unknown && (!has_line(queue, {"status 0"}) || controller_failed(queue))) continue;
      const std::string suffix = cluster.empty() ? "" : ";" + cluster;
      for (const std::string& number : numbers) answered.push_back(number + suffix);
      for (ListedJob& job : with_history(read_squeue(queue), read_sacct(section(reply.output, "sacct ;" + cluster)))) {
        job.id += suffix;
        described.push_back(job);
      }
    }
    return answer_about(ids, described, answered, std::equal_to<>());
  }

  EndCause cause_in(std::string_view site_output) const override { return slurm_cause_in(site_output); }

  std::string cancel_command(const Words& ids) const override {
    Words groups;
    for (const auto& [cluster, numbers] : by_cluster(ids)) groups.push_back(join(on_cluster(cluster) + numbers, " "));
    return asking("slurm_cancel " + sh_words(groups));
  }

  // scancel can exit 0 after it has failed for a job, and otherwise if a job was gone.
  bool parse_cancel(const Reply& reply) const override {
    bool some_gone = false;
    for (const std::string& line : lines_of(reply.output)) {
      if (!mentions(line, {"kill job error"})) continue;
      if (!mentions(line, {"invalid job id", "already completing or completed"})) return false;
      some_gone = true;
    }
    return !controller_failed(reply.output) && (reply.status == 0 || some_gone);
  }

  std::string signal_command(const std::string& id, const std::string& signal) const override {
    const auto [cluster, numbers] = *by_cluster({id}).begin();
    return asking(call("scancel", on_cluster(cluster) + Words{"--full", "--signal=" + for_kill(signal)} + numbers));
  }

  std::string survey_command() const override {
    return asking(where_jobs_go() + "slurm_survey " + sh_quote(kSinfoFields));
  }

  std::optional<Survey> parse_survey(const Reply& reply) const override {
    if (reply.status != 0 || !contains(reply.output, "cjs-section nodes")) return std::nullopt;
    return read_slurm_survey(reply.output);
  }

  std::string job_prelude(const SiteRequest& request) const override {
    return Prelude{
        .setup = "export SLURM_EXPORT_ENV=ALL\n" + process_limits(request.resources) +
                 (has_own_size(request) ? "" : tasks_as_ranks(TaskLayout(request.resources))),
        .remote_id = "$SLURM_JOB_ID",
        .queue = "${SLURM_JOB_PARTITION-}",
        .nodefile = script("slurm_node_file"),
        .each_node = fmt::format(R"({}{} --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" "$@")",
                                 preamble(), call("srun", {"--ntasks-per-node=1", "--wait=0"}))}
        .text();
  }

  std::string interactive_command(const SiteRequest& request) const override {
    return fmt::format("{}{} \"${{SHELL:-/bin/sh}}\" -l", preamble(),
                       call("srun", slurm_options(request) + Words{"--pty"}));
  }

 private:
  std::string asking(const std::string& commands) const { return script("slurm_forget_defaults\n" + commands); }

  std::string where_jobs_go() const {
    return "slurm_follow_sbatch " + sh_words({clusters_in_command_, clusters_in_directives_}) + "\n";
  }

  std::string tasks_as_ranks(const TaskLayout& layout) const {
    const std::int64_t ranks = node_lines(layout.chunk);
    if (ranks == layout.tasks_per_chunk) return "";
    return with_functions(fmt::format("slurm_tasks_as_ranks {} {} {}\n", ranks, layout.chunk.count * ranks,
                                      std::max<std::int64_t>(layout.chunk.cpus / ranks, 1)));
  }

  std::string clusters_in_command_;
  std::string clusters_in_directives_;
};

}  // namespace

std::unique_ptr<Adapter> make_slurm(const ClusterConfig& cluster) { return std::make_unique<Slurm>(cluster); }

}  // namespace cjs::adapters
