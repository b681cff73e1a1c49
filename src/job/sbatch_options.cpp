#include "job/sbatch_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/sbatch_size.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

enum class SbatchForm { flag, text, optional_text, count, nodes, time, memory, date, gpus, signal, mail, open_mode };

struct SbatchRule {
  std::string_view name;
  char letter;
  SbatchForm form;
  SbatchRole role;
  std::string_view variable;  // after SBATCH_
  std::string_view words;     // its value and help with a | between; or why it is refused
};

namespace sbatch_table {
using enum SbatchForm;
using enum SbatchRole;
constexpr std::string_view kContainer = "cjs's own script would start in it; give it to srun, or use apptainer exec";
constexpr std::string_view kUser = "on each cluster a job runs as the user in that cluster's `ssh:` entry";

// clang-format off
constexpr SbatchRule kOf2205[] = {
    {"job-name", 'J', text, ours, "JOB_NAME", "NAME|the job's name; default: the script's"},
    {"partition", 'p', text, ours, "PARTITION", "NAME,...|the queues in which it may run"},
    {"clusters", 'M', text, ours, "CLUSTERS", "NAME,...|the clusters or pools on which it may run; default: all"},
    {"account", 'A', text, ours, "ACCOUNT", "NAME|the account to charge"},
    {"qos", 'q', text, ours, "QOS", "NAME|its quality of service"},
    {"time", 't', time, ours, "TIMELIMIT", "TIME|its limit: MINUTES, H:MM:SS or DAYS-H:MM:SS"},
    {"nodes", 'N', nodes, size, "", "MIN[-MAX]|how many nodes"},
    {"ntasks", 'n', count, size, "", "N|how many tasks, such as MPI ranks"},
    {"ntasks-per-node", 0, count, size, "", "N|tasks on each node"},
    {"cpus-per-task", 'c', count, size, "", "N|CPUs for each task"},
    {"mem", 0, memory, size, "MEM_PER_NODE", "SIZE|memory on each node, as 4G; 0 for all of it"},
    {"mem-per-cpu", 0, memory, size, "MEM_PER_CPU", "SIZE|memory for each CPU"},
    {"gres", 0, text, size, "GRES", "gpu[:TYPE]:N|GPUs on each node"},
    {"gpus", 'G', gpus, size, "GPUS", "[TYPE:]N|GPUs in all; also --gpus-per-node and --gpus-per-task"},
    {"exclusive", 0, optional_text, size, "EXCLUSIVE", "|whole nodes"},
    {"constraint", 'C', text, ours, "CONSTRAINT", "A&B|features that its nodes must have"},
    {"array", 'a', text, ours, "ARRAY_INX", "LIST[%LIMIT]|an array, with the index in SLURM_ARRAY_TASK_ID"},
    {"dependency", 'd', text, ours, "", "TYPE:ID,...|after, afterok, afternotok, afterany, aftercorr; or singleton"},
    {"begin", 'b', date, ours, "", "TIME|start no sooner: now+1hour, 16:00, 2035-01-20T12:34"},
    {"hold", 'H', flag, ours, "", "|hold it until scontrol release"},
    {"output", 'o', text, ours, "OUTPUT", "PATTERN|the file for its output; default: slurm-%j.out"},
    {"error", 'e', text, ours, "ERROR", "PATTERN|another file for standard error"},
    {"input", 'i', text, ours, "INPUT", "PATTERN|the file for standard input"},
    {"open-mode", 0, open_mode, ours, "OPEN_MODE", "append|add to output files that are there"},
    {"chdir", 'D', text, ours, "", "DIRECTORY|where the script starts; default: here"},
    {"export", 0, text, ours, "EXPORT", "NAME[=VALUE],...|its variables; or ALL, the default, or NONE"},
    {"signal", 0, signal, harmless, "SIGNAL", "[B:]SIG[@SECONDS]|a warning before its time is up; B: to the script itself"},
    {"requeue", 0, optional_text, harmless, "REQUEUE", ""},
    {"no-requeue", 0, flag, ours, "NO_REQUEUE", "|never run it again"},
    {"mail-type", 0, mail, ours, "", "TYPE,...|mail at BEGIN, END, FAIL or ALL"},
    {"mail-user", 0, text, ours, "", "ADDRESS|where mail goes"},
    {"wrap", 0, text, ours, "", "COMMAND|run this in place of a script"},
    {"wait", 'W', flag, ours, "WAIT", "|wait for the job, and exit with its status"},
    {"parsable", 0, flag, ours, "", "|print only the id"},
    {"quiet", 'Q', flag, ours, "", "|print nothing"},
    {"test-only", 0, flag, ours, "", "|say which clusters would get it, and submit nothing"},
    {"ignore-pbs", 0, flag, ours, "IGNORE_PBS", "|do not read #PBS and #BSUB lines"},
    {"export-file", 0, text, ours, "", ""},
    {"get-user-env", 0, optional_text, ours, "GET_USER_ENV", ""},  // every job starts from a login shell
    {"kill-on-invalid-dep", 0, text, ours, "", ""},
    {"nodefile", 'F', text, ours, "", ""},
    {"verbose", 'v', flag, ours, "DEBUG", ""},
    {"help", 'h', flag, ours, "", ""},
    {"usage", 0, flag, ours, "", ""},
    {"version", 'V', flag, ours, "", ""},
    {"cluster", 0, text, ours, "", ""},
    {"tasks-per-node", 0, count, size, "", ""},
    {"ntasks-per-tres", 0, count, size, "", ""},
    {"ntasks-per-gpu", 0, count, size, "", ""},
    {"mincpus", 0, count, size, "", ""},
    {"cpus-per-gpu", 0, count, size, "CPUS_PER_GPU", ""},
    {"mem-per-gpu", 0, memory, size, "MEM_PER_GPU", ""},
    {"gpus-per-node", 0, gpus, size, "GPUS_PER_NODE", ""},
    {"gpus-per-task", 0, gpus, size, "GPUS_PER_TASK", ""},
    {"comment", 0, text, harmless, "", ""},
    {"nice", 0, optional_text, harmless, "", ""},
    {"oversubscribe", 's', flag, harmless, "", ""},
    {"time-min", 0, time, harmless, "", ""},
    {"use-min-nodes", 0, flag, harmless, "USE_MIN_NODES", ""},
    {"wait-all-nodes", 0, text, harmless, "WAIT_ALL_NODES", ""},
    {"wckey", 0, text, harmless, "WCKEY", ""},
    {"acctg-freq", 0, text, slurm_only, "ACCTG_FREQ", ""},
    {"batch", 0, text, slurm_only, "BATCH", ""},
    {"bb", 0, text, slurm_only, "BURST_BUFFER", ""},
    {"cluster-constraint", 0, text, slurm_only, "CLUSTER_CONSTRAINT", ""},
    {"context", 0, text, slurm_only, "", ""},
    {"contiguous", 0, flag, slurm_only, "", ""},
    {"core-spec", 'S', text, slurm_only, "CORE_SPEC", ""},
    {"cores-per-socket", 0, count, slurm_only, "", ""},
    {"cpu-freq", 0, text, slurm_only, "CPU_FREQ_REQ", ""},
    {"deadline", 0, date, slurm_only, "", ""},
    {"delay-boot", 0, text, slurm_only, "DELAY_BOOT", ""},
    {"distribution", 'm', text, slurm_only, "DISTRIBUTION", ""},
    {"exclude", 'x', text, slurm_only, "", ""},
    {"extra-node-info", 'B', text, slurm_only, "", ""},
    {"gpu-bind", 0, text, slurm_only, "GPU_BIND", ""},
    {"gpu-freq", 0, text, slurm_only, "GPU_FREQ", ""},
    {"gpus-per-socket", 0, gpus, slurm_only, "GPUS_PER_SOCKET", ""},
    {"gres-flags", 0, text, slurm_only, "GRES_FLAGS", ""},
    {"hint", 0, text, slurm_only, "HINT", ""},
    {"licenses", 'L', text, slurm_only, "", ""},
    {"mcs-label", 0, text, slurm_only, "", ""},
    {"mem-bind", 0, text, slurm_only, "MEM_BIND", ""},
    {"network", 0, text, slurm_only, "NETWORK", ""},
    {"no-kill", 'k', optional_text, slurm_only, "NO_KILL", ""},
    {"nodelist", 'w', text, slurm_only, "", ""},
    {"ntasks-per-core", 0, count, slurm_only, "", ""},
    {"ntasks-per-socket", 0, count, slurm_only, "", ""},
    {"overcommit", 'O', flag, slurm_only, "OVERCOMMIT", ""},
    {"power", 0, text, slurm_only, "POWER", ""},
    {"prefer", 0, text, slurm_only, "", ""},
    {"priority", 0, text, slurm_only, "", ""},
    {"profile", 0, text, slurm_only, "PROFILE", ""},
    {"propagate", 0, optional_text, slurm_only, "", ""},
    {"reboot", 0, flag, slurm_only, "", ""},
    {"reservation", 0, text, slurm_only, "RESERVATION", ""},
    {"sockets-per-node", 0, text, slurm_only, "", ""},
    {"spread-job", 0, flag, slurm_only, "SPREAD_JOB", ""},
    {"switches", 0, text, slurm_only, "REQ_SWITCH", ""},
    {"thread-spec", 0, text, slurm_only, "THREAD_SPEC", ""},
    {"threads-per-core", 0, count, slurm_only, "THREADS_PER_CORE", ""},
    {"tmp", 0, memory, slurm_only, "", ""},
    {"bbf", 0, text, refused, "", "the site cannot read a file of this machine; use --bb"},
    {"container", 0, text, refused, "CONTAINER", kContainer},
    {"gid", 0, text, refused, "", kUser},
    {"uid", 0, text, refused, "", kUser},
};

// Up to Slurm 26.05.
constexpr SbatchRule kRecent[] = {
    {"consolidate-segments", 0, flag, slurm_only, "CONSOLIDATE_SEGMENTS", ""},
    {"extra", 0, text, slurm_only, "", ""},
    {"mem-update", 0, text, slurm_only, "", ""},
    {"oom-kill-step", 0, optional_text, slurm_only, "", ""},
    {"resources", 0, text, slurm_only, "", ""},
    {"resv-ports", 0, optional_text, slurm_only, "", ""},
    {"segment", 0, text, slurm_only, "SEGMENT_SIZE", ""},
    {"spread-segments", 0, flag, slurm_only, "SPREAD_SEGMENTS", ""},
    {"stepmgr", 0, flag, slurm_only, "", ""},
    {"tres-bind", 0, text, slurm_only, "TRES_BIND", ""},
    {"tres-per-task", 0, text, slurm_only, "TRES_PER_TASK", ""},
    {"container-id", 0, text, refused, "CONTAINER_ID", kContainer},
    {"container-image", 0, text, refused, "", kContainer},  // the plugin pyxis has it
    {"container-type", 0, text, refused, "CONTAINER_TYPE", kContainer},
    {"external", 0, flag, refused, "", "such a job runs no script"},
};
// clang-format on
}  // namespace sbatch_table

