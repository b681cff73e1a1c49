#include "job/resources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "job/submission.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

// OpenPBS's exit statuses.
constexpr int kNotInSelect = 4;
constexpr int kBesideSelect = 5;
constexpr int kNodesBesideSelect = 6;
constexpr int kPlaceWithoutSelect = 7;
constexpr int kTwiceInChunk = 12;
constexpr int kIllegalResource = 166;
constexpr int kUnknownResource = 187;
constexpr int kBadNodes = 241;

constexpr std::int64_t kMaxAmount = 1'000'000;  // of chunks in a job, and of CPUs, ranks or GPUs in a chunk
constexpr std::int64_t kMaxJobBytes = std::int64_t{1} << 60;
constexpr std::int64_t kKilobyte = 1024;

constexpr std::string_view kChunkNames = "mem mpiprocs ncpus ngpus ompthreads";
constexpr std::string_view kJobWideNames = "cput nodes pcput place pmem pvmem select walltime";
constexpr std::string_view kSizeNames = "cpunum_job gpunum_job memsz_job nodect nodes place pmem procs select";
constexpr std::string_view kNqsvNames =
    "coresz_prc cpunum_job cputim_job cputim_prc datasz_prc elapstim_req filenum_prc filesz_prc gpunum_job memsz_job "
    "socknum_job stacksz_prc vecputim_prc vememsz_prc vmemsz_job vmemsz_prc";

bool is_among(const std::string& name, std::string_view names) { return std::ranges::count(split_words(names), name); }

Mistake illegal_resource(const std::string& what, const Option& option, std::string_view cause) {
  return {"Illegal attribute or resource value" + what, kIllegalResource, option.explain(cause)};
}

std::pair<std::string, std::string> name_and_value(std::string_view text) {
  const auto equals = text.find('=');
  return {resource_name(text.substr(0, equals)), std::string(equals == text.npos ? "" : text.substr(equals + 1))};
}

void check_place(const std::string& place) {
  for (const std::string& word : split(place, ':')) {
    if (word.starts_with("group=") || is_among(word, "free pack scatter vscatter excl exclhost shared")) continue;
    throw BadValue("use free, pack, scatter or vscatter, then :excl, :exclhost, :shared or :group=RESOURCE");
  }
}

class ResourceReader {
 public:
  ResourceReader(ResourceRequests requests, JobSpec& job) : requests_(std::move(requests)), job_(job) {}

  void read() {
    job_.resources = {};
    job_.resource_list = {};
    job_.resources.chunks.clear();
    read_walltime();
    refuse_misplaced();
    job_.resources.sized = true;
    if (const auto select = take("select")) {
      read_select(*select);
    } else if (has("place")) {
      throw Mistake(R"(Cannot have "place" without "select")", kPlaceWithoutSelect,
                    requests_.at("place").explain("add -l select=1"));
    } else if (has("nodes") || has("procs")) {
      read_torque();
    } else if (has("lhosts") || has("cpunum_job") || has("memsz_job") || has("gpunum_job") || has("process_memory")) {
      read_nqs();
    } else {
      read_totals();
    }
    if (take("exclusive") && !contains(job_.resources.place, "excl")) {
      set_place(job_.resources.place.empty() ? "excl" : job_.resources.place + ":excl");
    }
    if (take("wd", true) && job_.start_dir.empty()) job_.start_dir = job_.workdir;
    for (const auto& [name, option] : requests_) job_.resource_list[name] = job_.resources.other[name] = option.value;
    list_totals();
  }

 private:
  bool has(const std::string& name) const { return requests_.contains(name); }

  // As in OpenPBS, a resource with no value is not asked for.
  std::optional<Option> take(const std::string& name, bool may_be_bare = false) {
    auto request = requests_.extract(name);
    if (!request || (request.mapped().value.empty() && !may_be_bare)) return std::nullopt;
    return std::move(request.mapped());
  }

  template <class Parse>
  static auto parsed(const std::string& name, const Option& option, Parse parse) {
    try {
      return parse(option.value);
    } catch (const BadValue& bad) {
      throw illegal_resource(" Resource_List." + name, option, bad.what());
    }
  }

  std::optional<std::int64_t> take_count(const std::string& name) {
    const auto option = take(name);
    if (!option) return std::nullopt;
    return parsed(name, *option, [](const std::string& text) { return parse_count(text, kMaxAmount); });
  }

