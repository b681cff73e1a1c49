#include "job/sbatch_job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "job/job_draft.hpp"
#include "job/paths.hpp"
#include "job/sbatch_size.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

constexpr std::string_view kFailed = "Batch job submission failed: ";

// At the commas that are not in quotes, which stay.
std::vector<std::string> exported_items(std::string_view text) {
  std::vector<std::string> items(1);
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool opens = quote == 0 && (letter == '"' || letter == '\'') && text.find(letter, at + 1) != text.npos;
    if (opens || letter == quote) quote = opens ? letter : '\0';
    letter == ',' && quote == 0 ? void(items.emplace_back()) : items.back().push_back(letter);
  }
  std::erase(items, "");
  return items;
}

// A name that other schedulers can take for a node's property.
bool is_plain_feature(const std::string& feature) {
  const auto taken = split_words("arch constraint gpu_type gpus gres host mem mpiprocs ncpus ngpus ompthreads ppn tmp");
  return is_identifier(replace_all(replace_all(feature, "-", "_"), ".", "_")) && feature[0] != '-' &&
         std::ranges::count(taken, lower(feature)) == 0;
}

class SbatchJob {
 public:
  SbatchJob(const SbatchOptions& options, const SubmitContext& context, Submission& submission)
      : options_(options), context_(context), submission_(submission), job_(submission.spec) {}

  void apply() {
    job_.dialect = Dialect::slurm;
    job_.sbatch_options = options_.values();
    job_.umask = context_.umask;
    job_.held = has("hold");
    job_.rerunnable = !has("no-requeue");
    job_.account = text("account");
    submission_.block = has("wait");
    with("job-name", [&](const Option& option) {
      constexpr std::size_t kLongestName = 1024;
      if (option.value.size() > kLongestName) throw BadValue(fmt::format("the limit is {} bytes", kLongestName));
      if (!option.value.empty()) job_.name = option.value;
    });
    for (const auto& [name, option] : options_.all()) {
      if (role_of_sbatch_option(name) == SbatchRole::slurm_only && name != "umask") keep_to_slurm(name);
    }
    with("umask", [&](const Option& option) { set_umask(draft_, option); });
    with("begin", [&](const Option& option) {
      const Seconds time = parse_slurm_date(option.value, context_.now);
      job_.start_after = time > context_.now ? time : 0;
    });
    with("nice", [&](const Option& option) { job_.priority = priority_for_nice(option.value); });
    if (text("nice").starts_with('-')) keep_to_slurm("nice");
    with("nodefile", [&](const Option& option) {
      job_.native_options.push_back("--nodelist=" + join(split_words(read_file(option.value)), ","));
    });
    if (!text("array").empty())
      with(
          "array", [&](const Option& option) { job_.array = parse_slurm_array(option.value); },
          "Invalid job array specification");
    with(
        "dependency", [&](const Option& option) { job_.dependencies = parse_slurm_dependencies(option.value); },
        "Job dependency problem");
    with("kill-on-invalid-dep", [](const Option& option) {
      if (lower(option.value) != "yes") throw BadValue("cjs always ends a job whose dependency can never be met");
    });
    read_destinations();
    read_resources();
    read_files();
    read_variables();
    read_mail();
  }

 private:
  bool has(const std::string& name) const { return options_.find(name) != nullptr; }
  std::string text(const std::string& name) const { return has(name) ? options_.find(name)->value : ""; }
  void keep_to_slurm(const std::string& name) { job_.native_options.push_back(sbatch_word(name, text(name))); }

  // Uses the option if it was given. `refusal` is what Slurm's controller says of a bad value, if sbatch does not.
  template <class Use>
  void with(const std::string& name, Use use, std::string_view refusal = "") {
    const Option* option = options_.find(name);
    try {
      if (option != nullptr) use(*option);
    } catch (const BadValue& bad) {
      if (!refusal.empty()) throw slurm_error(fmt::format("{}{}", kFailed, refusal), 1, option->explain(bad.what()));
      // The values of --export may be secrets.
      const Option shown{option->name, name == "export" ? "" : option->value, option->place};
      throw slurm_error(fmt::format("Invalid --{} specification", name), kSlurmUsage, shown.explain(bad.what()));
    }
  }

  std::string read_file(const std::string& path) const {
    if (!context_.read_file) throw BadValue("only sbatch at home can read such a file");
    try {
      return context_.read_file(path);
    } catch (const Error& error) {
      throw BadValue(error.what());
    }
  }