const SbatchRule* sbatch_rule(std::string_view name) {
  for (const auto rules : {std::span<const SbatchRule>(sbatch_table::kOf2205), {sbatch_table::kRecent}}) {
    const auto rule = std::ranges::find(rules, name, &SbatchRule::name);
    if (rule != rules.end()) return &*rule;
  }
  return nullptr;
}

std::string usual_name(const std::string& name) {
  if (name == "cluster") return "clusters";
  return name == "tasks-per-node" ? "ntasks-per-node" : name == "ntasks-per-tres" ? "ntasks-per-gpu" : name;
}

std::int64_t positive_count(std::string_view text) {
  text = trim(text);
  const std::int64_t count = parse_count(text.substr(text.starts_with('+') ? 1 : 0), kMostSbatchCount);
  if (count == 0) throw BadValue("it must be at least 1");
  return count;
}

std::string node_range(std::string_view text) {
  const auto dash = text.find('-');
  const auto count = [](std::string_view part) {
    const bool thousands = part.ends_with('k') || part.ends_with('K');
    return thousands ? positive_count(part.substr(0, part.size() - 1)) * 1024 : positive_count(part);
  };
  const std::int64_t least = count(text.substr(0, dash));
  const std::int64_t most = dash == text.npos ? least : count(text.substr(dash + 1));
  if (most < least) throw BadValue("the least is above the most");
  return least == most ? std::to_string(least) : fmt::format("{}-{}", least, most);
}

