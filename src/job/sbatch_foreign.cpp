#include "job/sbatch_foreign.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "job/sbatch_grammar.hpp"
#include "job/sbatch_size.hpp"

namespace cjs {
namespace {

constexpr auto kBare = SlurmOption::Takes::nothing;

// Each is named for the option of sbatch that it becomes, or else for its letter.
constexpr SlurmOption kPbsForSbatch[] = {
    {"begin", 'a'},     {"account", 'A'},   {"error", 'e'},    {"hold", 'h', kBare}, {"array", 'J'},
    {"array", 't'},     {"mail-user", 'M'}, {"job-name", 'N'}, {"output", 'o'},      {"nice", 'p'},
    {"partition", 'q'}, {"c", 'c'},         {"C", 'C'},        {"I", 'I', kBare},    {"j", 'j'},
    {"k", 'k'},         {"l", 'l'},         {"m", 'm'},        {"r", 'r'},           {"S", 'S'},
    {"u", 'u'},         {"v", 'v'},         {"V", 'V', kBare}, {"W", 'W'},           {"z", 'z', kBare}};
constexpr SlurmOption kLsfForSbatch[] = {
    {"chdir", 'c'},  {"error", 'e'},  {"job-name", 'J'},  {"nodelist", 'm'}, {"mem-per-cpu", 'M'},
    {"ntasks", 'n'}, {"output", 'o'}, {"partition", 'q'}, {"time", 'W'},     {"exclusive", 'x', kBare}};

std::vector<Option> scan_foreign(const std::vector<PlacedWord>& words, std::span<const SlurmOption> table) {
  const std::string advice = "; sbatch reads these lines too, unless it has --ignore-pbs";
  try {
    const CommandLine line = scan_slurm_options(words, table);
    if (line.operands.empty()) return line.options;
    throw slurm_error("Invalid argument: " + one_line(line.operands[0]), 1,
                      words[words.size() - line.operands.size()].place + ": it is not an option");
  } catch (const Mistake& mistake) {
    const std::string& explanation = mistake.explanation();
    throw Mistake(mistake.what(), 1, explanation.substr(0, explanation.find(": ")) + advice);
  }
}

class PbsTranslation {
 public:
  explicit PbsTranslation(ForeignOptions& result) : result_(result) {}

  void add(const Option& option) {
    place_ = option.place;
    const std::string& value = option.value;
    if (option.name.size() > 3) return give(option.name, value);
    const char letter = option.name[2];
    if (letter == 'l') return add_resources(value);
    if (letter == 'm') return give("--mail-type", mail_types(lower(value)));
    if (letter == 'v') return give("--export", variables_ += (variables_.empty() ? "" : ",") + value);
    if (letter == 'W' && lower(value).starts_with("umask=")) return give("--umask", value.substr(6));
    if (letter == 'W' && lower(value).starts_with("depend=")) return give("--dependency", value.substr(7));
    // These two are what Slurm does anyway.
    if (letter != 'V' && letter != 'j') pass_over(option.name.substr(1) + " " + value);
  }

 private:
  void give(const std::string& name, const std::string& value) { result_.options.push_back({name, value, place_}); }

  void pass_over(const std::string& what) {
    constexpr std::size_t kMostWarnings = 20;
    if (result_.warnings.size() < kMostWarnings)
      result_.warnings.push_back(place_ + ": sbatch passes over " + one_line(trim(what)) + ", which qsub would read");
  }

  static std::string mail_types(const std::string& points) {
    if (contains(points, "n")) return "NONE";
    return std::string(contains(points, "b") ? "BEGIN," : "") + (contains(points, "e") ? "END," : "") +
           (contains(points, "a") ? "FAIL" : "");
  }

  void add_resources(const std::string& list) {
    StringMap of_chunk;
    for (const std::string& item : split(list, ',')) {
      if (item.starts_with("nodes=")) {
        add_nodes(item.substr(6));
        continue;
      }
      const bool is_chunk = lower(item).starts_with("select=") || lower(item).starts_with("ncpus=");
      for (const std::string& part : is_chunk ? split(item, ':') : std::vector{item}) {
        const auto equals = std::min(part.find('='), part.size());
        const std::string name = lower(part.substr(0, equals));
        add_resource(name, of_chunk[name] = part.substr(std::min(equals + 1, part.size())));
      }
    }
    const std::int64_t cpus = parse_integer(of_chunk["ncpus"]).value_or(0);
    const std::int64_t ranks = parse_integer(of_chunk["mpiprocs"]).value_or(0);
    if (of_chunk.contains("select") && ranks > 0 && cpus > ranks) give("--cpus-per-task", std::to_string(cpus / ranks));
  }

  void add_resource(const std::string& name, const std::string& value) {
    static const StringMap options{{"walltime", "--time"}, {"cput", "--time"},       {"pcput", "--time"},
                                   {"mem", "--mem"},       {"file", "--tmp"},        {"select", "--nodes"},
                                   {"ncpus", "--mincpus"}, {"proc", "--constraint"}, {"mpiprocs", "--ntasks-per-node"},
                                   {"nice", "--nice"}};
    if (name == "naccelerators") return give("--gres", "gpu:" + value);
    const auto option = options.find(name);
    option == options.end() ? pass_over("-l " + name + "=" + value) : give(option->second, value);
  }

  void add_nodes(const std::string& text) {
    const auto amount = [](const std::string& digits) {
      return std::clamp<std::int64_t>(parse_integer(digits).value_or(0), 0, kMostSbatchCount);
    };
    std::int64_t nodes = 0;
    std::int64_t tasks_per_node = 0;
    std::vector<std::string> hosts;
    for (const std::string& part : split(replace_all(text, "+", ":"), ':')) {
      if (part.starts_with("gpus=")) {
        give("--gpus-per-node", part.substr(5));
      } else if (part.starts_with("ppn=")) {
        tasks_per_node = std::min(tasks_per_node + amount(part.substr(4)), kMostSbatchCount);
      } else if (amount(part) > 0) {
        nodes = std::min(nodes + amount(part), kMostSbatchCount);
      } else if (!part.empty()) {
        hosts.push_back(part);
      }
    }
    if (nodes > 0) give("--nodes", std::to_string(nodes));
    if (tasks_per_node > 0) give("--ntasks", std::to_string(tasks_per_node * std::max<std::int64_t>(nodes, 1)));
    if (!hosts.empty()) give("--nodelist", join(hosts, ","));
  }

  ForeignOptions& result_;
  std::string place_;
  std::string variables_;
};

Option lsf_translation(Option option) {
  if (option.name == "--nodelist") option.value = replace_all(option.value, " ", ",");
  if (option.name == "--mem-per-cpu" && parse_integer(option.value)) option.value += "K";
  if (option.name == "--ntasks") option.value.erase(0, option.value.find(',') + 1);
  return option;
}

}  // namespace

ForeignOptions read_foreign_options(std::string_view script, const std::string& name) {
  ForeignOptions result;
  auto lsf = read_foreign_lines(script, name, "#BSUB");
  for (PlacedWord& word : lsf) {
    if (word.text == "-cwd") word.text = "-c";
  }
  for (const Option& option : scan_foreign(lsf, kLsfForSbatch)) result.options.push_back(lsf_translation(option));
  if (!lsf.empty()) return result;
  PbsTranslation translation(result);
  for (const Option& option : scan_foreign(read_foreign_lines(script, name, "#PBS"), kPbsForSbatch))
    translation.add(option);
  return result;
}

}  // namespace cjs
