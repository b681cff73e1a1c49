#include "route/sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "job/sbatch_size.hpp"
#include "job/values.hpp"
#include "route/limits.hpp"
#include "route/rename.hpp"

namespace cjs {
namespace {

bool leaves_cpus(const Resources& resources) { return std::ranges::any_of(resources.chunks, &Chunk::default_cpus); }

// As PBS itself would have it, but that each rank and thread has a CPU.
std::int64_t least_cpus(const Chunk& chunk) {
  return std::max<std::int64_t>(chunk.ranks, 1) * std::max<std::int64_t>(chunk.threads, 1);
}

// A job may name more ranks than CPUs, and then means to.
std::int64_t room_for_ranks(const Resources& resources) {
  std::int64_t room = 0;
  for (const Chunk& chunk : resources.chunks) room += chunk.count * std::max(chunk.cpus, chunk.ranks);
  return room;
}

Resources as_written(Resources resources) {
  for (Chunk& chunk : resources.chunks) {
    if (chunk.default_cpus) chunk.cpus = least_cpus(chunk);
  }
  return resources;
}

bool shows_larger_size(const Resources& written) {
  const Launch& launch = written.launch;
  const std::int64_t threads = std::max<std::int64_t>(launch.ranks, 1) * launch.threads;
  return written.whole_nodes || std::max(launch.ranks, threads) > room_for_ranks(written);
}

bool counts_on_its_site(const JobSpec& job) {
  const Resources& resources = job.resources;
  return leaves_cpus(resources) && (!resources.totals || shows_larger_size(as_written(resources)));
}

// A cluster that the job may have been written for.
struct Home {
  const ClusterConfig* cluster;
  DefaultChunk size;
};

std::vector<Home> homes_of(const JobSpec& job, const Config& config) {
  std::vector<Home> homes;
  for (const ClusterConfig& cluster : config.clusters) {
    if (cluster.default_chunks.empty() || traits_of(cluster).dialect != job.dialect) continue;
    for (const Destination& to : job.destinations.empty() ? std::vector<Destination>(1) : job.destinations) {
      const std::string& ours = to.queue.empty() ? kDefaultQueue : to.queue;
      const bool is_mapped = cluster.queues && cluster.queues->contains(ours);
      if (!to.queue.empty() && cluster.queues && !is_mapped) continue;
      const bool is_default = to.queue.empty() && (!is_mapped || cluster.queues->at(ours) == ours);
      const DefaultChunk size = default_chunk_in(cluster, is_default  ? ""
                                                          : is_mapped ? cluster.queues->at(ours)
                                                                      : ours);
      if (size.cpus > 0) homes.push_back({&cluster, size});
    }
  }
  return homes;
}

// Nothing unless they agree on the CPUs.
std::optional<DefaultChunk> size_at(const std::vector<Home>& homes) {
  if (homes.empty()) return std::nullopt;
  DefaultChunk size = homes[0].size;
  for (const Home& home : homes) {
    if (home.size.cpus != size.cpus) return std::nullopt;
    size = {size.cpus, std::max(size.gpus, home.size.gpus), std::max(size.memory_bytes, home.size.memory_bytes),
            size.whole_node || home.size.whole_node};
  }
  return size;
}

void scatter(Resources& resources) {
  if (resources.chunk_count() == 1 || has_placing(resources, "pack")) return;
  std::vector<std::string> words{"scatter"};
  for (const std::string& word : split(resources.place, ':')) {
    if (word != "free" && !word.ends_with("scatter")) words.push_back(word);
  }
  resources.place = join(words, ":");
}

void give_cpus(Resources& resources, std::int64_t cpus) {
  for (Chunk& chunk : resources.chunks) {
    if (chunk.default_cpus) chunk.cpus = std::max(cpus, chunk.ranks);
  }
}

// Launchers take the room for ranks from the scheduler. A script that counts the node file's lines would be misled.
void name_ranks(Resources& resources) {
  const Launch& launch = resources.launch;
  Chunk& chunk = resources.chunks[0];
  if (launch.program.empty() || resources.chunks.size() > 1 || chunk.ranks > 0) return;
  if (launch.reads_node_file && !resources.totals) return;
  const std::int64_t each = std::max(launch.ranks_per_node, divide_up(launch.ranks, chunk.count));
  const std::int64_t all = chunk.cpus / std::max<std::int64_t>({launch.threads, chunk.threads, 1});
  chunk.ranks = std::min(each > 0 ? each : all, chunk.cpus);
}

void spell_out(Resources& resources, const DefaultChunk& size) {
  give_cpus(resources, size.cpus);
  for (Chunk& chunk : resources.chunks) {
    if (!std::exchange(chunk.default_cpus, false)) continue;
    if (chunk.gpus == 0) chunk.gpus = size.gpus;
    if (chunk.memory_bytes == 0) chunk.memory_bytes = size.memory_bytes;
  }
  if (size.whole_node) scatter(resources);
  resources.sized = resources.whole_nodes = true;
  name_ranks(resources);
}

// For a job that names no queue, any that the site may move it to.
std::int64_t surveyed_cpus(const Survey& survey, const std::string& queue) {
  std::int64_t cpus = 0;
  for (const QueueInfo& info : survey.queues) {
    if (queue.empty() || info.name == queue) cpus = std::max(cpus, info.default_chunk.cpus);
  }
  return cpus;
}

NodeSize largest_node(const ClusterConfig& cluster, const DefaultChunk& own, const std::optional<Survey>& survey) {
  if (own.whole_node) return {own.cpus, own.gpus};
  NodeSize largest;
  if (!survey || !traits_of(cluster).has_queue) return largest;
  for (const NodeInfo& node : survey->nodes)
    largest = {std::max(largest.cpus, node.cpus), std::max(largest.gpus, node.gpus)};
  return largest;
}

// Resources and options by which a site counts something other than chunks: Cray's processing elements, NEC's vector
// engines, and whatever a port of classic NQS has.
bool is_sized_in_other_words(const JobSpec& job, const ClusterConfig& cluster) {
  const auto is_vector = [](const std::string& word) { return word.starts_with("--ve"); };
  const auto passes = [&](const char* name) {
    return job.resources.other.contains(name) &&
           !(cluster.resources.contains(name) && cluster.resources.at(name).empty());
  };
  return passes("mppwidth") || passes("mppnodes") || passes("size") ||
         std::ranges::any_of(job.native_options, is_vector) ||
         (job.dialect == Dialect::nqs && !job.native_options.empty());
}

std::string how_to_name_cpus(Dialect dialect) {
  switch (dialect) {
    case Dialect::torque:
      return "-l nodes=N:ppn=CPUS";
    case Dialect::nqsv:
      return "-l cpunum_job=CPUS";
    case Dialect::nqs:
      return "-c CPUS";
    case Dialect::slurm:
      return "--ntasks or --cpus-per-task";
    case Dialect::pbspro:
      break;
  }
  return "-l select=N:ncpus=CPUS";
}

class Sizer {
 public:
  Sizer(const JobSpec& job, const ClusterConfig& cluster, const std::string& queue, const std::optional<Survey>& survey)
      : job_(job),
        cluster_(cluster),
        queue_(queue),
        survey_(survey ? &*survey : nullptr),
        own_(default_chunk_in(cluster, queue)),
        is_own_kind_(traits_of(cluster).dialect == job.dialect),
        resources_(as_written(spread_over_nodes(job, largest_node(cluster, own_, survey)))) {}