  std::optional<Size> take_size(const std::string& name) {
    const auto option = take_limit(name);
    return option ? std::optional(parsed(name, *option, parse_size)) : std::nullopt;
  }

  // NQS gives a limit as "maximum,warning". Only NQSV can send the warning.
  std::optional<Option> take_limit(const std::string& name) {
    auto option = take(name);
    if (!option || !contains(option->value, ",") || job_.dialect < Dialect::nqsv) return option;
    if (job_.dialect == Dialect::nqsv) {
      job_.native_options.insert(job_.native_options.end(), {"-l", fmt::format(R"({}="{}")", name, option->value)});
    }
    option->value.erase(option->value.find(','));
    return option;
  }

  // Otherwise it would be taken for a site's own resource, and some cluster would call it unknown.
  void refuse_misplaced() const {
    if (!has("ppn")) return;
    throw Mistake("Unknown resource Resource_List.ppn", kUnknownResource,
                  requests_.at("ppn").explain("it is part of nodes=, after a colon: nodes=2:ppn=8"));
  }

  void set_place(const std::string& place) { job_.resource_list["place"] = job_.resources.place = place; }

  void read_walltime() {
    // The last one given wins: a limit per process stands in only where the job has none.
    for (const std::string name : {"process_time", "elapstim_req", "walltime"}) {
      const auto option = take_limit(name);
      if (!option) continue;
      job_.resources.walltime = parsed(name, *option, parse_duration);
      job_.resource_list["walltime"] = format_duration(job_.resources.walltime);
    }
  }

  void read_select(const Option& select) {
    for (const auto& [name, option] : requests_) {
      if (is_among(name, kChunkNames) || is_among(name, "arch host vmem vnode cpunum_job gpunum_job memsz_job")) {
        throw Mistake(R"("-lresource=" cannot be used with "select" or "place", resource is: )" + name, kBesideSelect,
                      option.explain("put it in the chunk, as in select=1:ncpus=4:mem=8gb"));
      }
      if (is_among(name, "nodes procs lhosts")) {
        throw Mistake("Cannot be used with select or place: " + name, kNodesBesideSelect,
                      option.explain("the size is already given by select=" + select.value));
      }
    }
    for (const std::string& chunk : split(select.value, '+')) add_chunk(read_chunk(chunk, select), select);
    job_.resource_list["select"] = select.value;
    job_.resource_list["place"] = "free";
    if (const auto place = take("place")) {
      parsed("place", *place, check_place);
      set_place(place->value);
    }
  }

  Chunk read_chunk(const std::string& text, const Option& select) {
    const auto parts = split(text, ':');
    if (parts.empty()) throw illegal_resource("", select, "a chunk is empty");
    Chunk chunk{.default_cpus = true};
    std::set<std::string> seen;
    for (const std::string& part : parts) {
      const auto [name, value] = name_and_value(part);
      const bool is_count = &part == parts.data() && !contains(part, "=");
      if (is_among(name, kJobWideNames)) {
        throw Mistake(R"(Resource invalid in "select" specification: )" + name, kNotInSelect,
                      select.explain("it belongs to the whole job: give it a -l of its own"));
      }
      if (name == "ppn" || name == "procs") {
        throw Mistake("Unknown resource: " + name, kUnknownResource,
                      select.explain("that is Torque's word; in select=, write ncpus=8:mpiprocs=8"));
      }
      if (!seen.insert(name).second) {
        throw Mistake("duplicated resource within a section of a select specification, resource is: " + name,
                      kTwiceInChunk, select.explain("give each resource once, and join chunks with +"));
      }
      try {
        if (is_count) {
          chunk.count = parse_count(part, kMaxAmount);
        } else {
          set_amount(chunk, name, value);
        }
      } catch (const BadValue& bad) {
        throw illegal_resource(is_count ? "" : " select." + name, select, bad.what());
      }
    }
    return chunk;
  }

  void set_amount(Chunk& chunk, const std::string& name, const std::string& value) {
    if (name == "ncpus") {
      chunk.cpus = parse_count(value, kMaxAmount);
      chunk.default_cpus = false;
    } else if (name == "mpiprocs") {
      chunk.ranks = parse_count(value, kMaxAmount);
    } else if (name == "ompthreads") {
      chunk.threads = parse_count(value, kMaxAmount);
    } else if (name == "ngpus") {
      chunk.gpus = parse_count(value, kMaxAmount);
    } else if (name == "mem") {
      set_memory(chunk, parse_size(value));
    } else if (name.empty() || value.empty()) {
      throw BadValue("write a chunk as COUNT:NAME=VALUE:NAME=VALUE");
    } else {
      chunk.other[name] = value;
    }
  }

