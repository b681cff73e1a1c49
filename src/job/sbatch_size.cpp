#include "job/sbatch_size.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/sbatch_options.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

std::int64_t largest_share(std::int64_t amount, std::int64_t parts) { return (amount + parts - 1) / parts; }

void add_gpus(GpuRequest& request, const std::vector<std::string>& type_and_count) {
  const bool has_count = !type_and_count.empty() && parse_integer(type_and_count.back());
  if (type_and_count.size() > (has_count ? 2U : 1U) || std::ranges::count(type_and_count, "") > 0)
    throw BadValue("write GPUs as a count, or as TYPE:COUNT");
  const std::string type = type_and_count.size() == (has_count ? 2U : 1U) ? type_and_count[0] : "";
  request.is_plain = request.is_plain && request.count == 0;
  request.type = request.count == 0 ? type : "";
  request.count += has_count ? parse_count(type_and_count.back(), kMostSbatchCount) : 1;
  if (request.count > kMostSbatchCount) throw BadValue(fmt::format("the limit is {} GPUs", kMostSbatchCount));
}

class TaskSizes {
 public:
  explicit TaskSizes(const StringMap& options) : options_(options) {
    if (per_node_.count == 0) per_node_ = parse_gres(text("gres"));
    if (tasks_ == 0 && tasks_per_node_ == 0 && per_task_.count > 0) tasks_ = in_all_.count / per_task_.count;
    if (tasks_ == 0 && tasks_per_gpu_ > 0) tasks_ = tasks_per_gpu_ * in_all_.count;
  }

  Resources resources(NodeSize node) const {
    const bool is_exclusive = (has("exclusive") && text("exclusive") != "oversubscribe") || text("mem") == "0M" ||
                              text("mem-per-cpu") == "0M";
    const bool by_node = has("nodes") || tasks_per_node_ > 0 || has("mem") || has("mincpus") || is_exclusive ||
                         per_node_.count > 0 || in_all_.count > 0 || tasks_per_gpu_ > 0 || has("overcommit");
    const std::int64_t parts = by_node ? nodes(node) : std::max<std::int64_t>(tasks_, 1);
    const std::int64_t tasks = tasks_ > 0 ? tasks_ : parts * tasks_on_each_node();
    if (tasks > kMostSbatchCount * 10 || parts > kMostSbatchCount) throw BadValue("that is too many tasks or nodes");
    Resources resources{.chunks = {}, .sized = true};
    if (tasks % parts > 0) resources.chunks.push_back(chunk(tasks % parts, tasks / parts + 1, parts));
    resources.chunks.push_back(chunk(parts - tasks % parts, tasks / parts, parts));
    std::vector<std::string> place;
    if (by_node && parts > 1) place.emplace_back("scatter");
    if (is_exclusive) place.emplace_back("excl");
    resources.place = join(place, ":");
    const bool names_cpus = tasks_ > 0 || tasks_per_node_ > 0 || tasks_per_gpu_ > 0 || has("cpus-per-task") ||
                            has("cpus-per-gpu") || has("mincpus");
    resources.chunks[0].default_cpus = !names_cpus && (has("nodes") || is_exclusive);
    return resources;
  }

 private:
  bool has(const std::string& name) const { return options_.contains(name); }
  std::string text(const std::string& name) const { return has(name) ? options_.at(name) : ""; }
  std::int64_t count(const std::string& name) const { return parse_integer(text(name)).value_or(0); }
  std::int64_t bytes(const std::string& name) const { return has(name) ? parse_slurm_memory(text(name)) : 0; }

  std::int64_t tasks_on_each_node() const {
    return std::max<std::int64_t>({1, tasks_per_node_, tasks_per_gpu_ * per_node_.count});
  }

  std::int64_t nodes(NodeSize node) const {
    const auto range = split(text("nodes"), '-');
    std::int64_t least = range.empty() ? 1 : parse_integer(range.front()).value_or(1);
    std::int64_t most = range.empty() ? kMostSbatchCount : parse_integer(range.back()).value_or(1);
    if (tasks_ > 0) most = std::min(most, tasks_);
    if (tasks_per_node_ > 0) least = std::max(least, largest_share(tasks_, tasks_per_node_));
    if (per_node_.count > 0) least = std::max(least, in_all_.count / per_node_.count);
    if (node.gpus > 0) least = std::max(least, largest_share(in_all_.count, node.gpus));
    std::int64_t tasks_that_fit = node.cpus > 0 && !has("overcommit") ? node.cpus / cpus_per_task_ : tasks_;
    if (node.gpus > 0 && per_task_.count > 0) tasks_that_fit = std::min(tasks_that_fit, node.gpus / per_task_.count);
    if (tasks_that_fit > 0) least = std::max(least, largest_share(tasks_, tasks_that_fit));
    return std::min(least, most);
  }

