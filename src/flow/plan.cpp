#include "flow/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/text.hpp"
#include "flow/graph.hpp"
#include "flow/patterns.hpp"
#include "flow/shared_jobs.hpp"
#include "job/mistake.hpp"
#include "job/paths.hpp"

namespace cjs {
namespace {

using Kind = PlannedInput::Kind;

constexpr const char* kDefaultLogs = "flow-logs";

std::string without_last_slash(std::string path) {
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

// Whether it only leads down from a directory, as most do.
bool is_plain(const std::string& typed) {
  return !typed.empty() && !contains("/~$.", typed.substr(0, 1)) && !typed.ends_with('/') && !contains(typed, "/.") &&
         !contains(typed, "//");
}

// A file that is not named from the flow's directory appears in the job under the last part of its name.
StagedFile parse_flow_file(const std::string& typed, const SubmitContext& context) {
  StagedFile file;
  if (contains(typed, ":/") || contains(typed, "@/")) {
    file = parse_staged_file(typed, context);
  } else if (is_plain(typed) && context.directory != "/") {
    return {.job_path = typed, .path = context.directory + "/" + typed};
  } else {
    const std::filesystem::path path =
        without_last_slash(std::filesystem::path(absolute_path(typed, context)).lexically_normal());
    const bool is_near = is_within(path.string(), context.directory) || typed.find_first_of("/~$") != 0;
    file = {.job_path = is_near ? path.lexically_relative(context.directory) : path.filename(), .path = path};
  }
  file.path = without_last_slash(file.path);
  file.job_path = without_last_slash(file.job_path);
  if (is_within(context.directory,
                without_last_slash((std::filesystem::path(context.directory) / file.job_path).lexically_normal()))) {
    throw BadValue("it is the flow's own directory, or holds it");
  }
  return file;
}

void check_value_names(const auto& values) {
  for (const auto& [name, value] : values) {
    if (!is_value_name(name)) throw Error(one_line(name) + " cannot name a value: use letters, digits and _");
    if (is_word_among(name, "IN OUT IFS PWD UID") || name.starts_with("cjs_") || name.starts_with("PBS_"))
      throw Error(name + " cannot name a value: the job has a variable of that name");
  }
}

// One of the steps that an entry of the description stands for.
struct Item {
  StringMap values;
  std::string suffix;  // of its name
  std::optional<StagedFile> file;
};

class Planner {
 public:
  Planner(const FlowDescription& flow, const SubmitContext& context, const FileLookup& files)
      : flow_(flow), context_(context), files_(files) {
    plan_.description = {flow.file, flow.directory, flow.file.empty() ? flow.steps : std::vector<Step>(),
                         flow.keep, flow.replicas,  flow.values,
                         flow.logs};
  }

  FlowPlan make() {
    check_value_names(flow_.values);
    explain("logs",
            [&] { plan_.logs = parse_flow_file(flow_.logs.empty() ? kDefaultLogs : flow_.logs, context_).path; });
    // A pattern in `each` sees what the other steps make, and of those with such a pattern, the ones above it.
    for (const bool by_pattern : {false, true}) {
      for (std::size_t entry = 0; entry < flow_.steps.size(); ++entry) {
        if (flow_.steps[entry].each_file.empty() != by_pattern) add_steps(entry);
      }
    }
    for (std::size_t step = 0; step < steps_.size(); ++step) explain(steps_[step].label, [&] { link(step); });
    for (std::size_t index = 0; index < flow_.keep.size(); ++index) {
      const std::string line = index < flow_.keep_lines.size() ? flow_.keep_lines[index] + ": " : "";
      explain(line + "keep: " + one_line(flow_.keep[index]), [&] { keep(flow_.keep[index]); });
    }
    plan_.leftovers.assign(leftovers_.begin(), leftovers_.end());
    put_in_order(plan_);
    return std::move(plan_);
  }

 private:
  using Makers = std::map<std::string, std::pair<int, int>, std::less<>>;

  template <class Work>
  static void explain(const std::string& what, const Work& work) {
    try {
      work();
    } catch (const BadValue& mistake) {
      throw Error(one_line(what) + ": " + mistake.what());
    } catch (const Error& error) {
      throw Error(one_line(what) + ": " + error.what());
    }
  }

  std::string label_of(std::size_t entry, const std::string& name) const {
    return (entry < flow_.step_lines.size() ? flow_.step_lines[entry] + ": " : "") + "step " +
           (name.empty() ? std::to_string(entry + 1) : one_line(name));
  }

  void add_steps(std::size_t entry) {
    const Step& step = flow_.steps[entry];
    std::vector<Item> items;
    explain(label_of(entry, step.name), [&] {
      if (step.name.empty() || step.script.empty() == step.run.empty())
        throw Error("it needs a `name`, and either a `script` or `run`");
      if ((step.replicas != 0 ? step.replicas : flow_.replicas) < 1) throw Error("replicas must be at least 1");
      items = items_of(step);
    });
    for (Item& item : items) {
      PlannedStep& planned = steps_.emplace_back(PlannedStep{.name = step.name + item.suffix, .family = step.name});
      planned.label = label_of(entry, planned.name);
      planned.values = std::move(item.values);
      planned.replicas = step.replicas != 0 ? step.replicas : flow_.replicas;
      if (item.file) planned.in.push_back({.file = *item.file, .kind = Kind::item});
      entries_.push_back(&step);
      explain(planned.label, [&] {
        if (!names_.insert(planned.name).second) throw Error("another step has this name");
        jobs_.assign(step, planned);
        for (const std::string& typed : step.out) explain(typed, [&] { add_output(typed); });
      });
    }
  }

  std::vector<Item> items_of(const Step& step) {
    check_value_names(step.values);
    check_value_names(step.each);
    std::vector<Item> items{{step.values}};
    if (!step.each_file.empty()) explain("each: " + step.each_file, [&] { items = items_by_pattern(step); });
    for (const auto& [name, values] : step.each) {
      if (values.empty()) throw Error("each: " + name + " has no items");
      if (items.front().values.contains(name)) throw Error("each: " + name + " has a value already");
      refuse_more_steps(items.size() * values.size());
      std::vector<Item> combined;
      for (const Item& item : items) {
        for (const std::string& value : values) {
          combined.push_back(item);
          combined.back().values[name] = value;
          combined.back().suffix += "." + value;
        }
      }
      items = std::move(combined);
    }
    refuse_more_steps(items.size());
    return items;
  }

  void refuse_more_steps(std::size_t more) const {
    if (steps_.size() + more > kMaxSteps) throw Error(fmt::format("a flow has at most {} steps", kMaxSteps));
  }

  std::vector<Item> items_by_pattern(const Step& step) {
    StringMap known = step.values;
    known.insert(flow_.values.begin(), flow_.values.end());
    std::vector<std::string> names = names_in(step.each_file);
    std::erase_if(names, [&](const std::string& name) { return known.contains(name); });
    if (names.empty()) throw BadValue("name the part that varies, as in data/{sample}.txt");
    // The values come first, since one may be the start of the path.
    for (const std::string& name : names) known[name] = "{" + name + "}";
    const StagedFile place = parse_flow_file(with_values(step.each_file, known, {}), context_);
    const std::string top = place.cluster.empty() && is_within(place.path, flow_.directory) ? flow_.directory : "";
    const ItemPattern pattern("{cjs_top}" + place.path.substr(top.size()), {{"cjs_top", top}});
    std::vector<Item> items;
    for (const std::string& path : matches_of(place.cluster, pattern.for_glob())) {
      const std::optional<StringMap> values = pattern.values_in(path);
      if (!values) continue;
      check_value_names(*values);
      Item& item = items.emplace_back(Item{step.values, "", match_as_file(place, path)});
      item.values.insert(values->begin(), values->end());
      for (const std::string& name : names) item.suffix += "." + item.values[name];
    }
    if (items.empty()) throw BadValue(nothing_matches(place));
    return items;
  }

  static std::string nothing_matches(const StagedFile& place) {
    return place.cluster.empty() ? "no step makes a file like that, and there is none but from earlier runs"
                                 : "no step makes a file like that, and a cluster's own files are not searched";
  }

  StagedFile match_as_file(const StagedFile& pattern, const std::string& path) const {
    const bool is_near =
        pattern.cluster.empty() && (is_within(path, flow_.directory) || pattern.job_path.starts_with("../"));
    return {is_near ? path_from_flow(path) : name_of(path), pattern.cluster, path};
  }

  std::string path_from_flow(const std::string& path) const {
    if (flow_.directory != "/" && is_within(path, flow_.directory) && path != flow_.directory)
      return path.substr(flow_.directory.size() + 1);
    return std::filesystem::path(path).lexically_relative(flow_.directory);
  }

  // The outputs whose keys start so.
  std::vector<std::pair<std::string, std::pair<int, int>>> made_from(const std::string& start) const {
    const auto begin = makers_.lower_bound(start);
    return {begin,
            std::find_if(begin, makers_.end(), [&](const auto& made) { return !made.first.starts_with(start); })};
  }

  bool holds_outputs(const StagedFile& directory) const {
    const std::string start = file_key(directory) + "/";
    const auto first = makers_.lower_bound(start);
    return first != makers_.end() && first->first.starts_with(start);
  }

  // What a clean run would find: the steps' outputs, and the files here that no run has made.
  std::set<std::string> matches_of(const std::string& cluster, const std::string& pattern) {
    const std::string start = fixed_start(pattern);
    refuse_part_of_output({.cluster = cluster, .path = start.substr(0, start.rfind('/')) + "/" + name_of(pattern)});
    std::set<std::string> paths;
    for (const auto& [key, maker] : made_from(cluster + ":" + start)) {
      if (auto part = matching_part(pattern, key.substr(cluster.size() + 1))) paths.insert(std::move(*part));
    }
    if (!cluster.empty()) return paths;
    for (std::string& path : files_.matching(pattern)) {
      if (paths.contains(path) || is_within(path, plan_.logs) || name_of(path).starts_with(kFlowFolderPrefix)) continue;
      (files_.is_result(path) ? leftovers_ : paths).insert(std::move(path));
    }
    return paths;
  }

  void add_output(const std::string& typed) {
    PlannedStep& step = steps_.back();
    const StagedFile file = parse_flow_file(with_values(typed, step.values, flow_.values), context_);
    refuse_logs(file);
    for (const PlannedOutput& other : step.out) {
      if (other.file.job_path == file.job_path) throw BadValue(same_name_in_job(other.file));
    }
    const auto [known, is_new] = makers_.try_emplace(file_key(file), steps_.size() - 1, step.out.size());
    if (!is_new) throw BadValue("it is also made by step " + steps_[known->second.first].name);
    count_file();
    step.out.push_back({file});
  }

  std::string same_name_in_job(const StagedFile& other) const {
    return fmt::format("{} is {} in the job too; rename one, as NAME@PLACE", file_label(plan_, other), other.job_path);
  }

  void refuse_logs(const StagedFile& file) const {
    if (file.cluster.empty() && (is_within(file.path, plan_.logs) || is_within(plan_.logs, file.path)))
      throw BadValue("the flow's logs are kept there; give them another folder with `logs`");
  }

  void count_file() {
    if (++file_count_ > kMaxFlowFiles)
      throw BadValue(fmt::format("a flow's steps have at most {} files in all", kMaxFlowFiles));
  }

  void refuse_part_of_output(const StagedFile& file) const {
    const std::string whole = file_key(file);
    for (std::string_view key = whole; contains(key, "/");) {
      key = key.substr(0, key.rfind('/'));
      const auto maker = makers_.find(key);
      if (maker == makers_.end()) continue;
      const PlannedStep& other = steps_[maker->second.first];
      throw BadValue(fmt::format("{} is inside {}, which step {} makes; name the whole directory",
                                 file_label(plan_, file), file_label(plan_, other.out[maker->second.second].file),
                                 other.name));
    }
  }

  void link(std::size_t index) {
    step_ = static_cast<int>(index);
    PlannedStep& step = steps_[index];
    for (const PlannedOutput& output : step.out) refuse_part_of_output(output.file);
    in_job_.clear();
    words_.clear();
    for (const PlannedInput& item : std::exchange(step.in, {})) add_named(item.file, Kind::item);
    for (const std::string& typed : entries_[index]->in) explain(typed, [&] { add_typed(typed); });
    const auto has_word = [](const std::string& word, const PlannedInput& input) {
      return word == input.file.job_path;
    };
    if (!std::ranges::equal(words_, step.in, has_word)) step.in_words = words_;
    for (const PlannedOutput& output : step.out) {
      const auto input = in_job_.find(output.file.job_path);
      if (input != in_job_.end() && input->second != file_key(output.file))
        throw BadValue(
            fmt::format("an input and an output are both {} in the job; rename one, as NAME@PLACE", input->first));
    }
  }

  void add_typed(const std::string& typed) {
    const StringMap& values = steps_[step_].values;
    const StagedFile file = parse_flow_file(with_values(typed, values, flow_.values), context_);
    const bool is_pattern = has_wildcards(typed) && !makers_.contains(file_key(file)) &&
                            (!file.cluster.empty() || files_.matching(as_literal_pattern(file.path)).empty());
    if (!is_pattern) return add_named(file, Kind::named);
    std::size_t count = 0;
    for (const std::string& path : matches_of(file.cluster, pattern_of(typed, values))) {
      const StagedFile match = match_as_file(file, path);
      if (is_own_output(match)) continue;
      ++count;
      add_named(match, Kind::gathered);
    }
    if (count == 0) throw BadValue(nothing_matches(file));
  }

  // Only what the user typed may have wildcards, and not the flow's directory or a value.
  std::string pattern_of(const std::string& typed, const StringMap& values) const {
    SubmitContext literal{.directory = as_literal_pattern(context_.directory), .host = context_.host};
    if (const auto home = context_.environment.find("HOME"); home != context_.environment.end())
      literal.environment["HOME"] = as_literal_pattern(home->second);
    return parse_flow_file(with_values(typed, values, flow_.values, true), literal).path;
  }

  bool is_own_output(const StagedFile& file) const {
    const auto maker = makers_.find(file_key(file));
    return maker != makers_.end() && maker->second.first == step_;
  }

  void add_named(const StagedFile& file, Kind kind) {
    refuse_part_of_output(file);
    refuse_logs(file);
    const auto [known, is_new] = in_job_.try_emplace(file.job_path, file_key(file));
    if (!is_new && known->second == file_key(file)) return;
    if (!is_new)
      throw BadValue(fmt::format("another input is {} in the job too; rename one, as NAME@PLACE", file.job_path));
    const bool is_mixed = holds_outputs(file) || (kind == Kind::gathered && file.cluster.empty() &&
                                                  !makers_.contains(file_key(file)) && files_.holds_results(file.path));
    const std::size_t before = steps_[step_].in.size();
    is_mixed ? add_contents(file) : add_input(file, kind);
    if (kind != Kind::gathered || steps_[step_].in.size() > before) words_.push_back(file.job_path);
  }

  // A directory in which steps make files stands for those, and for whatever else in it no run has made.
  void add_contents(const StagedFile& directory) {
    const auto inside = [&](const std::string& path) {
      return StagedFile{directory.job_path + path.substr(directory.path.size()), directory.cluster, path};
    };
    if (!directory.cluster.empty()) {
      add_input(directory, Kind::named);
      for (const auto& [key, maker] : made_from(file_key(directory) + "/")) {
        if (maker.first != step_) add_input(inside(key.substr(directory.cluster.size() + 1)), Kind::awaited);
      }
      return;
    }
    std::set<std::string> paths;
    for (const char* entries : {"/*", "/.[!.]*", "/..?*"})
      paths.merge(matches_of("", as_literal_pattern(directory.path) + entries));
    for (const std::string& path : paths) {
      const StagedFile file = inside(path);
      if (is_own_output(file) || !in_job_.try_emplace(file.job_path, file_key(file)).second) continue;
      const bool is_mixed = holds_outputs(file) || (!makers_.contains(file_key(file)) && files_.holds_results(path));
      is_mixed ? add_contents(file) : add_input(file, Kind::gathered);
    }
  }

  // A file that was given a place of its own goes there, even if another step reads it. So does one that is gathered,
  // or else one changed item would have all the others made again.
  void add_input(const StagedFile& file, Kind kind) {
    count_file();
    PlannedInput& input = steps_[step_].in.emplace_back(PlannedInput{.file = file, .kind = kind});
    const auto maker = makers_.find(file_key(file));
    if (maker == makers_.end()) return;
    std::tie(input.maker, input.output) = maker->second;
    PlannedOutput& output = steps_[input.maker].out[input.output];
    if (kind == Kind::gathered) {
      output.is_kept = true;
    } else {
      output.is_intermediate = output.file.cluster.empty() && file_label(plan_, output.file) == output.file.job_path;
    }
  }

  void keep(const std::string& typed) {
    const StagedFile file = parse_flow_file(typed, context_);
    std::string pattern = as_literal_pattern(file.path);
    if (!makers_.contains(file_key(file))) {
      StringMap stars;
      for (const std::string& name : names_in(typed)) {
        if (!flow_.values.contains(name)) stars[name] = "*";
      }
      pattern = pattern_of(with_values(typed, stars, flow_.values), {});
    }
    bool is_made = false;
    for (const auto& [key, maker] : made_from(file.cluster + ":" + fixed_start(pattern))) {
      if (!matching_part(pattern, key.substr(file.cluster.size() + 1))) continue;
      is_made = steps_[maker.first].out[maker.second].is_kept = true;
    }
    if (!is_made) throw BadValue("no step makes it");
  }

  const FlowDescription& flow_;
  const SubmitContext& context_;
  const FileLookup& files_;
  FlowPlan plan_;
  std::vector<PlannedStep>& steps_ = plan_.steps;
  SharedJobs jobs_{plan_, context_};
  std::vector<const Step*> entries_;  // for each step
  std::unordered_set<std::string> names_;
  Makers makers_;  // by file_key(): the step, and which of its outputs
  std::set<std::string> leftovers_;
  std::size_t file_count_ = 0;

  // Of the step that is being linked.
  int step_ = 0;
  std::unordered_map<std::string, std::string> in_job_;
  std::vector<std::string> words_;
};

}  // namespace

FlowPlan make_plan(const FlowDescription& description, const SubmitContext& context, const FileLookup& files) {
  if (description.steps.empty()) throw Error("a flow needs at least one step");
  return Planner(description, context, files).make();
}

std::string script_of(const FlowPlan& plan, const PlannedStep& step) {
  return plan.jobs[step.shared].spec.script + (step.commands < 0 ? "" : plan.commands[step.commands]);
}

std::string file_label(const FlowPlan& plan, const StagedFile& file) {
  const std::string& directory = plan.description.directory;
  if (!file.cluster.empty()) return file_key(file);
  if (directory != "/" && file.path != directory && is_within(file.path, directory))
    return file.path.substr(directory.size() + 1);
  const std::string near = std::filesystem::path(file.path).lexically_relative(directory);
  return near == file.job_path || !near.starts_with("../") ? near : file.path;
}

}  // namespace cjs
