#include "route/srun.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "job/sbatch_grammar.hpp"
#include "route/shell_scan.hpp"

namespace cjs {
namespace {

constexpr std::string_view kOnlyUnderSlurm[] = {"sbcast", "sgather", "sattach", "salloc"};

struct SrunOption {
  SlurmOption spelling;
  bool is_portable = false;
};

// What remote/srun.sh carries out; then what only tunes a step, or means nothing inside a job; then the others that
// take no value or that we must find. Any option that is not here takes a value, and needs Slurm.
const std::vector<SrunOption>& srun_options() {
  constexpr auto kFlag = SlurmOption::Takes::nothing;
  constexpr auto kOptional = SlurmOption::Takes::optional_value;
  static const auto& options = *new std::vector<SrunOption>([] {
    // clang-format off
    const std::vector<SlurmOption> portable{
        {"ntasks", 'n'}, {"nodes", 'N'}, {"cpus-per-task", 'c'}, {"ntasks-per-node"}, {"tasks-per-node"},
        {"nodelist", 'w'}, {"exclude", 'x'}, {"relative", 'r'}, {"gpus-per-task"}, {"label", 'l', kFlag},
        {"output", 'o'}, {"error", 'e'}, {"input", 'i'}, {"open-mode"}, {"chdir", 'D'}, {"export"}, {"mpi"},
        {"kill-on-bad-exit", 'K', kOptional}, {"overlap", 0, kFlag}, {"oversubscribe", 's', kFlag},
        {"overcommit", 'O', kFlag}, {"version", 'V', kFlag},

        {"exclusive", 0, kOptional}, {"exact", 0, kFlag}, {"unbuffered", 'u', kFlag}, {"quiet", 'Q', kFlag},
        {"verbose", 'v', kFlag}, {"job-name", 'J'}, {"jobid"}, {"wait", 'W'}, {"cpu-bind"}, {"mem-bind"}, {"hint"},
        {"threads-per-core"}, {"ntasks-per-core"}, {"ntasks-per-socket"}, {"mem"}, {"mem-per-cpu"}, {"gres"},
        {"gpus", 'G'}, {"gpus-per-node"}, {"partition", 'p'}, {"account", 'A'}, {"qos", 'q'}, {"comment"},
        {"propagate", 0, kOptional}, {"resv-ports", 0, kOptional}, {"external-launcher", 0, kFlag},
        {"disable-status", 'X', kFlag}, {"quit-on-interrupt", 0, kFlag}};
    const std::vector<SlurmOption> others{
        {"distribution", 'm'}, {"task-prolog"}, {"multi-prog", 0, kFlag}, {"pty", 0, kOptional},
        {"bcast", 0, kOptional}, {"compress", 0, kOptional}, {"send-libs", 0, kOptional}, {"contiguous", 0, kFlag},
        {"help", 'h', kFlag}, {"usage", 0, kFlag}, {"hold", 'H', kFlag}, {"immediate", 'I', kOptional},
        {"nice", 0, kOptional}, {"no-allocate", 'Z', kFlag}, {"no-kill", 'k', kOptional}, {"preserve-env", 'E', kFlag},
        {"reboot", 0, kFlag}, {"spread-job", 0, kFlag}, {"test-only", 0, kFlag}, {"use-min-nodes", 0, kFlag},
        {"x11", 0, kOptional}, {"time", 't'}};
    // clang-format on
    std::vector<SrunOption> all;
    all.reserve(portable.size() + others.size());
    for (const SlurmOption& option : portable) all.push_back({option, true});
    for (const SlurmOption& option : others) all.push_back({option, false});
    return all;
  }());
  return options;
}

bool is_named(std::string_view word, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, word) != names.end();
}

std::string_view as_typed(const std::string& script, const ShellWord& word) {
  return std::string_view(script).substr(word.begin, word.end - word.begin);
}

// Where the program's name stands, after assignments and the commands that only run another.
std::size_t program_at(const ShellCommand& command) {
  const auto found = std::ranges::find_if(command.words, [](const ShellWord& word) {
    const std::string& text = word.text;
    return !contains(text, "=") && !text.starts_with('-') && !(word.literal && parse_integer(text)) &&
           !is_named(name_of(std::string(text)),
                     {"time", "exec", "env", "nohup", "command", "eval", "nice", "timeout", "stdbuf"});
  });
  return static_cast<std::size_t>(found - command.words.begin());
}

class SrunReader {
 public:
  // Says what only Slurm has, and moves `offset` to where it stands.
  std::optional<std::string> read(const std::string& script, std::size_t& offset, bool is_inner = false) {
    for (const ShellCommand& command : scan_commands(script)) {
      offset = command.words[0].begin;
      if (auto found = read_command(script, command)) return found;
      for (const ShellWord& word : is_inner ? std::vector<ShellWord>{} : command.words) {
        std::size_t unused = 0;
        if (auto found = read(inner_script(as_typed(script, word)), unused, true)) return found;
      }
    }
    return std::nullopt;
  }

