#include "job/job_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "job/classic_nqs.hpp"
#include "job/job_draft.hpp"
#include "job/paths.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

constexpr int kUndefinedAttribute = 154;
constexpr std::size_t kMostWarnings = 20;

enum Trait : unsigned {
  kAlterable = 1,
  kAddsUp = 2,  // every use counts
  kListed = 4,  // every use counts, but the command line's replace the script's
  kTorque = 8,  // only Torque has it
  kNqsv = 16,   // only NQSV has it
};

struct Rule {
  std::string_view name;
  std::string_view value;  // empty: it takes none
  std::string_view help;   // empty: not shown
  unsigned traits;
  void (*apply)(JobDraft&, const Option&);
};

template <std::string JobSpec::*kField>
void set_text(JobDraft& draft, const Option& option) {
  draft.job.*kField = option.value;
}

template <std::string JobSpec::*kField>
void set_output(JobDraft& draft, const Option& option) {
  draft.job.*kField = parse_output_path(option.value, draft.context);
}

template <std::vector<std::string> FileMarks::*kField>
void add_marks(JobDraft& draft, const Option& option) {
  add_mark(draft, option, draft.job.marks.*kField);
}

void nothing_to_do(JobDraft&, const Option&) {}

void pass_on(JobDraft& draft, const Option& option) {
  auto& words = draft.job.native_options;
  if (const auto parts = split(option.name, ' '); parts.size() == 2) {
    words.insert(words.end(), {parts[0], parts[1] + "=" + option.value});
  } else if (option.name.starts_with("--")) {
    words.push_back(option.name + "=" + option.value);
  } else {
    words.insert(words.end(), {option.name, option.value});
  }
}

void ask_exclusive(JobDraft& draft, const Option& option) {
  draft.resources["exclusive"] = {option.name, "true", option.place};
}

