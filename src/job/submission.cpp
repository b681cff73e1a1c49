#include "job/submission.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "job/classic_nqs.hpp"
#include "job/job_options.hpp"
#include "job/sbatch.hpp"
#include "job/script.hpp"

namespace cjs {
namespace {

// PSI/J writes -N="name".
bool is_name_with_equals(const std::string& word) { return word.starts_with("-N="); }

// NQSV has far more long options than cjs knows, and only an NQSV cluster can judge the rest.
bool is_foreign_long_option(const std::string& word) {
  const auto equals = word.find('=');
  return word.starts_with("--") && equals != std::string::npos &&
         std::ranges::count(qsub_grammar().long_options, word.substr(0, equals) + ":") == 0;
}

std::vector<Option> options_of(const Directive& directive) {
  if (directive.classic) return itemize(translate_classic(directive));
  const std::string failure = "directive error: " + one_line(join(directive.words, " ")) + " ";
  std::vector<std::string> words;
  std::vector<Option> foreign;
  for (const std::string& word : directive.words) {
    const bool may_be_value = !words.empty() && words.back().size() == 2 && words.back()[0] == '-' &&
                              contains(qsub_grammar().letters, words.back().substr(1) + ":");
    if (!may_be_value && is_foreign_long_option(word)) {
      foreign.push_back({std::string(kNativeWord), word, directive.place});
    } else {
      words.push_back(!may_be_value && is_name_with_equals(word) ? "-N" + word.substr(3) : word);
    }
  }

  CommandLine line;
  try {
    line = scan_command_line(words, qsub_grammar());
    for (Option& option : line.options) option.place = directive.place;
    line.options = itemize(line.options);
  } catch (const Mistake& mistake) {
    const std::string cause = mistake.explanation().empty() ? mistake.what() : mistake.explanation();
    throw Mistake(mistake.what() + ("\n" + failure), 1,
                  cause.starts_with(directive.place) ? cause : directive.place + ": " + cause);
  }
  if (!line.operands.empty()) {
    throw Mistake(failure, 1,
                  directive.place + ": '" + line.operands[0] + "' is not an option: options begin with a plain -, " +
                      "a value with blanks needs quotes, and a comment a #");
  }
  if (const Option* prefix = line.last("-C")) throw Mistake(failure, 1, prefix->explain("only for the command line"));
  line.options.insert(line.options.end(), foreign.begin(), foreign.end());
  return line.options;
}

std::string directive_prefix(const CommandLine& line, const SubmitContext& context) {
  if (const Option* option = line.last("-C")) return option->value;
  const auto variable = context.environment.find("PBS_DPREFIX");
  return variable == context.environment.end() ? "#PBS" : variable->second;
}

Dialect dialect_of(const std::vector<Directive>& directives, const std::vector<Option>& options,
                   const std::string& script) {
  if (std::ranges::any_of(directives, &Directive::classic)) return Dialect::nqs;
  if (std::ranges::count(options, kNativeWord, &Option::name) > 0) return Dialect::nqsv;
  const auto shown = dialect_of_options(options);
  // Both have -t. The variables that the script reads tell them apart.
  if (shown != Dialect::pbspro && contains(script, "PBS_SUBREQNO")) return Dialect::nqsv;
  if (shown) return *shown;
  return contains(script, "QSUB_WORKDIR") || contains(script, "QSUB_REQID") ? Dialect::nqs : Dialect::pbspro;
}

StringMap origin_of(const SubmitContext& context) {
  StringMap origin{{"PBS_O_HOST", context.host}, {"PBS_O_SYSTEM", "Linux"}};
  for (const std::string name : {"HOME", "LANG", "LOGNAME", "MAIL", "PATH", "SHELL", "TZ"}) {
    const auto variable = context.environment.find(name);
    if (variable != context.environment.end()) origin["PBS_O_" + name] = variable->second;
  }
  return origin;
}

CommandLine scan_qsub_arguments(const std::vector<std::string>& arguments) {
  CommandLine line = scan_command_line(arguments, qsub_grammar());
  for (const Option& option : line.options) {
    if (option.name == "-N" && option.value.starts_with('=') &&
        std::ranges::count(arguments, "-N" + option.value) > 0) {
      throw option.illegal("write it without the equals sign");
    }
  }
  const bool command = line.separator == 0;
  if (command && line.operands.empty()) throw Mistake::usage("", "-- must be followed by a command");
  if (!command && line.operands.size() > 1) {
    throw Mistake::usage("", "a script takes no arguments: use -v NAME=VALUE, or qsub -- PROGRAM ARGUMENTS");
  }
  return line;
}

// qsub's own options override a script's #SBATCH lines, as they do its #PBS lines.
void override_sbatch_lines(std::vector<Option> typed, const SubmitContext& context, Submission& submission) {
  JobSpec& job = submission.spec;
  const auto has = [&](std::string_view name) { return std::ranges::count(typed, name, &Option::name) > 0; };
  if (has("-e")) job.join = "n";
  if (has("-W depend")) job.dependencies.clear();
  if ((has("-J") || has("-t")) && !job.sbatch_options.contains("output"))
    job.stdout_path = job.workdir + "/slurm-%A_%a.out";
  const auto native = job.native_options;
  const Resources resources = job.resources;
  const StringMap resource_list = job.resource_list;
  const auto of_resources = std::stable_partition(typed.begin(), typed.end(),
                                                  [](const Option& option) { return !option.name.starts_with("-l "); });
  apply_job_options({typed.begin(), of_resources}, context, Occasion::submit, submission);
  if (job.native_options != native || job.resources != Resources())
    throw Mistake::usage("illegal option for an #SBATCH script", "give sizes with -l, or submit it with sbatch");
  job.resources = resources;
  job.resource_list = resource_list;
  apply_job_options({of_resources, typed.end()}, context, Occasion::alter, submission);
}

Submission read_submission(const std::vector<std::string>& arguments, const SubmitContext& context) {
  const CommandLine line = scan_qsub_arguments(arguments);
  const std::vector<Option> typed = itemize(line.options);
  Submission submission = new_submission(arguments, context);
  JobSpec& job = submission.spec;

  std::vector<Option> options;
  std::vector<Directive> directives;
  if (line.separator == 0) {
    job.command = line.operands;
  } else if (!line.operands.empty() || !line.has("-I")) {
    const std::string path = line.operands.empty() || line.operands[0] == "-" ? "" : line.operands[0];
    const std::string name = path.empty() ? "STDIN" : path;
    job.script = clean_script(context.read_script(path), name);
    if (job.script.empty()) job.script = "\n";
    directives = read_directives(job.script, name, directive_prefix(line, context));
    submission.warnings = ignored_directives(job.script, name, directive_prefix(line, context));
    options.push_back({"-N", name_of(name)});
    if (directives.empty() && !directive_prefix(line, context).empty())
      apply_sbatch_lines(name, line.last("-N"), context, submission);
  }
  if (job.dialect == Dialect::slurm) {
    override_sbatch_lines(typed, context, submission);
  } else {
    for (const Directive& directive : directives) std::ranges::move(options_of(directive), std::back_inserter(options));
    options.insert(options.end(), typed.begin(), typed.end());
    job.dialect = dialect_of(directives, options, job.script);
    apply_job_options(options, context, Occasion::submit, submission);
  }
  if (submission.interactive) {
    const bool waits = job.held || job.start_after > 0 || !job.dependencies.empty();
    if (waits || job.array || !job.command.empty() || !job.stage_in.empty() || !job.stage_out.empty()) {
      throw Mistake::usage("illegal -I value", "-I cannot be used with -a, -h, -J, depend, staging or a command");
    }
  }
  return submission;
}

}  // namespace

Submission new_submission(const std::vector<std::string>& arguments, const SubmitContext& context) {
  return {.spec = {.workdir = context.directory,
                   .origin = origin_of(context),
                   .submit_arguments = std::string(trim(join(arguments, " ")))}};
}

Submission parse_submission(const std::vector<std::string>& arguments, const SubmitContext& context) {
  try {
    return read_submission(arguments, context);
  } catch (const Mistake& mistake) {
    throw Error(mistake.text("qsub"), mistake.status());
  } catch (const Error& error) {
    throw Error(std::string("qsub: ") + error.what(), error.status());
  }
}

}  // namespace cjs