 private:
  // What a word has in $(...) or `...`, or gives a variable that will be run. Options that it gives one are noted.
  std::string inner_script(std::string_view word) {
    const auto equals = word.find('=');
    std::string value(equals == word.npos ? "" : word.substr(equals + 1));
    std::erase_if(value, [](char letter) { return letter == '"' || letter == '\'' || letter == '\\'; });
    if (trim(value).starts_with('-')) options_in_[std::string(word.substr(0, equals))] = split_words(value);
    if (value.starts_with("srun ")) return value;
    const auto start = std::min(word.find("$("), word.find('`'));
    return start == word.npos ? "" : replace_all(word.substr(start + 1), "`", "\n");
  }

  std::vector<std::string> arguments_of(const std::string& script, std::span<const ShellWord> words) const {
    std::vector<std::string> arguments;
    for (const ShellWord& word : words) {
      std::string name(as_typed(script, word));
      std::erase_if(name, [](char letter) { return contains("\"${}", {&letter, 1}); });
      if (const auto found = options_in_.find(name); !word.literal && found != options_in_.end()) {
        arguments.insert(arguments.end(), found->second.begin(), found->second.end());
      } else {
        arguments.push_back(word.literal ? word.text : word.text + "1");
      }
    }
    for (std::string& word : arguments) {
      if (word.starts_with("--cpu_bind") || word.starts_with("--mem_bind")) word[5] = '-';
    }
    return arguments;
  }

  std::optional<std::string> read_command(const std::string& script, const ShellCommand& command) const {
    const std::size_t at = program_at(command);
    if (at == command.words.size()) return std::nullopt;
    const std::string program = name_of(command.words[at].text);
    if (std::ranges::count(kOnlyUnderSlurm, program) > 0) return program;
    if (program != "srun") return std::nullopt;
    const std::vector<std::string> arguments = arguments_of(script, std::span(command.words).subspan(at + 1));
    std::vector<SlurmOption> table;
    for (const SrunOption& option : srun_options()) table.push_back(option.spelling);
    try {
      const CommandLine line = scan_slurm_options(arguments, table);
      const auto end = script.find('\n', command.words.back().end);
      const std::string_view rest = trim(std::string_view(script).substr(0, end).substr(command.words.back().end));
      for (const Option& option : line.options) {
        if (!is_portable(option, rest.ends_with('&')))
          return "srun " + option.name + (option.value.empty() ? "" : "=" + option.value);
      }
      if (std::ranges::count(line.operands, ":") > 0) return "srun with several programs";
    } catch (const Mistake& mistake) {
      const auto unknown = std::ranges::find_if(arguments, [&](const std::string& word) {
        return word.starts_with("--")
                   ? contains(mistake.what(), "'" + word + "'")
                   : word.starts_with('-') && contains(mistake.what(), "'" + word.substr(1, 1) + "'");
      });
      return unknown == arguments.end() ? "these options of srun" : "srun " + *unknown;
    }
    return std::nullopt;
  }

  // Steps that run side by side are given different GPUs only by Slurm.
  static bool is_portable(const Option& option, bool is_in_background) {
    const std::string name = option.name.substr(2);
    if (name == "distribution") return option.value.starts_with("block");
    if (is_named(name, {"nodelist", "exclude"})) return option.value.find_first_of("[/") == std::string::npos;
    if (name == "input") return !contains(option.value, "%t") && !contains(lower(option.value), "%n");
    if (is_in_background && (name.starts_with("gpus") || (name == "gres" && contains(option.value, "gpu"))))
      return false;
    return std::ranges::any_of(
        srun_options(), [&](const SrunOption& known) { return known.is_portable && known.spelling.name == name; });
  }

  std::map<std::string, std::vector<std::string>> options_in_;
};

bool names_scheduler_directory(std::string_view text) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"slurm", "pbs/", "torque", "=/usr/bin", ":/usr/bin"},
      [&](std::string_view part) { return contains(text, part); });
}

bool changes_path(const std::string& script, const ShellCommand& command) {
  const std::string& first = command.words[0].text;
  const std::string_view second = command.words.size() > 1 ? as_typed(script, command.words[1]) : "";
  if (is_named(first, {".", "source"})) return contains(second, "profile") || contains(second, "shrc");
  if (second == "path" || second == "PATH") return is_named(first, {"set", "setenv"});
  const bool loads_modules = is_named(first, {"module", "ml"});
  return std::ranges::any_of(command.words, [&](const ShellWord& word) {
    const std::string_view text = as_typed(script, word);
    if (loads_modules) return text.starts_with("slurm") || text.starts_with("pbs") || text.starts_with("torque");
    return text.starts_with("PATH=") && (names_scheduler_directory(text) || !contains(text.substr(5), "PATH"));
  });
}

