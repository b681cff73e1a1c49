#include "adapters/slurm_request.hpp"

#include "../job/submit.hpp"
#include "job/sbatch.hpp"
#include "job/sbatch_size.hpp"
#include "support.hpp"

namespace cjs::test {
namespace {

SiteRequest request_by_sbatch(const std::string& options) {
  const JobSpec job = parse_sbatch(split_words(options + " --wrap=true"), context_with("")).spec;
  return {.resources = job.resources,
          .dialect = job.dialect,
          .native_options = job.native_options,
          .sbatch_options = sbatch_options_for_site(job)};
}

std::string asked_of_slurm(const SiteRequest& request, const adapters::OptionLists& of_entry = {}) {
  return join(adapters::slurm_options(request, of_entry), " ");
}

}  // namespace

TEST_CASE("a script for Slurm is asked for in its own words") {
  CHECK(asked_of_slurm(request_by_sbatch("-N 2-3 -n 5 --mem=0 -q high -J name -o out --contiguous")) ==
        "--contiguous --mem=0M --nodes=2-3 --ntasks=5 --qos=high");
  CHECK(asked_of_slurm(request_by_sbatch("-C rome&ib --gpus-per-task=0")) == "--constraint=rome&ib --gpus-per-task=0");
  CHECK(asked_of_slurm(request_by_sbatch("-C rome")) == "--constraint=rome");
}

TEST_CASE("a cluster's own names for GPUs reach Slurm, and what it drops does not") {
  SiteRequest request = request_by_sbatch("--gpus-per-node=a100:2 --mem=1G");
  request.resources.chunks[0].other["gpu_type"] = "ampere";
  request.resources.chunks[0].memory_bytes = 0;
  CHECK(asked_of_slurm(request) == "--gpus-per-node=ampere:2");
}

TEST_CASE("a job's features, generic resources and licences are added to its cluster's") {
  const adapters::OptionLists of_entry{{"constraint", {"ib"}}, {"gres", {"gpu:1,nvme:1"}}, {"licenses", {"scratch"}}};
  CHECK(asked_of_slurm(request_by_sbatch("-C a|b --gres=gpu:2 -L matlab:2"), of_entry) ==
        "--constraint=ib&(a|b) --gres=nvme:1,gpu:2 --licenses=scratch,matlab:2");
  CHECK(asked_of_slurm(request_by_sbatch(""), of_entry).empty());
}

}  // namespace cjs::test