// As scontrol lists them. Like sbatch, it passes over a word that it does not know if another is good.
std::string mail_types(std::string_view text) {
  const auto typed = split(lower(text), ',');
  const auto has = [&](std::string_view type) { return std::ranges::count(typed, lower(type)) > 0; };
  if (has("NONE")) return "NONE";
  const auto known = split_words(
      "ARRAY_TASKS INVALID_DEPEND BEGIN END FAIL REQUEUE STAGE_OUT TIME_LIMIT_50 TIME_LIMIT_80 TIME_LIMIT_90 "
      "TIME_LIMIT");
  std::vector<std::string> types;
  for (const std::string& type : known) {
    if (has(type) || (has("ALL") && type != "ARRAY_TASKS" && !type.starts_with("TIME_LIMIT"))) types.push_back(type);
  }
  if (types.empty()) throw BadValue("use NONE, ALL, or some of " + join(known, ", "));
  return join(types, ",");
}

std::string usual_spelling(SbatchForm form, const std::string& typed, Seconds now) {
  using enum SbatchForm;
  switch (form) {
    case count:
      return std::to_string(positive_count(typed));
    case nodes:
      return node_range(typed);
    case time:
      return std::to_string(parse_slurm_time(typed) / 60);
    case memory:
      return fmt::format("{}M", parse_slurm_memory(typed) >> 20);
    case date:  // a cluster has another time zone, and gets the job later
      return fmt::format("uts{}", parse_slurm_date(typed, now));
    case gpus:
      parse_gpu_list(typed);
      return typed;
    case signal: {
      const SlurmSignal warning = parse_slurm_signal(typed);
      const std::string flags = fmt::format("{}{}", warning.for_reservation ? "R" : "", warning.batch_only ? "B" : "");
      return fmt::format("{}{}{}@{}", flags, flags.empty() ? "" : ":", warning.name, warning.seconds);
    }
    case mail:
      return mail_types(typed);
    case open_mode:
      if (typed.find_first_of("aAtT") != 0) throw BadValue("use append or truncate");
      return lower(typed)[0] == 'a' ? "append" : "truncate";
    default:
      return typed;
  }
}

