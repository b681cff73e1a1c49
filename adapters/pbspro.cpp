// PBS Professional and OpenPBS, whose resource model is ours.
#include <fmt/format.h>

#include <algorithm>

#include "adapters/kinds.hpp"
#include "adapters/pbs_family.hpp"
#include "base/text.hpp"

namespace cjs::adapters {
namespace {

Words pbs_amounts(const Chunk& chunk) {
  Words amounts;
  if (!chunk.default_cpus) amounts.push_back(fmt::format("ncpus={}", chunk.cpus));
  if (chunk.ranks > 0) amounts.push_back(fmt::format("mpiprocs={}", chunk.ranks));
  if (chunk.threads > 0) amounts.push_back(fmt::format("ompthreads={}", chunk.threads));
  if (chunk.gpus > 0) amounts.push_back(fmt::format("ngpus={}", chunk.gpus));
  if (chunk.memory_bytes > 0) amounts.push_back(fmt::format("mem={}kb", in_units(chunk.memory_bytes, kKibibyte)));
  for (const auto& [name, value] : chunk.other) amounts.push_back(name + "=" + (value.empty() ? "True" : value));
  return amounts;
}

class PbsPro final : public PbsFamily {
 public:
  using PbsFamily::PbsFamily;

  Objection cannot_express(const SiteRequest& request) const override {
    return first_of({objection_to_text(request, "'\"\\"), objection_to_options(request, Dialect::pbspro)});
  }

  // Without -f, qsub leaves a process behind, which can repeat an earlier error.
  // PBS mails the user, whatever -m says, if it fails to deliver a job's output: as when scp to the login node is
  // refused, or the job is deleted just as it ends. With `-k oed` it writes in place, and delivers nothing.
  // Never add `-R`: if the job is deleted just as it ends, OpenPBS then unlinks the output's path, as root.
  std::string submit_command(const SiteRequest& request, const std::string& token,
                             const std::string& directory) const override {
    const std::string submit = qsub_function("submit", request, token, directory);
    const std::string quiet = " '-f -m n -k oed' '-f -m n -k n'";
    if (!request.resources.totals || request.resources.chunk_count() == 1)
      return submit_script(directory, submit + "pbs_submit submit" + quiet);
    // PBS puts bare totals on one node, but some sites spread them by a hook that refuses select=.
    SiteRequest bare = request;
    bare.resources.chunks = {on_one_node(request.resources)};
    bare.resources.chunks[0].ranks = 0;
    bare.resources.place.clear();
    return submit_script(directory, submit + qsub_function("bare", bare, token, directory) +
                                        "pbs_submit_either '32:*' submit bare" + quiet);
  }

  std::string job_prelude(const SiteRequest&) const override {
    return Prelude{.remote_id = "$PBS_JOBID",
                   .queue = "${PBS_QUEUE-}",
                   .nodefile = "cat \"$PBS_NODEFILE\"",
                   .each_node = preamble() + call("pbsdsh") + " -- \"$@\""}
        .text();
  }

 private:
  Words comment_options() const override { return {"-T", "-w", "-s"}; }

  bool takes_path(const std::string& directory) const override {
    return std::ranges::all_of(directory, [](unsigned char letter) { return letter >= ' ' && letter <= '~'; });
  }

  Words own_options(const SiteRequest& request) const override {
    const Resources& resources = request.resources;
    Words words = request.dialect == Dialect::pbspro ? request.native_options : Words{};
    add_option(words, "-A", request.account);
    add_option(words, "-P", request.project);
    if (resources.totals && resources.chunk_count() == 1 && resources.place.empty()) {
      add_option(words, "-l", join(pbs_amounts(resources.chunks[0]), ","));
    } else if (!has_default_size(resources)) {
      Words chunks;
      for (const Chunk& chunk : resources.chunks) {
        chunks.push_back(join(Words{std::to_string(chunk.count)} + pbs_amounts(chunk), ":"));
      }
      add_option(words, "-l", "select=" + join(chunks, "+"));
      if (!resources.place.empty()) add_option(words, "-l", "place=" + resources.place);
    }
    return words;
  }
};

}  // namespace

std::unique_ptr<Adapter> make_pbspro(const ClusterConfig& cluster) { return std::make_unique<PbsPro>(cluster); }

}  // namespace cjs::adapters