// clang-format off
constexpr Rule kRules[] = {
    {"-N", "NAME", "the job's name; default: the script's", kAlterable, set_job_name},
    {"-q", "QUEUE[@CLUSTER],...", "where it may run; @CLUSTER alone takes that cluster's default queue", 0, set_destinations},
    {"-l", "RESOURCE=VALUE,...", "as select=2:ncpus=8:mem=4gb,walltime=1:00:00 or nodes=2:ppn=8", kAlterable, nothing_to_do},
    {"-A", "ACCOUNT", "the account to charge", kAlterable, set_text<&JobSpec::account>},
    {"-P", "PROJECT", "the project", kAlterable, set_text<&JobSpec::project>},
    {"-p", "PRIORITY", "-1024 to 1023", kAlterable, set_priority},
    {"-o", "PATH", "the file or directory for standard output", kAlterable, set_output<&JobSpec::stdout_path>},
    {"-e", "PATH", "the same for standard error", kAlterable, set_output<&JobSpec::stderr_path>},
    {"-j", "oe|eo|n", "join the two, into the first named", kAlterable, set_join},
    {"-R", "o|e|oe", "drop these files if the job succeeds", kAlterable, set_remove},
    {"-k", "oed|n", "let these output files grow while the job runs", kAlterable, set_keep},
    {"-v", "NAME[=VALUE],...", "variables for the job", kAddsUp, add_variables},
    {"-V", "", "all variables, less those that only make sense on this machine", 0,
     [](JobDraft& draft, const Option&) { draft.job.exported = draft.context.environment; }},
    {"-S", "PATH", "the login shell to start from", kAlterable, set_shell},
    {"-J", "X-Y[:STEP][%LIMIT]", "an array, with the index in PBS_ARRAY_INDEX", 0, set_array},
    {"-h", "", "hold it until qrls", 0, [](JobDraft& draft, const Option&) { draft.job.held = true; }},
    {"-a", "[[[YY]MM]DD]hhmm", "start no sooner", kAlterable, set_start_time},
    {"-r", "y|n", "whether it may be run again", kAlterable, set_rerunnable},
    {"-m", "abej|n", "mail when it is aborted, begins or ends; j: for subjobs too", kAlterable, set_mail_points},
    {"-M", "ADDRESS,...", "where mail goes", kAlterable, set_mail_users},
    {"-I", "", "a terminal on a compute node; no files are copied", 0,
     [](JobDraft& draft, const Option&) { draft.submission.interactive = true; }},
    {"-C", "PREFIX", "what directives start with; default: $PBS_DPREFIX or #PBS", 0, nothing_to_do},
    {"-z", "", "do not print the id", 0, [](JobDraft& draft, const Option&) { draft.submission.quiet = true; }},
    {"-W", "ATTRIBUTE=VALUE,...", "", kAlterable, nothing_to_do},
    {"-W depend", "TYPE:ID", "wait for jobs: after, afterok, afternotok or afterany", kAlterable | kListed, add_dependencies},
    {"-W block", "true", "wait for the job, and exit with its status", 0, set_block},
    {"-W stagein", "A@HOST:B", "fetch B, from this machine or a cluster, as the job's A", kAlterable | kListed, add_staged_files},
    {"-W stageout", "A@HOST:B", "deliver the job's A as B", kAlterable | kListed, add_staged_files},
    {"-W append", "PATTERN,...", "files that jobs add to: their additions are joined", kListed, add_marks<&FileMarks::append>},
    {"-W live", "PATTERN,...", "files to keep up to date here while it runs", kListed, add_marks<&FileMarks::live>},
    {"-W stay", "PATTERN,...", "results that stay on the cluster", kListed, add_marks<&FileMarks::stay>},
    {"-W scratch", "PATTERN,...", "results to throw away", kListed, add_marks<&FileMarks::scratch>},
    {"-W readonly", "PATTERN,...", "inputs that are sent once, and that all jobs there share", kListed, add_marks<&FileMarks::read_only>},
    {"-W use", "PATTERN,...", "inputs that the script does not name: ../x, or what has stayed", kListed, add_marks<&FileMarks::use>},
    {"-W exclude", "CLUSTER:...", "clusters or pools to keep away from", kAlterable | kAddsUp, add_excluded},
    {"-W pack", "false", "never share an allocation with like jobs; true: do, although it names no walltime", 0, set_pack},
    {"-W umask", "MASK", "the job's umask; default 077", kAlterable, set_umask},
    {"-W group_list", "GROUP", "the group to run in", kAlterable, set_text<&JobSpec::group>},
    {"-W max_run_subjobs", "N", "as %LIMIT", kAlterable, set_max_running},
    {"-W run_count", "N", "", 0, pass_on},
    {"-W release_nodes_on_stageout", "true", "", 0, pass_on},
    {"-W tolerate_node_failures", "all", "", 0, pass_on},
    {"-W sandbox", "HOME", "", 0, [](JobDraft&, const Option& option) {
       if (lower(option.value) != "home") throw BadValue("cjs has no sandbox; PBS_O_WORKDIR is already a private copy");
     }},
    {"-c", "n", "", kAlterable, set_checkpoint},
    {"-u", "USER", "", kAlterable, set_user},
    {"-f", "", "", 0, nothing_to_do},  // asks for no background process, and there is none
    {"-X", "", "", 0, [](JobDraft&, const Option&) { throw BadValue("cjs does not forward X11"); }},

    {"-t", "LIST[%LIMIT]", "Torque, NQSV: an array, with the index in PBS_ARRAYID or PBS_SUBREQNO", kTorque, set_array},
    {"-d", "DIRECTORY", "Torque: where the script starts; default: the home directory", kTorque, set_start_directory},
    {"-n", "", "Torque: whole nodes", kTorque, ask_exclusive},
    {"-w", "DIRECTORY", "", kTorque, set_start_directory},
    {"-W x", "EXTENSION", "", kTorque | kAddsUp, pass_on},
    {"-F", "ARGUMENTS", "", kTorque,
     [](JobDraft&, const Option&) { throw BadValue("a script takes no arguments: use -v, or qsub -- SCRIPT ARGUMENTS"); }},

    {"-b", "N", "NQSV: nodes; without -T the script runs on each", kNqsv,
     [](JobDraft& draft, const Option& option) { draft.resources["lhosts"] = option; }},
    {"-T", "TOPOLOGY", "NQSV: the kind of MPI", kNqsv, [](JobDraft& draft, const Option& option) {
       draft.has_topology = option.value != "distrib";
       if (draft.has_topology) pass_on(draft, option);
     }},
    {"--cpunum-lhost", "N", "NQSV: CPUs on each node", kNqsv,
     [](JobDraft& draft, const Option& option) { draft.resources["cpunum_job"] = option; }},
    {"--gpunum-lhost", "N", "NQSV: GPUs on each node", kNqsv,
     [](JobDraft& draft, const Option& option) { draft.resources["gpunum_job"] = option; }},
    {"--memsz-lhost", "SIZE", "NQSV: memory on each node", kNqsv,
     [](JobDraft& draft, const Option& option) { draft.resources["memsz_job"] = option; }},
    {"--exclusive", "", "NQSV: whole nodes", kNqsv, ask_exclusive},
    {"--group", "GROUP", "NQSV: the group to charge", kNqsv, set_text<&JobSpec::group>},
    {"--after", "ID,...", "NQSV: as afterany", kNqsv | kListed, add_dependencies},
    {"--cancel-after", "", "NQSV: with --after, as afterok", kNqsv,
     [](JobDraft& draft, const Option&) { draft.cancel_after = true; }},
    {"--venode", "N", "", kNqsv, pass_on},
    {"--venum-lhost", "N", "", kNqsv, pass_on},
    {"--use-hca", "N", "", kNqsv, pass_on},
    {"--warning-signal", "SIGNAL", "", kNqsv, pass_on},
    {"--accept-sigterm", "yes", "", kNqsv, pass_on},
    {"-y", "RESERVATION", "", kNqsv, pass_on},
    {"-U", "NAME=VALUE", "", kNqsv | kAddsUp, pass_on},

    // Only translations of classic NQS's options have these names.
    {"mail", "", "", kAddsUp, [](JobDraft& draft, const Option& option) {
       if (!contains(draft.job.mail_points, option.value)) draft.job.mail_points += option.value;
     }},
    {kNativeWord, "", "", kAddsUp,
     [](JobDraft& draft, const Option& option) { draft.job.native_options.push_back(option.value); }},
};
// clang-format on