bool has_several_tasks(const Resources& resources) {
  return resources.chunk_count() > 1 || resources.total(&Chunk::ranks) > 1;
}

}  // namespace

std::vector<std::string> provided_commands(const JobSpec& job) {
  std::vector<std::string> names{"qsub", "qstat", "qdel"};
  const std::string text = job.script + join(job.command, " ");
  if (job.dialect == Dialect::slurm)
    names.insert(names.end(), {"srun", "sbatch", "squeue", "scancel", "sacct", "sinfo", "scontrol"});
  if (has_several_tasks(job.resources) || contains(text, "pbsdsh") || contains(text, "pbs_tmrsh"))
    names.insert(names.end(), {"pbsdsh", "pbs_tmrsh"});
  if (contains(text, "cjs stripe")) names.emplace_back("cjs");
  return names;
}

std::optional<std::string> srun_needs_slurm(const JobSpec& job) {
  const auto is_mentioned = [&](std::string_view name) { return contains(job.script, name); };
  if (job.dialect != Dialect::slurm || !(is_mentioned("srun") || std::ranges::any_of(kOnlyUnderSlurm, is_mentioned)))
    return std::nullopt;
  std::size_t offset = 0;
  const auto found = SrunReader().read(job.script, offset);
  if (!found) return std::nullopt;
  const auto line = std::ranges::count(std::string_view(job.script).substr(0, offset), '\n') + 1;
  return fmt::format("line {}: only Slurm has {}", line, one_line(*found));
}

std::string srun_options_for_shell() {
  std::string text;
  for (const auto& [spelling, is_portable] : srun_options()) {
    using enum SlurmOption::Takes;
    text += fmt::format(" {}:{}:{}:{}", spelling.name, spelling.letter == 0 ? "" : std::string(1, spelling.letter),
                        spelling.takes == nothing ? "flag"
                        : spelling.takes == value ? "value"
                                                  : "optional",
                        is_portable ? "portable" : "");
  }
  return text;
}

bool hides_provided_commands(const std::string& script) {
  const auto is_login_option = [](const std::string& word) {
    return word == "--login" || (word.starts_with('-') && !word.starts_with("--") && contains(word, "l"));
  };
  if (script.starts_with("#!") &&
      std::ranges::any_of(split_words(script.substr(0, script.find('\n'))), is_login_option))
    return true;
  return std::ranges::any_of(scan_commands(script),
                             [&](const ShellCommand& command) { return changes_path(script, command); });
}

std::string with_provided_commands(const JobSpec& job, const std::string& script) {
  constexpr std::string_view kOursFirst = "/usr/bin/env PATH=\"${CJS_COMMANDS}:$PATH\" ";
  constexpr std::size_t kPbsCommands = 3;
  std::vector<std::string> ours = provided_commands(job);
  ours.erase(ours.begin(), ours.begin() + kPbsCommands);  // bash has functions for these
  if (ours.empty()) return script;
  const bool is_hidden = hides_provided_commands(script);
  std::string result;
  std::size_t copied = 0;
  const auto replace = [&](std::size_t begin, std::size_t end, std::string_view text) {
    result.append(script, copied, begin - copied).append(text);
    copied = end;
  };
  for (const ShellCommand& command : scan_commands(script)) {
    for (std::size_t at = 0; at < command.words.size(); ++at) {
      const ShellWord& word = command.words[at];
      const std::string_view text = as_typed(script, word);
      const std::string name = name_of(std::string(text));
      const bool is_ours = std::ranges::count(ours, name) > 0;
      const bool is_the_sites =
          is_ours && !contains(text, "\n") && (text.starts_with('/') || contains(text, "PBS_EXEC"));
      if (at == program_at(command) && !contains(script, name + "()") && !contains(script, "function " + name)) {
        if (is_the_sites || (is_hidden && is_ours && text == name)) {
          replace(word.begin, word.end, std::string(kOursFirst) + name);
        } else if (is_hidden && (name.starts_with("mpirun") || name.starts_with("mpiexec"))) {
          replace(word.begin, word.begin, kOursFirst);
        }
      } else if (is_ours && name == "pbs_tmrsh" && text != name && text.find_first_of("\"'`(\n") == text.npos) {
        replace(word.begin + (text.rfind('=') + 1), word.end, "\"${CJS_COMMANDS}/pbs_tmrsh\"");
      }
    }
  }
  return result.append(script, copied);
}

}  // namespace cjs
