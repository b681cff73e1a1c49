#include "adapters/slurm_request.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/scheduler.hpp"
#include "base/text.hpp"
#include "job/sbatch_options.hpp"
#include "job/sbatch_size.hpp"

namespace cjs::adapters {
namespace {

Words slurm_size(const TaskLayout& layout) {
  const Chunk& chunk = layout.chunk;
  Words words{fmt::format("--ntasks={}", chunk.count * layout.tasks_per_chunk),
              fmt::format("--cpus-per-task={}", chunk.cpus / layout.tasks_per_chunk)};
  if (layout.node_each) {
    words.push_back(fmt::format("--nodes={}", chunk.count));
    words.push_back(fmt::format("--ntasks-per-node={}", layout.tasks_per_chunk));
  }
  if (chunk.memory_bytes > 0) {
    words.push_back(layout.node_each
                        ? fmt::format("--mem={}M", in_units(chunk.memory_bytes, kMebibyte))
                        : fmt::format("--mem-per-cpu={}M", in_units(chunk.memory_bytes, kMebibyte * chunk.cpus)));
  }
  return words;
}

bool is_for_size(const std::string& option) { return role_of_sbatch_option(option) == SbatchRole::size; }

std::string gpu_type_of(const Chunk& chunk) {
  return chunk.other.contains("gpu_type") ? chunk.other.at("gpu_type") : "";
}

GpuRequest gpus_in(const std::string& name, const std::string& value) {
  return name == "gres" ? parse_gres(value) : parse_gpu_list(value);
}

// With the type of GPU as the cluster's `resources` have left it.
std::string with_gpu_type(const std::string& name, const std::string& value, const Chunk& chunk) {
  const GpuRequest asked = gpus_in(name, value);
  const std::string type = gpu_type_of(chunk);
  if (asked.type.empty() || asked.count == 0 || asked.type == type) return value;
  return fmt::format("{}{}{}{}", name == "gres" ? "gpu:" : "", type, type.empty() ? "" : ":", asked.count);
}

// The job's own options, less the amounts that the cluster's `resources` have dropped or renamed.
OptionLists own_options(const SiteRequest& request, const Chunk& chunk) {
  OptionLists options;
  const bool has_size = has_own_size(request);
  for (const auto& [name, value] : request.sbatch_options) {
    const bool names_gpus = is_one_of(name, {"gres", "gpus", "gpus-per-node", "gpus-per-task"});
    const bool is_dropped = name.starts_with("mem") ? chunk.memory_bytes == 0 && value != "0M" && name != "mem-per-gpu"
                                                    : names_gpus && chunk.gpus == 0 && gpus_in(name, value).count > 0;
    if (name == "constraint" || is_dropped || (is_for_size(name) && !has_size)) continue;
    options[name] = {names_gpus ? with_gpu_type(name, value, chunk) : value};
  }
  return options;
}

// In the order in which the script named them.
void order_features(const StringMap& given, Words& features) {
  const auto constraint = given.find("constraint");
  if (constraint == given.end()) return;
  const Words order = split(constraint->second, '&');
  std::ranges::stable_sort(features, {}, [&](const std::string& name) { return std::ranges::find(order, name); });
}

// The site's own resources, by the sbatch option that takes them.
OptionLists slurm_extras(const SiteRequest& request, const Chunk& chunk) {
  OptionLists options = own_options(request, chunk);
  const std::string type = gpu_type_of(chunk);
  if (chunk.gpus > 0 && !has_own_size(request))
    options["gres"].push_back(fmt::format("gpu:{}{}{}", type, type.empty() ? "" : ":", chunk.gpus));
  for (const auto& [name, value] : chunk.other) {
    if (name == "gpu_type") continue;
    options[is_property(value) ? "constraint"
            : name == "host"   ? "nodelist"
                               : name]
        .push_back(is_property(value) ? name : value);
  }
  for (const auto& [name, value] : beyond_process_limits(request.resources)) {
    if (name != "pmem") {
      options[name].push_back(value);
    } else if (chunk.memory_bytes == 0) {
      const std::int64_t bytes = bytes_in(value);
      options["mem-per-cpu"].push_back(bytes > 0 ? fmt::format("{}M", in_units(bytes, kMebibyte)) : value);
    }
  }
  if (options.contains("constraint")) order_features(request.sbatch_options, options["constraint"]);
  return options;
}

std::string all_features(const Words& constraints) {
  Words terms;
  for (const std::string& constraint : constraints) {
    const bool is_choice =
        constraints.size() > 1 && contains(constraint, "|") && constraint.find_first_of("[(") == constraint.npos;
    const std::string term = is_choice ? "(" + constraint + ")" : constraint;
    if (std::ranges::count(terms, term) == 0) terms.push_back(term);
  }
  return join(terms, "&");
}

// Of NAME:COUNT items. Where both name one thing, the job's counts.
std::string joined_lists(const Words& of_entry, const Words& of_job) {
  const auto name_in = [](const std::string& item) { return item.substr(0, item.find(':')); };
  const Words asked = split(join(of_job, ","), ',');
  Words items = split(join(of_entry, ","), ',');
  std::erase_if(items, [&](const std::string& item) { return std::ranges::count(asked, name_in(item), name_in) > 0; });
  return join(items + of_job, ",");
}

}  // namespace

TaskLayout::TaskLayout(const Resources& resources)
    : chunk(uniform_chunk(resources).value_or(on_one_node(resources))),
      node_each(chunk.count == 1 || is_scattered(resources) || chunk.gpus > 0),
      tasks_per_chunk(node_each && chunk.cpus % node_lines(chunk) == 0 ? node_lines(chunk) : 1) {}

bool has_own_size(const SiteRequest& request) {
  const auto names_size = [](const auto& option) { return is_for_size(option.first); };
  const bool is_filled_in = request.resources.whole_nodes && !request.resources.chunks.at(0).default_cpus &&
                            sbatch_size(request.sbatch_options).chunks.at(0).default_cpus;
  return std::ranges::any_of(request.sbatch_options, names_size) && !is_filled_in;
}

Words slurm_options(const SiteRequest& request, const OptionLists& of_entry) {
  const TaskLayout layout(request.resources);
  const bool names_no_size =
      request.dialect == Dialect::slurm ? !request.resources.sized : has_default_size(request.resources);
  Words words = names_no_size || has_own_size(request) ? Words{} : slurm_size(layout);
  if (!request.queue.empty() && !request.sbatch_options.contains("partition"))
    words.push_back("--partition=" + request.queue);
  if (!charged_to(request).empty()) words.push_back("--account=" + charged_to(request));
  if (request.resources.walltime > 0) words.push_back(fmt::format("--time={}", (request.resources.walltime + 59) / 60));
  if (is_exclusive(request.resources) && !has_own_size(request)) words.emplace_back("--exclusive");
  if (request.priority < 0 && !request.sbatch_options.contains("nice"))
    words.push_back(fmt::format("--nice={}", -request.priority));
  OptionLists extras = slurm_extras(request, layout.chunk);
  for (const std::string& word : request.dialect == Dialect::slurm ? request.native_options : Words{}) {
    if (word == "--time=0" && request.resources.walltime > 0) continue;  // qalter has given it a limit
    const auto equals = std::min(word.find('='), word.size());
    Words& values = extras[word.substr(2, equals - 2)];
    if (!word.starts_with("--constraint=")) values.clear();
    values.push_back(word.substr(std::min(equals + 1, word.size())));
  }
  for (const auto& [name, values] : extras) {
    const Words site = of_entry.contains(name) ? of_entry.at(name) : Words{};
    words.push_back(sbatch_word(name, name == "constraint" ? all_features(site + values) : joined_lists(site, values)));
  }
  return words;
}

}  // namespace cjs::adapters