  const Resources& resources() const { return resources_; }

  std::optional<Route> fit(const Config& config) {
    const bool leaves_nodes_open = spread_over_nodes(job_, {1, 1}).chunk_count() > job_.resources.chunk_count();
    if (leaves_nodes_open && !is_own_kind_ && traits_of(cluster_).lists_queues && !survey_ && !own_.whole_node)
      return not_surveyed();
    if (counts_on_its_site(job_)) {
      if (auto against = fill_in(homes_of(job_, config))) return against;
    }
    if (!is_own_kind_) {
      for (Chunk& chunk : resources_.chunks) chunk.default_cpus = false;
    }
    if (auto against = check_ranks()) return against;
    // Some sites count a rank for each CPU unless told otherwise.
    if (!is_own_kind_ && !resources_.totals && resources_.launch.ranks > resources_.chunk_count())
      name_ranks(resources_);
    // Slurm's tasks may fall unevenly on nodes, the first of which has most. NQSV's logical hosts are all alike.
    if (job_.dialect == Dialect::slurm && traits_of(cluster_).dialect == Dialect::nqsv && has_its_sbatch_size(job_)) {
      resources_.chunks[0].count = resources_.chunk_count();
      resources_.chunks.resize(1);
    }
    return resources_.totals && resources_.sized ? spread_totals() : std::nullopt;
  }