  void set_memory(Chunk& chunk, Size size) {
    chunk.memory_bytes = size.bytes;
    memory_unit_ = std::min(memory_unit_.value_or(size.unit), size.unit);
  }

  void add_chunk(Chunk chunk, const Option& source) {
    if (chunk.count == 0) throw illegal_resource("", source, "a job needs at least one chunk");
    chunks_ += chunk.count;
    if (chunks_ > kMaxAmount) throw illegal_resource("", source, fmt::format("the limit is {} chunks", kMaxAmount));
    if (chunk.memory_bytes > (kMaxJobBytes - bytes_) / chunk.count) {
      throw illegal_resource("", source, "the limit is 1024pb of memory");
    }
    bytes_ += chunk.count * chunk.memory_bytes;
    cpus_asked_ += chunk.count * chunk.cpus;
    // PBS lets a chunk have no CPU; other schedulers do not.
    chunk.cpus = std::max<std::int64_t>(chunk.cpus, 1);
    job_.resources.chunks.push_back(std::move(chunk));
  }

  // COUNT or HOST, then :ppn=N, :gpus=N and :PROPERTY. A chunk's amounts, such as :mem=, mean what they do in select=.
  Chunk read_node(const std::string& text) {
    const auto parts = split(text, ':');
    if (parts.empty() || std::ranges::count(parts, "") > 0) throw BadValue("write it as nodes=COUNT:ppn=CPUS");
    Chunk chunk{.default_cpus = true};
    std::int64_t cpus_per_rank = 1;
    if (parts[0].find_first_not_of("0123456789") == std::string::npos) {
      chunk.count = parse_count(parts[0], kMaxAmount);
    } else {
      chunk.other["host"] = parts[0];
    }
    for (std::size_t at = 1; at < parts.size(); ++at) {
      const auto [name, value] = name_and_value(parts[at]);
      if (name == "ppn") {
        set_amount(chunk, "mpiprocs", value);
        if (chunk.ranks == 0) throw BadValue("a job needs at least one node and one CPU");
      } else if (name == "cpp") {
        cpus_per_rank = parse_count(value, kMaxAmount);
      } else if (name == "gpus" || is_among(name, kChunkNames)) {
        set_amount(chunk, name == "gpus" ? "ngpus" : name, value);
      } else if (is_among(name, kJobWideNames) || name == "vmem") {
        throw BadValue(fmt::format("{} belongs to the whole job: put a comma before it, not a colon", name));
      } else {
        chunk.other[name] = value;
      }
    }
    if (chunk.ranks > 0 || cpus_per_rank != 1) {
      chunk.cpus = std::max(chunk.cpus, std::min(std::max<std::int64_t>(chunk.ranks, 1) * cpus_per_rank, kMaxAmount));
      chunk.default_cpus = false;
    }
    if (chunk.count == 0 || chunk.cpus == 0) throw BadValue("a job needs at least one node and one CPU");
    return chunk;
  }

  // What follows a # is for all the nodes.
  std::vector<Chunk> read_nodes(const Option& source) {
    const auto parts = split(source.value, '#');
    std::string common;
    for (std::size_t at = 1; at < parts.size(); ++at) {
      if (parts[at] == "excl") {
        requests_["exclusive"] = source;
      } else if (parts[at] != "shared") {
        common += ":" + parts[at];
      }
    }
    std::vector<Chunk> chunks;
    for (const std::string& node : split(parts.empty() ? "" : parts[0], '+'))
      chunks.push_back(read_node(node + common));
    return chunks;
  }

