#include "flow/engine/blueprint.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/mentions.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

// Each job's record has the list.
constexpr std::size_t kMaxLeftOut = 1000;
// A directory that has nothing but so many hidden files is left out whole.
constexpr std::size_t kManyFiles = 100;

void add_text(std::string& text, const StringMap& values) {
  for (const auto& [name, value] : values) text.append(name).append("=").append(value) += '\0';
}

bool is_program(const std::string& path) {
  const auto dot = path.rfind('.');
  return dot != std::string::npos &&
         is_word_among(path.substr(dot + 1), "py sh bash R r pl rb jl awk sed m lua tcl js jar gp");
}

// So that a script is read once, for all the steps that have it.
std::string stand_in_for(const std::string& value_name) { return "cjs-value-" + value_name + "-"; }

std::vector<std::string> files_read_by(const JobSpec& job) {
  std::set<std::string> read;
  std::set<std::string> written;
  for (const Mention& mention : mentions_of(job)) {
    if (mention.is_clusters || has_wildcard(mention.pattern)) continue;
    std::string path = unescaped(mention.pattern);
    if (!is_within(path, job.workdir) || path == job.workdir) continue;
    if (mention.use == Mention::Use::overwrite || mention.use == Mention::Use::append) {
      written.insert(std::move(path));
    } else if (mention.use == Mention::Use::read || is_program(path)) {
      read.insert(std::move(path));
    }
  }
  std::vector<std::string> paths;
  std::ranges::set_difference(read, written, std::back_inserter(paths));
  return paths;
}

}  // namespace

const Blueprint::Script& Blueprint::script_for(const PlannedStep& step) const {
  const std::lock_guard lock(mutex_);
  const auto [known, is_new] = scripts_.try_emplace({step.shared, step.commands});
  if (!is_new) return known->second;
  const SharedJob& shared = plan().jobs[step.shared];
  JobSpec job{.script = script_of(plan(), step), .workdir = shared.spec.workdir, .start_dir = shared.spec.start_dir};
  job.variables = plan().description.values;
  for (const auto& value : step.values) job.variables[value.first] = stand_in_for(value.first);
  std::string options = join(shared.options, {"\0", 1}) + '\0';
  add_text(options, shared.spec.variables);
  return known->second = {digest_of(job.script), digest_of(options), files_read_by(job)};
}

std::vector<std::string> Blueprint::read_by(const PlannedStep& step) const {
  std::vector<std::string> paths;
  for (std::string path : script_for(step).reads) {
    for (const auto& [name, value] : step.values) path = replace_all(path, stand_in_for(name), value);
    path = path_from("/", path);
    if (is_within(path, directory()) && std::ranges::count(paths, path) == 0) paths.push_back(std::move(path));
  }
  return paths;
}

Causes Blueprint::recipe_of(const PlannedStep& step) const {
  const Script& script = script_for(step);
  std::string values;
  add_text(values, plan().description.values);
  add_text(values, step.values);
  return {script.digest, script.options, values.empty() ? "" : digest_of(values)};
}

void Blueprint::find_hidden() const {
  std::call_once(hidden_found_, [&] {
    hidden_.insert(plan().leftovers.begin(), plan().leftovers.end());
    if (!plan().logs.empty()) hidden_.insert(plan().logs);
    for (const PlannedStep& step : plan().steps) {
      for (const PlannedOutput& output : step.out) {
        if (output.file.cluster.empty()) hidden_.insert(output.file.path);
      }
      for (const PlannedInput& input : step.in) {
        if (input.kind == PlannedInput::Kind::item && input.file.cluster.empty())
          items_[step.family].insert(input.file.path);
      }
    }
  });
}

bool Blueprint::hides(const PlannedStep& step, const std::string& path) const {
  find_hidden();
  const auto items = items_.find(step.family);
  return hidden_.contains(path) || (items != items_.end() && items->second.contains(path));
}

std::vector<std::string> Blueprint::find_left_out(const PlannedStep& step) const {
  // The directories come deepest first, so one that is left out can count for its parent.
  std::map<std::string, std::set<std::string>, std::greater<>> by_directory;
  const auto add = [&](const std::string& path) { by_directory[parent_of(path)].insert(path); };
  std::ranges::for_each(hidden_, add);
  if (items_.contains(step.family)) std::ranges::for_each(items_.at(step.family), add);
  std::vector<std::string> paths;
  for (const auto& [parent, hidden] : by_directory) {
    bool is_all_hidden = hidden.size() >= kManyFiles && parent != directory() && is_within(parent, directory());
    std::error_code absent;
    for (std::filesystem::directory_iterator entry(parent, absent), end; is_all_hidden && !absent && entry != end;
         entry.increment(absent))
      is_all_hidden = hidden.contains(entry->path());
    if (is_all_hidden) {
      add(parent);
    } else {
      paths.insert(paths.end(), hidden.begin(), hidden.end());
    }
  }
  // What a pattern in the script must not find comes first.
  std::stable_partition(paths.begin(), paths.end(), [&](const std::string& path) {
    return !hidden_.contains(path) ? by_directory.contains(path)
                                   : path == plan().logs || std::ranges::binary_search(plan().leftovers, path);
  });
  paths.resize(std::min(paths.size(), kMaxLeftOut));
  return paths;
}

std::vector<std::string> Blueprint::left_out_for(const PlannedStep& step) const {
  find_hidden();
  const std::lock_guard lock(mutex_);
  const auto [known, is_new] = left_out_.try_emplace(items_.contains(step.family) ? step.family : "");
  if (is_new) known->second = find_left_out(step);
  std::vector<std::string> paths = known->second;
  for (const PlannedOutput& output : step.out) paths.push_back(path_from(directory(), output.file.job_path));
  return paths;
}

}  // namespace cjs