 private:
  std::optional<Route> fill_in(const std::vector<Home>& homes) {
    const auto meant = size_at(homes);
    if (std::ranges::count(homes, &cluster_, &Home::cluster) > 0) {
      give_cpus(resources_, own_.cpus);
    } else if (meant) {
      spell_out(resources_, *meant);
    } else if (is_own_kind_ && homes.empty()) {
      if (const auto cpus = survey_ != nullptr ? surveyed_cpus(*survey_, queue_) : 0; cpus > 1)
        give_cpus(resources_, cpus);
    } else if (homes.empty() && !shows_larger_size(resources_)) {
      return std::nullopt;
    } else if (own_.whole_node) {
      spell_out(resources_, own_);
    } else if (is_exclusive() && resources_.launch.ranks > 0 && !resources_.whole_nodes) {
      spell_out(resources_, {divide_up(resources_.launch.ranks, resources_.chunk_count())});
    } else if (!is_sized_in_other_words(job_, cluster_)) {
      return homes.empty() ? unknown_size() : disputed_size(homes);
    }
    return std::nullopt;
  }

  bool is_exclusive() const { return contains(resources_.place, "excl"); }

  std::string what_it_starts() const {
    const Launch& launch = resources_.launch;
    const std::int64_t room = room_for_ranks(resources_);
    return fmt::format("the script starts {} ranks with {}, but would get {} CPU{}", launch.ranks, launch.program, room,
                       room == 1 ? "" : "s");
  }

  Route unknown_size() const {
    const bool is_short = resources_.launch.ranks > room_for_ranks(resources_);
    return {.reason = fmt::format("{}: give `whole_nodes` in the entry of the cluster that it was written for, or {}",
                                  is_short ? what_it_starts() : "the script leaves the size of a node to its site",
                                  how_to_name_cpus(job_.dialect))};
  }

  Route disputed_size(const std::vector<Home>& homes) const {
    std::vector<std::string> sizes;
    sizes.reserve(homes.size());
    for (const Home& home : homes) sizes.push_back(fmt::format("{} on {}", home.size.cpus, home.cluster->name));
    return {.reason =
                fmt::format("the script names no CPUs, which means {}: give `whole_nodes` in this entry too, or {}",
                            join(sizes, " but "), how_to_name_cpus(job_.dialect))};
  }

  std::optional<Route> check_ranks() {
    const std::int64_t ranks = resources_.launch.ranks;
    if (ranks <= room_for_ranks(resources_) || is_sized_in_other_words(job_, cluster_)) return std::nullopt;
    const std::int64_t each = divide_up(ranks, resources_.chunk_count());
    const bool has_node_each = resources_.chunk_count() == 1 || has_placing(resources_, "scatter");
    if (is_own_kind_ && own_.whole_node && has_node_each && each <= own_.cpus) return std::nullopt;
    // It has all of its nodes, which need only be large enough.
    const bool knows_nodes = survey_ != nullptr && !survey_->nodes.empty();
    if (is_exclusive() && resources_.chunks.size() == 1 &&
        (!knows_nodes || nodes_that_hold({.cpus = each}, survey_->nodes) > 0)) {
      if (!is_own_kind_) resources_.chunks[0].cpus = each;
      return std::nullopt;
    }
    if (!leaves_cpus(resources_) || own_.cpus > 0) {
      const std::string larger = leaves_cpus(job_.resources) ? "correct `whole_nodes`, " : "";
      return Route{.reason = fmt::format("{}: {}ask for more, or let them share with --oversubscribe", what_it_starts(),
                                         larger)};
    }
    if (survey_ == nullptr) return not_surveyed();
    const bool has_no_default = job_.dialect == Dialect::nqsv || job_.dialect == Dialect::nqs;
    return has_no_default && surveyed_cpus(*survey_, queue_) == 0 ? std::nullopt : std::optional(unknown_size());
  }

