// Torque counts nodes and the CPUs on each, and knows nothing of ranks.
#include <fmt/format.h>

#include <algorithm>

#include "adapters/kinds.hpp"
#include "adapters/pbs_family.hpp"
#include "base/text.hpp"

namespace cjs::adapters {
namespace {

bool asks_the_same(const Chunk& one, const Chunk& other) {
  return one.cpus == other.cpus && one.gpus == other.gpus && one.other == other.other && !one.other.contains("host");
}

// The parts of nodes=A+B may be put on one node, where the job sticks in state R. So chunks that must have a node each
// are made alike, unless that would double the job.
std::vector<Chunk> torque_chunks(const SiteRequest& request) {
  const Resources& resources = request.resources;
  if (has_place(resources, "pack")) return {on_one_node(resources)};
  if (!is_scattered(resources) || request.dialect == Dialect::torque) return resources.chunks;
  std::vector<Chunk> alike = resources.chunks;
  const std::int64_t cpus = std::ranges::max(alike, {}, &Chunk::cpus).cpus;
  for (Chunk& chunk : alike) chunk.cpus = cpus;
  const bool will_do = cpus * resources.chunk_count() < 2 * resources.total(&Chunk::cpus) &&
                       std::ranges::all_of(alike, [&](const Chunk& chunk) { return asks_the_same(chunk, alike[0]); });
  return will_do ? alike : resources.chunks;
}

std::string torque_node(const Chunk& chunk) {
  const auto host = chunk.other.find("host");
  const std::int64_t on_each = host == chunk.other.end() ? 1 : chunk.count;
  std::string text = host == chunk.other.end() ? std::to_string(chunk.count) : host->second;
  if (!chunk.default_cpus || on_each > 1) text += fmt::format(":ppn={}", chunk.cpus * on_each);
  if (chunk.gpus > 0) text += fmt::format(":gpus={}", chunk.gpus * on_each);
  for (const auto& [name, value] : chunk.other) {
    if (name != "host") text += is_property(value) ? ":" + name : fmt::format(":{}={}", name, value);
  }
  return text;
}

// Only Maui and Moab run a job that asks for `procs`, so it is used only where the script itself does.
std::string torque_size(const SiteRequest& request) {
  const Resources& resources = request.resources;
  std::vector<Chunk> chunks;
  for (const Chunk& chunk : torque_chunks(request)) {
    if (chunks.empty() || !asks_the_same(chunks.back(), chunk)) {
      chunks.push_back(chunk);
    } else {
      chunks.back().count += chunk.count;
    }
  }
  const bool loose_cpus = chunks.size() == 1 && chunks[0].count > 1 && chunks[0].cpus == 1 && chunks[0].gpus == 0 &&
                          chunks[0].other.empty() && !is_scattered(resources);
  if (loose_cpus && request.dialect == Dialect::torque) return fmt::format("procs={}", chunks[0].count);
  Words nodes;
  std::ranges::transform(chunks, std::back_inserter(nodes), torque_node);
  return "nodes=" + join(nodes, "+");
}

class Torque final : public PbsFamily {
 public:
  using PbsFamily::PbsFamily;

  Objection cannot_express(const SiteRequest& request) const override {
    return first_of({objection_to_text(request, ",'\"\\"), objection_to_grouping(request.resources),
                     objection_to_options(request, Dialect::torque)});
  }

  // `-m n` still lets mail about a failed or deleted job through. `-m p` does not, but older releases lack it.
  std::string submit_command(const SiteRequest& request, const std::string& token,
                             const std::string& directory) const override {
    const std::string submit = qsub_function("submit", request, token, directory);
    const std::string quiet = " '-m p -k n' '-m n -k n'";
    if (request.resources.chunk_count() == 1 || is_scattered(request.resources))
      return submit_script(directory, submit + "pbs_submit submit" + quiet);
    // nodes=4 needs four nodes. If there are fewer, chunks that may share a node are asked for as one: nodes=1+1+1+1
    // would be accepted, but can leave the job stuck in state R.
    SiteRequest packed = request;
    packed.resources.place += ":pack";
    return submit_script(directory, submit + qsub_function("packed", packed, token, directory) +
                                        "pbs_submit_either '[1-9]*cannot locate feasible nodes*' submit packed" +
                                        quiet);
  }

  // Torque's node file has a line per CPU. Where that is not a line per rank, the wrapper is made to write its own.
  std::string job_prelude(const SiteRequest& request) const override {
    const std::vector<Chunk> chunks = torque_chunks(request);
    const bool fits = std::ranges::all_of(chunks, [](const Chunk& chunk) {
      return (chunk.default_cpus && chunk.ranks == 0) || node_lines(chunk) == chunk.cpus;
    });
    Words shapes;
    for (const Chunk& chunk : chunks)
      shapes.push_back(fmt::format("{} {} {}", chunk.count, chunk.cpus, node_lines(chunk)));

    return Prelude{
        .setup = fmt::format("cjs_torque_nodes=${{PBS_NODEFILE-}}\n{}", fits ? "" : "unset PBS_NODEFILE\n"),
        .remote_id = "$PBS_JOBID",
        .queue = "${PBS_QUEUE-}",
        .nodefile = with_functions("torque_node_file " + sh_quote(join(shapes, " "))),
        .each_node = fmt::format("{}PBS_NODEFILE=$cjs_torque_nodes {} -u \"$@\"", preamble(), call("pbsdsh"))}
        .text();
  }

 private:
  Words not_passed_on(const SiteRequest& request) const override {
    return payers_but(request, {charged_to(request), request.group});
  }

  Words comment_options() const override { return {"-s"}; }

  // The node expands the path as a shell would, but for its spaces.
  bool takes_path(const std::string& directory) const override {
    const std::string unspaced = replace_all(directory, " ", "");
    return sh_quote(unspaced) == unspaced && !contains(directory, ",");
  }

  // Here -P would mean a proxy user.
  Words own_options(const SiteRequest& request) const override {
    const Resources& resources = request.resources;
    Words words = request.dialect == Dialect::torque ? request.native_options : Words{};
    add_option(words, "-A", request.account.empty() ? request.project : request.account);
    if (!has_default_size(resources)) add_option(words, "-l", torque_size(request));
    if (const auto bytes = resources.total(&Chunk::memory_bytes)) {
      add_option(words, "-l", fmt::format("mem={}kb", in_units(bytes, kKibibyte)));
    }
    if (is_exclusive(resources)) words.emplace_back("-n");
    return words;
  }
};

}  // namespace

std::unique_ptr<Adapter> make_torque(const ClusterConfig& cluster) { return std::make_unique<Torque>(cluster); }

}  // namespace cjs::adapters
