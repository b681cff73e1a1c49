#include "slurm/options.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "job/sbatch_grammar.hpp"
#include "slurm/hostlist.hpp"

namespace cjs::slurm {
namespace {

struct OptionTable {
  std::vector<SlurmOption> options;
  StringMap first_names;  // by each name with its dashes
};

// The table points into `grammar`.
OptionTable read_grammar(std::string_view grammar) {
  using enum SlurmOption::Takes;
  const auto take_until = [](std::string_view& text, char separator) {
    const std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
  };
  OptionTable table;
  while (!grammar.empty()) {
    std::string_view names = take_until(grammar, ' ');
    const auto takes = names.ends_with("::") ? optional_value : names.ends_with(':') ? value : nothing;
    names = names.substr(0, names.find(':'));
    char letter = names[1] == ',' ? take_until(names, ',')[0] : '\0';
    const std::string_view first = names.substr(0, names.find(','));
    while (!names.empty()) {
      const std::string_view name = take_until(names, ',');
      table.options.push_back({name, std::exchange(letter, '\0'), takes, name != first});
      table.first_names[fmt::format("--{}", name)] = first;
    }
  }
  return table;
}

}  // namespace

Options::Options(const Call& call, std::string_view grammar) : call_(call) {
  const std::string& program = call.invocation.program;
  const OptionTable table = read_grammar(grammar);
  try {
    line_ = scan_slurm_options(call.invocation.arguments, table.options, Operands::may_come_first);
  } catch (const Mistake& mistake) {
    const std::string hint = program == "sacct" ? "" : fmt::format("\nTry \"{} --help\" for more information", program);
    throw Verbatim(fmt::format("{}: {}{}", program, one_line(split(mistake.what(), '\n').front()), hint));
  }
  for (Option& option : line_.options) option.name = table.first_names.at(option.name);
}

std::optional<std::string> Options::value(std::string_view name) const {
  const Option* option = line_.last(name);
  return option != nullptr ? std::optional(option->value) : std::nullopt;
}

std::optional<Words> Options::list(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  Words items;
  for (const Option& option : line_.options) {
    if (option.name == name) std::ranges::move(split(option.value, ','), std::back_inserter(items));
  }
  std::erase(items, "");
  return items;
}

std::optional<Words> Options::hosts(std::string_view name) const {
  const auto typed = value(name);
  return typed ? std::optional(expand_hostlist(*typed)) : std::nullopt;
}

std::optional<Columns::Format> Options::format() const {
  if (has("format") && has("Format")) throw Error("-O (--Format) is incompatible with -o (--format)");
  if (has("format") && has("long")) {
    throw Verbatim(call_.invocation.program +
                   ": fatal: Options -o(--format) and -l(--long) are mutually exclusive. Please remove one and retry.");
  }
  const auto text = value(has("format") ? "format" : "Format");
  return text ? std::optional(Columns::Format{*text, has("Format")}) : std::nullopt;
}

void Options::fall_back(const std::string& name, const std::string& variable) {
  const auto text = has(name) ? std::nullopt : call_.variable(variable);
  if (text) line_.options.push_back({name, *text});
}

void Options::refuse(std::string_view names) const {
  for (const std::string& name : split_words(names)) {
    if (has(name)) throw Error(fmt::format("cjs does not have --{}", name));
  }
}

Filter listing_filter(Call& call, const Options& options, const std::string& partition_option) {
  return {.names = options.list("name"),
          .partitions = options.list(partition_option),
          .accounts = options.list("accounts"),
          .clusters = clusters_named(call, options.value("clusters").value_or("all")),
          .nodes = options.hosts("nodelist"),
          .names_in_any_case = true};
}

}  // namespace cjs::slurm