  void read_destinations() {
    constexpr std::size_t kMostDestinations = 1000;
    const auto list = [&](const std::string& name) {
      auto names = split_words(replace_all(text(name), ",", " "));
      if (names.empty() || (name == "clusters" && std::ranges::count(names, "all") > 0)) names = {""};
      return names;
    };
    const auto clusters = list("clusters");
    for (const std::string& partition : list("partition")) {
      const auto at = partition.find('@');
      for (const std::string& cluster : at == std::string::npos ? clusters : std::vector{partition.substr(at + 1)})
        job_.destinations.push_back({partition.substr(0, at), cluster});
      if (job_.destinations.size() > kMostDestinations) throw slurm_error("Too many partitions and clusters", 1);
    }
    if (job_.destinations == std::vector<Destination>(1)) job_.destinations.clear();
  }

  Resources read_size() {
    constexpr std::string_view kBadGres = "Invalid generic resource (gres) specification";
    with(
        "gres", [&](const Option& option) { parse_gres(option.value).is_plain ? void() : keep_to_slurm("gres"); },
        kBadGres);
    for (const std::string name : {"gpus", "gpus-per-node", "gpus-per-task"}) {
      if (!parse_gpu_list(text(name)).is_plain) keep_to_slurm(name);
    }
    with("exclusive", [&](const Option& option) {
      const auto kinds = split_words("exclusive oversubscribe user mcs topo");
      if (!option.value.empty() && std::ranges::count(kinds, lower(option.value)) == 0)
        throw BadValue("give it no value, or user, mcs or topo");
      if (lower(option.value) == "topo") keep_to_slurm("exclusive");
    });
    const auto tasks = parse_integer(text("ntasks"));
    const auto nodes = parse_integer(text("nodes").substr(0, text("nodes").find('-')));
    if (tasks && nodes && *tasks < *nodes) {
      submission_.warnings.push_back(
          fmt::format("Warning: can't run {0} processes on {1} nodes, setting nnodes to {0}", *tasks, *nodes));
    }
    const auto most_nodes = parse_integer(text("nodes").substr(text("nodes").find('-') + 1));
    const auto per_node = parse_integer(text("ntasks-per-node"));
    if (tasks && most_nodes && per_node && *tasks > *most_nodes * *per_node) {
      submission_.warnings.push_back(fmt::format("Warning: can't honor --ntasks-per-node={} with {} tasks on {} nodes",
                                                 *per_node, *tasks, *most_nodes));
    }
    try {
      return sbatch_size(job_.sbatch_options);
    } catch (const BadValue& bad) {
      throw slurm_error(fmt::format("{}Requested node configuration is not available", kFailed), 1, bad.what());
    }
  }

  void read_resources() {
    Resources resources = read_size();
    const auto features = split(replace_all(text("constraint"), ",", "&"), '&');
    if (std::ranges::all_of(features, is_plain_feature)) {
      for (Chunk& chunk : resources.chunks) {
        for (const std::string& feature : features) chunk.other[feature] = "";
      }
    } else {
      keep_to_slurm("constraint");
    }
    resources.walltime = parse_integer(text("time")).value_or(0) * 60;
    if (text("time") == "0") keep_to_slurm("time");  // elsewhere it would get the queue's default
    if (!text("qos").empty()) resources.other["qos"] = text("qos");
    list_resources(resources);
    job_.resources = std::move(resources);
  }

  // For qstat and qalter, as the -l that asks for the same.
  void list_resources(const Resources& resources) {
    std::vector<std::string> chunks;
    for (const Chunk& chunk : resources.chunks) {
      std::string& words = chunks.emplace_back(fmt::format("{}:ncpus={}", chunk.count, chunk.cpus));
      if (chunk.ranks > 0) words += fmt::format(":mpiprocs={}", chunk.ranks);
      if (chunk.threads > 0) words += fmt::format(":ompthreads={}", chunk.threads);
      if (chunk.gpus > 0) words += fmt::format(":ngpus={}", chunk.gpus);
      if (chunk.memory_bytes > 0) words += ":mem=" + format_size(exact_size(chunk.memory_bytes));
      for (const auto& [name, value] : chunk.other)
        words += fmt::format(":{}={}", name, value.empty() ? "True" : replace_all(value, "+", "_"));
    }
    StringMap list = resources.other;
    if (resources.chunks != Resources().chunks) list["select"] = join(chunks, "+");
    if (!resources.place.empty()) list["place"] = resources.place;
    if (resources.walltime > 0) list["walltime"] = format_duration(resources.walltime);
    ResourceRequests requests;
    for (const auto& [name, value] : list) requests[name] = {"-l " + name, value};
    JobSpec listed;
    set_resources(std::move(requests), listed);
    job_.resource_list = std::move(listed.resource_list);
  }