  static Route not_surveyed() {
    return {.verdict = Route::Verdict::unknown, .reason = "it has not yet said how large its nodes are"};
  }

  // Bare ncpus= and ngpus= are for the whole job, on as few nodes as will hold them.
  std::optional<Route> spread_totals() {
    const Chunk whole = resources_.chunks.at(0);
    const SchedulerTraits traits = traits_of(cluster_);
    const bool may_need_several = traits.lists_queues && whole.count == 1 && (whole.cpus > 1 || whole.gpus > 1);
    if (may_need_several && survey_ == nullptr && !own_.whole_node) return not_surveyed();
    if (may_need_several && !whole.default_cpus) {
      resources_.chunks[0] = in_parts(whole, nodes_for(whole));
      scatter(resources_);
    }
    if (!is_own_kind_ || resources_.chunk_count() > 1) name_ranks(resources_);
    return std::nullopt;
  }

  static Chunk in_parts(Chunk chunk, std::int64_t parts) {
    chunk.count = parts;
    for (std::int64_t* amount : {&chunk.cpus, &chunk.ranks, &chunk.gpus, &chunk.memory_bytes})
      *amount = divide_up(*amount, parts);
    return chunk;
  }

  // 1 if no number will do.
  std::int64_t nodes_for(const Chunk& whole) const {
    const std::int64_t most = std::max(whole.cpus, whole.gpus);
    const std::int64_t node_cpus = own_.whole_node          ? own_.cpus
                                   : survey_->nodes.empty() ? surveyed_cpus(*survey_, queue_)
                                                            : 0;
    if (node_cpus > 0)
      return std::max(divide_up(whole.cpus, node_cpus), own_.gpus > 0 ? divide_up(whole.gpus, own_.gpus) : 1);
    const auto fits = [&](const Chunk& part) { return nodes_that_hold(part, survey_->nodes) >= part.count; };
    if (fits({.cpus = whole.cpus, .gpus = whole.gpus})) return 1;
    for (std::int64_t parts = 2; parts <= std::min(most, std::ssize(survey_->nodes)); ++parts) {
      if (!fits(in_parts(whole, parts))) continue;
      // One node more is better than CPUs that were not asked for.
      const bool next_is_even = whole.cpus % parts != 0 && whole.cpus % (parts + 1) == 0;
      return next_is_even && fits(in_parts(whole, parts + 1)) ? parts + 1 : parts;
    }
    return 1;
  }

  const JobSpec& job_;
  const ClusterConfig& cluster_;
  const std::string& queue_;
  const Survey* survey_;  // null until it has answered
  DefaultChunk own_;
  bool is_own_kind_;
  Resources resources_;
};

}  // namespace

void settle_size(const Config& config, JobSpec& job) {
  job.resources = as_written(job.resources);
  if (!counts_on_its_site(job)) return;
  if (const auto meant = size_at(homes_of(job, config))) give_cpus(job.resources, meant->cpus);
  if (job.resource_list.contains("ncpus"))
    job.resource_list["ncpus"] = std::to_string(job.resources.total(&Chunk::cpus));
}

std::optional<Route> fit_size(const JobSpec& job, const ClusterConfig& cluster, const Config& config,
                              const std::optional<Survey>& survey, SiteRequest& request) {
  Sizer sizer(job, cluster, request.queue, survey);
  auto against = sizer.fit(config);
  request.resources = site_resources(cluster.resources, sizer.resources());
  return against;
}

Resources size_given(const JobSpec& job, const ClusterConfig& cluster, const Config& config,
                     const std::optional<Survey>& survey, const std::string& queue) {
  Sizer sizer(job, cluster, queue, survey);
  if (sizer.fit(config)) return job.resources;
  Resources given = sizer.resources();
  for (Chunk& chunk : given.chunks) {
    if (chunk.default_cpus && chunk.gpus == 0 && counts_on_its_site(job))
      chunk.gpus = default_chunk_in(cluster, queue).gpus;
  }
  return given;
}

}  // namespace cjs