Mistake invalid_sbatch_value(const SbatchRule& rule, const Option& option, std::string_view cause) {
  if (rule.form == SbatchForm::count) {
    return slurm_error(fmt::format("Invalid numeric value \"{}\" for {}.", one_line(option.value), option.name), 1,
                       option.explain(cause));
  }
  const std::string what = rule.form == SbatchForm::nodes ? "node count" : option.name;
  return slurm_error(fmt::format("Invalid {} specification", what), kSlurmUsage, option.explain(cause));
}

bool is_from_variable(const Option& option) { return option.place.starts_with('$'); }

}  // namespace

SbatchRole role_of_sbatch_option(std::string_view name) {
  const SbatchRule* rule = sbatch_rule(name);
  return rule == nullptr ? SbatchRole::slurm_only : rule->role;
}

SbatchOptions::SbatchOptions(const StringMap& environment, Seconds now) : now_(now) {
  using enum SlurmOption::Takes;
  const auto add = [&](std::span<const SbatchRule> rules, bool is_recent) {
    for (const SbatchRule& rule : rules) {
      const auto takes = rule.form == SbatchForm::optional_text ? optional_value : value;
      table_.push_back({rule.name, rule.letter, rule.form == SbatchForm::flag ? nothing : takes, is_recent});
    }
  };
  add(sbatch_table::kOf2205, false);
  add(sbatch_table::kRecent, true);
  const auto plugins = environment.find("CJS_SBATCH_PLUGIN_OPTIONS");
  if (plugins != environment.end()) plugin_options_ = split_words(replace_all(plugins->second, ",", " "));
  for (const std::string& name : plugin_options_) {
    // A site's sbatch would take a part of a name for the whole.
    const auto abbreviates = [&](const SlurmOption& option) { return option.name.starts_with(name); };
    if (std::ranges::none_of(table_, abbreviates) && is_identifier(replace_all(name, "-", "_")))
      table_.push_back({name, 0, optional_value, true});
  }
}