  std::string user() const {
    if (context_.user) return context_.user();
    const auto variable = context_.environment.find("LOGNAME");
    return variable == context_.environment.end() ? "" : variable->second;
  }

  std::string file_pattern(const std::string& typed) const {
    constexpr std::size_t kLongestPath = 4096;
    if (typed.size() > kLongestPath) throw BadValue(fmt::format("a path is at most {} bytes", kLongestPath));
    if (lower(typed) == "none") return "/dev/null";
    const bool is_relative = absolute_path(typed, context_) == (std::filesystem::path(job_.workdir) / typed).string();
    const std::string path =
        is_relative ? (std::filesystem::path(job_.start_dir) / typed).string() : absolute_path(typed, context_);
    const std::size_t fixed = is_within(path, job_.workdir) ? std::min(job_.workdir.size(), path.size()) : 0;
    return path.substr(0, fixed) + settle_file_pattern(path.substr(fixed), job_.name, user());
  }

  void read_files() {
    job_.start_dir = job_.workdir;
    with("chdir", [&](const Option& option) { set_start_directory(draft_, option); });
    const auto read_output = [&](const std::string& name, std::string& path) {
      with(name, [&](const Option& option) {
        if (option.value.empty()) return;
        path = file_pattern(option.value);
        if (!path.ends_with('/') && context_.is_directory && context_.is_directory(path)) path += '/';
      });
    };
    job_.stdout_path = file_pattern(job_.array ? "slurm-%A_%a.out" : "slurm-%j.out");
    read_output("output", job_.stdout_path);
    read_output("error", job_.stderr_path);
    if (job_.stderr_path.empty() || job_.stderr_path == job_.stdout_path) job_.join = "oe";
    with("input", [&](const Option& option) { job_.sbatch_options["input"] = file_pattern(option.value); });
    // As under Slurm, output grows while the job runs, if its place is known by then.
    const bool names_node = contains(job_.stdout_path + job_.stderr_path, "%N");
    job_.keep = names_node || appends_to_output(job_) ? "n" : "oe";
  }

  void add_variable(const std::string& item) {
    const auto equals = item.find('=');
    const std::string name = item.substr(0, equals);
    if (!is_identifier(name)) throw BadValue(fmt::format("'{}' is not a variable's name", name));
    const auto inherited = context_.environment.find(name);
    if (equals != std::string::npos) {
      job_.variables[name] = item.substr(equals + 1);
    } else if (inherited != context_.environment.end()) {
      job_.variables[name] = inherited->second;
    }
  }

  void read_variables() {
    with("export-file", [&](const Option& option) {
      for (const std::string& item : split(read_file(option.value), '\0')) {
        if (is_identifier(item.substr(0, item.find('='))) && contains(item, "=")) add_variable(item);
      }
    });
    if (!has("export") && !has("export-file")) job_.exported = context_.environment;
    with("export", [&](const Option& option) {
      for (const std::string& item : exported_items(option.value)) {
        const std::string word = lower(item);
        if (word == "all" && !has("export-file")) {
          job_.exported = context_.environment;
          std::erase_if(job_.variables, [&](const auto& variable) { return job_.exported.contains(variable.first); });
        } else if (word != "all" && word != "none" && word != "nil") {
          add_variable(item);
        }
      }
    });
  }

  void read_mail() {
    const auto types = split(text("mail-type"), ',');
    const auto wants = [&](std::string_view names) {
      const auto wanted = split_words(names);
      return std::ranges::find_first_of(types, wanted) != types.end();
    };
    job_.mail_points =
        fmt::format("{}{}{}{}", wants("FAIL INVALID_DEPEND TIME_LIMIT") ? "a" : "", wants("BEGIN") ? "b" : "",
                    wants("END STAGE_OUT") ? "e" : "", wants("ARRAY_TASKS") && job_.array ? "j" : "");
    if (job_.mail_points.empty()) job_.mail_points = "n";
    // Templates leave it empty, or with a placeholder, where no mail is wanted.
    if (!text("mail-user").empty() && !types.empty())
      with("mail-user", [&](const Option& option) { set_mail_users(draft_, option); });
    if (wants("TIME_LIMIT_90 TIME_LIMIT_80 TIME_LIMIT_50"))
      job_.native_options.push_back("--mail-type=" + sbatch_options_for_site(job_).at("mail-type"));
  }

  const SbatchOptions& options_;
  const SubmitContext& context_;
  Submission& submission_;
  JobSpec& job_;
  JobDraft draft_{context_, submission_, job_};
};

}  // namespace

void apply_sbatch_options(SbatchOptions& options, const SubmitContext& context, Submission& submission) {
  options.finish();
  SbatchJob(options, context, submission).apply();
}

}  // namespace cjs