  void read_torque() {
    const std::string form = has("nodes") ? "nodes" : "procs";
    const Option source = *take(form, true);
    std::vector<Chunk> chunks;
    std::int64_t count = 0;
    try {
      if (form == "procs") chunks.push_back({.count = parse_count(source.value, kMaxAmount), .ranks = 1});
      if (form == "nodes") chunks = read_nodes(source);
      for (const Chunk& chunk : chunks) count += chunk.count;
      if (count == 0) throw BadValue("a job needs at least one node and one CPU");
    } catch (const BadValue& bad) {
      throw Mistake("node(s) specification error", kBadNodes, source.explain(bad.what()));
    }
    job_.resource_list[form] = source.value;

    // These are for the whole job, but pmem, which is for each process.
    const auto cpus = take_count("ncpus");
    const auto gpus = take_count("ngpus");
    const auto ranks = take_count("mpiprocs");
    const auto threads = take_count("ompthreads");
    auto memory = take_size("mem");
    const auto per_process = take_size("pmem");
    if (!memory && !per_process) memory = take_size("vmem");
    for (Chunk& chunk : chunks) {
      if (cpus) chunk.cpus = std::max(chunk.cpus, divide_up(*cpus, count));
      if (cpus) chunk.default_cpus = false;
      if (ranks) chunk.ranks = divide_up(*ranks, count);
      if (threads) chunk.threads = *threads;
      if (gpus) chunk.gpus = std::max(chunk.gpus, divide_up(*gpus, count));
      if (memory || per_process) {
        const std::int64_t share = memory ? divide_up(memory->bytes, count) : 0;
        const std::int64_t each = per_process ? std::min(per_process->bytes, kMaxJobBytes / chunk.cpus) : 0;
        const std::int64_t most = std::max({share, each * chunk.cpus, chunk.memory_bytes});
        set_memory(chunk, {divide_up(most, kKilobyte) * kKilobyte, kKilobyte});
      }
      add_chunk(chunk, source);
    }
    list_select();
    job_.resource_list["place"] = form == "nodes" ? "scatter" : "free";
    if (form == "nodes" && count > 1) set_place("scatter");
  }

  void read_nqs() {
    const Option source = has("lhosts") ? requests_.at("lhosts") : Option{"-b"};
    Chunk chunk{.count = take_count("lhosts").value_or(1)};
    const auto cpus = std::max(take_count("cpunum_job"), take_count("ncpus"));
    chunk.cpus = cpus.value_or(1);
    chunk.default_cpus = !cpus;
    chunk.gpus = std::max(take_count("gpunum_job"), take_count("ngpus")).value_or(0);
    chunk.ranks = take_count("mpiprocs").value_or(0);
    chunk.threads = take_count("ompthreads").value_or(0);
    // A limit per process stands in only where the job has none.
    const auto each = take_size("process_memory");
    for (const std::string name : {"mem", "memsz_job"}) {
      if (const auto size = take_size(name); size && size->bytes > chunk.memory_bytes) set_memory(chunk, *size);
    }
    if (const std::int64_t processes = std::max<std::int64_t>(chunk.cpus, 1); each && chunk.memory_bytes == 0) {
      set_memory(chunk, {std::min(each->bytes, kMaxJobBytes / processes) * processes, each->unit});
    }
    add_chunk(chunk, source);
    list_select();
    job_.resource_list["place"] = "scatter";
    if (chunk.count > 1) set_place("scatter");
  }

  void read_totals() {
    Chunk chunk{.default_cpus = true};
    StringMap select{{"ncpus", "1"}};
    for (const std::string& name : split_words(kChunkNames)) {
      const auto option = take(name);
      if (!option) continue;
      parsed(name, *option, [&](const std::string& value) { set_amount(chunk, name, value); });
      select[name] = name == "mem" ? format_size(parse_size(option->value)) : option->value;
      job_.resources.totals = true;
    }
    job_.resources.sized = job_.resources.totals;
    add_chunk(job_.resources.totals ? chunk : Chunk{}, Option{"-l"});
    std::string& text = job_.resource_list["select"] = "1";
    for (const auto& [name, value] : select) text += fmt::format(":{}={}", name, value);
    job_.resource_list["place"] = "pack";
  }

  // The select that OpenPBS would make of an older form.
  void list_select() {
    std::vector<std::string> texts;
    for (const Chunk& chunk : job_.resources.chunks) {
      std::string& text = texts.emplace_back(fmt::format("{}:ncpus={}", chunk.count, chunk.cpus));
      if (chunk.memory_bytes > 0) text += fmt::format(":mem={}KB", divide_up(chunk.memory_bytes, kKilobyte));
      if (chunk.ranks > 0) text += fmt::format(":mpiprocs={}", chunk.ranks);
      if (chunk.gpus > 0) text += fmt::format(":ngpus={}", chunk.gpus);
      for (const auto& [name, value] : chunk.other) text += fmt::format(":{}={}", name, value.empty() ? "True" : value);
    }
    job_.resource_list["select"] = join(texts, "+");
  }