const Rule* rule_for(std::string_view name) {
  const Rule* rule = std::ranges::find(kRules, name, &Rule::name);
  return rule == std::end(kRules) ? nullptr : rule;
}

Grammar grammar_with(unsigned traits, std::string letters) {
  Grammar grammar{std::move(letters)};
  for (const Rule& rule : kRules) {
    if ((rule.traits & traits) != traits || !rule.name.starts_with('-') || contains(rule.name, " ")) continue;
    const std::string spelling = fmt::format("{}{}", rule.name, rule.value.empty() ? "" : ":");
    if (rule.name.starts_with("--")) {
      grammar.long_options.push_back(spelling);
    } else {
      grammar.letters += spelling.substr(1);
    }
  }
  return grammar;
}

bool is_resource(const Option& option) { return option.name.starts_with("-l "); }

void itemize_resources(const Option& list, std::vector<Option>& items) {
  const std::size_t before = items.size();
  for (const std::string& item : split_list(list.value)) {
    const auto equals = item.find('=');
    const std::string name = resource_name(std::string_view(item).substr(0, equals));
    if (name.empty()) throw list.illegal("write it as NAME=VALUE,NAME=VALUE, with no blank after a comma");
    if (std::ranges::any_of(item, [](unsigned char letter) { return letter > '~'; })) {
      throw list.illegal("it has a character that is not ASCII, as text from a word processor may: type it again");
    }
    if (!is_identifier(name.substr(0, 1)) && equals == std::string::npos && items.size() > before) {
      items.back().value += "," + item;  // NQS's "maximum,warning"
      continue;
    }
    const std::string_view value = equals == std::string::npos ? "" : trim(std::string_view(item).substr(equals + 1));
    items.push_back({"-l " + name, std::string(value), list.place});
  }
}

// An item that names no attribute belongs to the one before: depend=afterok:1,afterany:2
void itemize_attributes(const Option& list, std::vector<Option>& items) {
  std::string name;
  const auto parts = split_list(list.value);
  const bool has_quotes = contains(list.value, "=\"") || contains(list.value, "='");
  for (const std::string& item : parts) {
    const auto equals = item.find('=');
    const std::string_view before = trim(std::string_view(item).substr(0, equals));
    const bool named = equals != std::string::npos && is_identifier(before);
    if (named) name = fmt::format("-W {}", before);
    const Rule* rule = rule_for(name);
    const bool is_list = rule != nullptr && (rule->traits & (kListed | kAddsUp)) != 0;
    if (!named && !is_list) throw list.illegal("write it as NAME=VALUE");
    const std::string value = named ? item.substr(equals + 1) : item;
    // Quotes around the whole value, which OpenPBS needs for a list, do not make it one item.
    const bool quoted = named && is_list && has_quotes;
    for (const std::string& part : quoted ? split_list(value) : std::vector{value})
      items.push_back({name, part, list.place});
  }
  if (parts.empty()) throw list.illegal("write it as NAME=VALUE");
}

Mistake unknown_attribute(const Option& option) {
  std::vector<std::string> known;
  for (const Rule& rule : kRules) {
    if (rule.name.starts_with("-W ")) known.emplace_back(rule.name);
  }
  return {"Error (15002) submitting job", kUndefinedAttribute,
          option.explain("cjs has no such attribute; the nearest is " + nearest(option.name, known))};
}

