#include <fmt/format.h>

#include <algorithm>

#include "adapters/kinds.hpp"
#include "adapters/scheduler.hpp"
#include "adapters/slurm_jobs.hpp"
#include "adapters/slurm_request.hpp"
#include "adapters/slurm_survey.hpp"
#include "base/text.hpp"
#include "config/config.hpp"

namespace cjs::adapters {
namespace {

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
        clusters_in_directives_(clusters_among(sbatch_words(directives()))),
        of_entry_{{"constraint", entry_values("--constraint") + entry_values("-C")},
                  {"gres", entry_values("--gres")},
                  {"licenses", entry_values("--licenses") + entry_values("-L")}} {}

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
    return submit_script(directory,
                         "slurm_forget_sbatch_habits\nslurm_export_file | " +
                             call("sbatch", always + slurm_options(request, of_entry_) + Words{directory + "/batch"}));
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
                       call("srun", slurm_options(request, of_entry_) + Words{"--pty"}));
  }

 private:
  Words not_passed_on(const SiteRequest& request) const override {
    Words names = payers_but(request, {charged_to(request)});
    if (request.priority > 0) names.push_back(fmt::format("priority {}", request.priority));
    return names;
  }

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
  OptionLists of_entry_;
};

}  // namespace

std::unique_ptr<Adapter> make_slurm(const ClusterConfig& cluster) { return std::make_unique<Slurm>(cluster); }

}  // namespace cjs::adapters