  void list_totals() {
    StringMap& list = job_.resource_list;
    list["nodect"] = std::to_string(chunks_);
    list["ncpus"] = std::to_string(cpus_asked_);
    if (memory_unit_) list["mem"] = format_size({bytes_, *memory_unit_});
    if (const auto ranks = job_.resources.total(&Chunk::ranks)) list["mpiprocs"] = std::to_string(ranks);
    if (const auto gpus = job_.resources.total(&Chunk::gpus)) list["ngpus"] = std::to_string(gpus);
  }

  ResourceRequests requests_;
  JobSpec& job_;
  std::int64_t chunks_ = 0;
  std::int64_t cpus_asked_ = 0;
  std::int64_t bytes_ = 0;
  std::optional<std::int64_t> memory_unit_;  // the smallest that was used
};

bool names_no_size(const Resources& resources) {
  return !resources.sized && (resources.chunks == Resources().chunks || resources.chunks.at(0).default_cpus);
}

// The requests that give a job its present size, in the form that `changes` uses.
StringMap present_size(const JobSpec& job, const ResourceRequests& changes) {
  const auto changed = [&](std::string_view names) {
    return std::ranges::any_of(changes, [&](const auto& change) { return is_among(change.first, names); });
  };
  std::string_view names = "select";
  if (changed("select")) {
    names = "";
  } else if (changed("cpunum_job gpunum_job memsz_job")) {
    const Chunk& node = job.resources.chunks.at(0);
    return {{"lhosts", std::to_string(node.count)},
            {"cpunum_job", node.default_cpus ? "" : std::to_string(node.cpus)},
            {"gpunum_job", std::to_string(node.gpus)},
            {"memsz_job", node.memory_bytes > 0 ? format_size(exact_size(node.memory_bytes)) : ""}};
  } else if (changed("nodes procs")) {
    names = "mem";
  } else if (job.resource_list.contains("nodes") || job.resource_list.contains("procs")) {
    names = "nodes procs mem";
  } else if (job.resources.totals || names_no_size(job.resources)) {
    names = changed("place") ? "select" : job.resources.totals ? kChunkNames : "";
  }
  StringMap size;
  for (const auto& [name, value] : job.resource_list) {
    if (is_among(name, names)) size[name] = value;
  }
  if (!job.resources.place.empty() && (changed("select") || size.contains("select"))) {
    size["place"] = job.resources.place;
  } else if (contains(job.resources.place, "excl")) {
    size["exclusive"] = "true";
  }
  return size;
}

}  // namespace

std::string resource_name(std::string_view typed) {
  const std::string name = lower(trim(typed));
  const bool ours = is_among(name, kChunkNames) || is_among(name, kJobWideNames) || is_among(name, "gpus ppn procs wd");
  return ours ? name : std::string(trim(typed));
}

std::optional<Dialect> dialect_of_resource(const std::string& name) {
  if (is_among(name, kNqsvNames)) return Dialect::nqsv;
  if (name == "nodes" || name == "procs") return Dialect::torque;
  return std::nullopt;
}

void set_resources(ResourceRequests requests, JobSpec& job) { ResourceReader(std::move(requests), job).read(); }

void change_resources(const ResourceRequests& changes, JobSpec& job) {
  const bool resized = std::ranges::any_of(changes, [](const auto& change) {
    return is_among(change.first, kChunkNames) || is_among(change.first, kSizeNames);
  });
  const JobSpec before = job;
  StringMap present = resized ? present_size(job, changes) : StringMap{};
  present.insert(job.resources.other.begin(), job.resources.other.end());
  if (job.resources.walltime > 0 && !changes.contains("elapstim_req")) {
    present["walltime"] = format_duration(job.resources.walltime);
  }
  ResourceRequests requests = changes;
  for (const auto& [name, value] : present) requests.emplace(name, Option{"-l " + name, value});
  set_resources(std::move(requests), job);
  job.resources.launch = before.resources.launch;
  job.resources.whole_nodes = before.resources.whole_nodes;
  if (resized) return;
  job.resources.chunks = before.resources.chunks;
  job.resources.place = before.resources.place;
  job.resources.totals = before.resources.totals;
  job.resources.sized = before.resources.sized;
  for (const auto& [name, value] : before.resource_list) {
    if (is_among(name, kChunkNames) || is_among(name, kSizeNames)) job.resource_list[name] = value;
  }
}

}  // namespace cjs