void SbatchOptions::give(const Option& option) {
  const std::string name = usual_name(option.name.substr(2));
  Option given{"--" + name, option.value, option.place};
  if (const SbatchRule* rule = sbatch_rule(name)) {
    if (rule->role == SbatchRole::refused)
      throw slurm_error(given.name + " is not supported", 1, given.explain(rule->words));
    try {
      given.value = usual_spelling(rule->form, option.value, now_);
    } catch (const BadValue& bad) {
      throw invalid_sbatch_value(*rule, given, bad.what());
    }
  }
  // Slurm adds these up, so even a later NONE takes nothing back. Here it does, as whoever gives it means it to.
  const Option* earlier = name == "mail-type" ? find(name) : nullptr;
  if (earlier != nullptr && earlier->value != "NONE") given.value = mail_types(given.value + "," + earlier->value);
  if (name.ends_with("requeue")) given_.erase(name == "requeue" ? "no-requeue" : "requeue");
  given_[name] = std::move(given);
}

void SbatchOptions::give_variables(const StringMap& environment) {
  for (const SlurmOption& option : table_) {
    const SbatchRule* rule = sbatch_rule(option.name);
    if (rule == nullptr || rule->variable.empty()) continue;
    auto variable = environment.find(fmt::format("SBATCH_{}", rule->variable));
    if (variable == environment.end() && (rule->name == "clusters" || rule->name == "hint"))
      variable = environment.find(fmt::format("SLURM_{}", rule->variable));
    if (variable == environment.end()) continue;
    const std::string& value = variable->second;
    const auto number = parse_integer(value);
    const bool is_on = value.empty() || lower(value) == "yes" || number.value_or(0) != 0;
    const bool is_switch = option.takes == SlurmOption::Takes::nothing ||
                           (option.takes == SlurmOption::Takes::optional_value && (is_on || number));
    if (is_switch && !is_on) {
      given_.erase(std::string(rule->name));
    } else {
      give({fmt::format("--{}", rule->name), is_switch ? "" : value, "$" + variable->first});
    }
  }
}

// A variable gives way to an option.
void SbatchOptions::allow_only_one(const std::vector<std::string>& names, const std::string& words) {
  std::vector<Option> options;
  for (const std::string& name : names) {
    if (const Option* option = find(name)) options.push_back(*option);
  }
  if (!std::ranges::all_of(options, is_from_variable)) {
    for (const Option& option : options) {
      if (is_from_variable(option)) given_.erase(option.name.substr(2));
    }
    std::erase_if(options, is_from_variable);
  }
  if (options.size() > 1) throw Mistake("fatal: " + words, 1, options[1].explain("there is also " + options[0].name));
}

void SbatchOptions::finish() {
  allow_only_one({"mem", "mem-per-cpu", "mem-per-gpu"},
                 "--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.");
  for (const std::string name : {"gpus-per-task", "gpus-per-socket", "ntasks-per-node"})
    allow_only_one({name, "ntasks-per-gpu"}, "--" + name + " is mutually exclusive with --ntasks-per-gpu");
  allow_only_one({"cpus-per-task", "cpus-per-gpu"}, "--cpus-per-gpu is mutually exclusive with --cpus-per-task");
}

const Option* SbatchOptions::find(const std::string& name) const {
  const auto found = given_.find(name);
  return found == given_.end() ? nullptr : &found->second;
}

StringMap SbatchOptions::values() const {
  StringMap values;
  for (const auto& [name, option] : given_) values[name] = option.value;
  return values;
}

std::string sbatch_word(const std::string& name, const std::string& value) {
  const SbatchRule* rule = sbatch_rule(name);
  const bool may_be_bare = rule == nullptr || rule->form == SbatchForm::flag || rule->form == SbatchForm::optional_text;
  return value.empty() && may_be_bare ? "--" + name : fmt::format("--{}={}", name, value);
}

std::string describe_sbatch_options() {
  std::string text;
  for (const SbatchRule& rule : sbatch_table::kOf2205) {
    const auto bar = rule.words.find('|');
    if (bar == std::string_view::npos) continue;
    const std::string letter = rule.letter == 0 ? "" : fmt::format("-{},", rule.letter);
    const std::string form = sbatch_word(std::string(rule.name), std::string(rule.words.substr(0, bar)));
    text += fmt::format("  {:<3} {:<27} {}\n", letter, form, rule.words.substr(bar + 1));
  }
  return text;
}

}  // namespace cjs