  Chunk chunk(std::int64_t count_of_them, std::int64_t tasks, std::int64_t parts) const {
    Chunk chunk{.count = count_of_them, .ranks = tasks, .threads = count("cpus-per-task")};
    chunk.gpus = std::max({per_node_.count, tasks * per_task_.count, largest_share(in_all_.count, parts),
                           tasks_per_gpu_ > 0 ? largest_share(tasks, tasks_per_gpu_) : 0});
    if (chunk.gpus > kMostSbatchCount) throw BadValue("that is too many GPUs");
    chunk.cpus = std::max(
        {(has("overcommit") ? 1 : tasks) * cpus_per_task_, chunk.gpus * count("cpus-per-gpu"), count("mincpus")});
    if (chunk.cpus > kMostSbatchCount) throw BadValue("that is too many CPUs");
    const std::int64_t each = bytes("mem") + bytes("mem-per-cpu") + bytes("mem-per-gpu");  // only one is given
    const std::int64_t times = has("mem") ? 1 : has("mem-per-cpu") ? chunk.cpus : chunk.gpus;
    if (times > 0 && each > (std::int64_t{1} << 60) / times / parts) throw BadValue("the limit is 1024P of memory");
    chunk.memory_bytes = each * times;
    for (const GpuRequest* gpus : {&per_node_, &per_task_, &in_all_}) {
      if (!gpus->type.empty() && gpus->count > 0) chunk.other["gpu_type"] = gpus->type;
    }
    return chunk;
  }

  const StringMap& options_;
  std::int64_t tasks_ = count("ntasks");  // 0: as many as the nodes take
  std::int64_t tasks_per_node_ = count("ntasks-per-node");
  std::int64_t tasks_per_gpu_ = count("ntasks-per-gpu");
  std::int64_t cpus_per_task_ = std::max<std::int64_t>(count("cpus-per-task"), 1);
  GpuRequest per_node_ = parse_gpu_list(text("gpus-per-node"));
  GpuRequest per_task_ = parse_gpu_list(text("gpus-per-task"));
  GpuRequest in_all_ = parse_gpu_list(text("gpus"));
};

bool is_size_option(const StringMap::value_type& option) {
  return role_of_sbatch_option(option.first) == SbatchRole::size;
}

}  // namespace

GpuRequest parse_gpu_list(std::string_view text) {
  GpuRequest request;
  for (const std::string& item : split(text, ',')) add_gpus(request, split(item, ':'));
  return request;
}

GpuRequest parse_gres(std::string_view text) {
  GpuRequest request;
  for (const std::string& item : split(text, ',')) {
    auto parts = split(item.starts_with("gres:") || item.starts_with("gres/") ? item.substr(5) : item, ':');
    if (parts.empty() || lower(item) == "none") continue;
    const bool is_gpu = parts[0] == "gpu";
    parts.erase(parts.begin());
    is_gpu ? add_gpus(request, parts) : void(request.is_plain = false);
  }
  return request;
}

Resources sbatch_size(const StringMap& options, NodeSize node) {
  return std::ranges::any_of(options, is_size_option) ? TaskSizes(options).resources(node) : Resources();
}

bool has_its_sbatch_size(const JobSpec& job) {
  const Resources given = sbatch_size(job.sbatch_options);
  const auto amounts = [](Chunk chunk) {
    chunk.other.clear();
    return chunk.default_cpus ? Chunk{.count = chunk.count, .default_cpus = true} : chunk;
  };
  const bool is_filled_in = job.resources.whole_nodes && given.chunks[0].default_cpus;
  return (is_filled_in || given.place == job.resources.place) &&
         std::ranges::equal(given.chunks, job.resources.chunks, {}, amounts, amounts);
}

Resources spread_over_nodes(const JobSpec& job, NodeSize node) {
  Resources resources = job.resources;
  if (job.dialect != Dialect::slurm || !has_its_sbatch_size(job)) return resources;
  try {
    Resources spread = sbatch_size(job.sbatch_options, node);
    if (spread.chunk_count() == resources.chunk_count()) return resources;
    for (Chunk& chunk : spread.chunks) chunk.other = resources.chunks.at(0).other;
    resources.chunks = std::move(spread.chunks);
    resources.place = spread.place;
    return resources;
  } catch (const BadValue&) {
    return resources;  // which such nodes cannot hold either
  }
}

StringMap sbatch_options_for_site(const JobSpec& job) {
  StringMap options = job.sbatch_options;
  if (options.empty()) return options;
  const bool has_size = has_its_sbatch_size(job);
  std::erase_if(options, [&](const auto& option) {
    const SbatchRole role = role_of_sbatch_option(option.first);
    return role != SbatchRole::harmless && !(role == SbatchRole::size && has_size) && option.first != "constraint";
  });
  // qalter may have changed these.
  if (!job.rerunnable) options.erase("requeue");
  if (options.contains("nice") && priority_for_nice(options["nice"]) != job.priority) options.erase("nice");
  // The site would signal the wrapper, which therefore keeps the time itself.
  if (options.contains("signal") && parse_slurm_signal(options["signal"]).batch_only) options.erase("signal");
  // cjs sends the other mail itself.
  const auto mail = job.sbatch_options.find("mail-type");
  std::vector<std::string> types;
  for (const std::string& type : split(mail == job.sbatch_options.end() ? "" : mail->second, ',')) {
    if (type == "REQUEUE" || type.starts_with("TIME_LIMIT_")) types.push_back(type);
  }
  if (!types.empty()) options["mail-type"] = join(types, ",");
  if (!types.empty() && !job.mail_users.empty()) options["mail-user"] = job.mail_users;
  return options;
}

}  // namespace cjs