// The options that no other overrides. That the command line overrides the script needs no word.
std::vector<Option> in_effect(const std::vector<Option>& options, Dialect dialect, std::vector<std::string>& warnings) {
  std::map<std::string, const Option*> winners;
  for (const Option& option : options) {
    const Option*& winner = winners[option.name];
    // In OpenPBS, of two directives for one resource the first counts.
    const bool first_counts = dialect == Dialect::pbspro && is_resource(option) && !option.place.empty();
    if (winner == nullptr || !first_counts) winner = &option;
  }
  std::vector<Option> result;
  for (const Option& option : options) {
    const Option* winner = winners.at(option.name);
    const Rule* rule = rule_for(option.name);
    const unsigned traits = rule == nullptr ? 0 : rule->traits;
    const bool same_source = winner->place.empty() == option.place.empty();
    if (winner == &option || (traits & kAddsUp) != 0 || ((traits & kListed) != 0 && same_source)) {
      result.push_back(option);
    } else if (same_source && !option.place.empty() && option.value != winner->value &&
               warnings.size() < kMostWarnings) {
      warnings.push_back(one_line(option.explain("ignored, since it is also given at " + winner->place)));
    }
  }
  return result;
}

void clear_altered_lists(const std::vector<Option>& options, JobSpec& job) {
  for (const Option& option : options) {
    if (option.name == "-W depend") job.dependencies.clear();
    if (option.name == "-W exclude") job.excluded.clear();
    if (option.name != "-W stagein" && option.name != "-W stageout") continue;
    (option.name == "-W stagein" ? job.stage_in : job.stage_out).clear();
    job.attributes.erase(option.name.substr(3));
  }
}

void apply_option(JobDraft& draft, const Option& option, Occasion occasion) {
  if (is_resource(option)) {
    draft.resources[option.name.substr(3)] = option;
    return;
  }
  const Rule* rule = rule_for(option.name);
  if (rule == nullptr) throw unknown_attribute(option);
  if (occasion == Occasion::alter && (rule->traits & kAlterable) == 0) throw option.illegal("only qsub can set it");
  try {
    rule->apply(draft, option);
  } catch (const BadValue& bad) {
    throw option.illegal(bad.what());
  }
}

}  // namespace

const Grammar& qsub_grammar() {
  static const Grammar grammar = grammar_with(0, "");
  return grammar;
}

const Grammar& qalter_grammar() {
  static const Grammar grammar = grammar_with(kAlterable, "h:");
  return grammar;
}

std::string describe_job_options(bool only_alterable) {
  std::string text;
  for (const Rule& rule : kRules) {
    if (rule.help.empty() || (only_alterable && (rule.traits & kAlterable) == 0)) continue;
    const std::string form = fmt::format("{}{}{}", rule.name, contains(rule.name, " ") ? '=' : ' ', rule.value);
    text += fmt::format("  {:<25} {}\n", form, rule.help);
  }
  return text;
}

std::vector<Option> itemize(const std::vector<Option>& options) {
  std::vector<Option> items;
  for (const Option& option : options) {
    if (option.name == "-l") {
      itemize_resources(option, items);
    } else if (option.name == "-W") {
      itemize_attributes(option, items);
    } else {
      items.push_back(option);
    }
  }
  return items;
}

std::optional<Dialect> dialect_of_options(const std::vector<Option>& options) {
  std::optional<Dialect> dialect;
  bool pbs_array = false;
  for (const Option& option : options) {
    const Rule* rule = rule_for(option.name);
    const unsigned traits = rule == nullptr ? 0 : rule->traits;
    const bool nqsv_join = option.name == "-j" && !option.place.empty() && (option.value == "o" || option.value == "e");
    if (is_resource(option)) dialect = std::max(dialect, dialect_of_resource(option.name.substr(3)));
    if ((traits & kTorque) != 0) dialect = std::max(dialect, std::optional(Dialect::torque));
    if ((traits & kNqsv) != 0 || nqsv_join) dialect = Dialect::nqsv;
    pbs_array |= option.name == "-J";
  }
  // OpenPBS takes nodes= too, and names the output of a -J array in its own way.
  return pbs_array && dialect != Dialect::nqsv ? Dialect::pbspro : dialect;
}

void apply_job_options(const std::vector<Option>& options, const SubmitContext& context, Occasion occasion,
                       Submission& submission) {
  JobSpec& job = submission.spec;
  JobDraft draft{context, submission, job};
  if (occasion == Occasion::alter) clear_altered_lists(options, job);
  draft.has_typed_variables =
      std::ranges::any_of(options, [](const Option& option) { return option.name == "-v" && option.place.empty(); });
  for (const Option& option : in_effect(options, job.dialect, submission.warnings))
    apply_option(draft, option, occasion);

  if (occasion == Occasion::submit) {
    if (draft.max_running && job.array && job.array->max_running) {
      throw Mistake::usage("multiple max_run_subjobs values found", "give the limit once, as %N or with -W");
    }
    const bool by_node = job.dialect == Dialect::nqsv && draft.resources.contains("lhosts") && !draft.has_topology;
    set_resources(std::move(draft.resources), job);
    job.once_per_node = by_node && job.resources.chunk_count() > 1;
  } else if (!draft.resources.empty()) {
    change_resources(draft.resources, job);
  }
  finish_draft(draft);
}

}  // namespace cjs
