// The first line is qsub's command line, or sbatch's after that word, and the rest is the script.
#include <cstdlib>

#include "../unit/job/submit.hpp"
#include "base/text.hpp"
#include "job/sbatch.hpp"
#include "job/sbatch_size.hpp"
#include "job/values.hpp"

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void check(const cjs::JobSpec& job) {
  if (job.dialect == cjs::Dialect::slurm) {
    cjs::spread_over_nodes(job, {.cpus = 16, .gpus = 2});
    cjs::sbatch_options_for_site(job);
  } else {
    require(!job.name.empty() && job.name.size() <= 230 && !cjs::contains(job.name, "/"));
  }
  require(job.resources.chunk_count() >= 1 && job.resources.total(&cjs::Chunk::cpus) >= 1);
  require(job.resources.total(&cjs::Chunk::memory_bytes) >= 0 && job.resources.walltime >= 0);
  require(!job.array || cjs::count_indices(job.array->ranges) <= cjs::kMaxSubjobs);
  for (const auto& variable : job.variables) require(cjs::is_identifier(variable.first));
  const cjs::OutputPaths paths = cjs::output_paths(job, {1, job.array ? 1 : cjs::JobId::kPlain}, "mars");
  for (const std::string& path : {paths.out, paths.err}) require(path.empty() || path[0] == '/');
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(data, data + size);
  const std::string line = input.substr(0, input.find('\n'));
  const cjs::SubmitContext context = cjs::test::context_with(input.substr(std::min(line.size() + 1, size)));
  cjs::Submission submission;
  try {
    submission = line.starts_with("sbatch ") ? cjs::parse_sbatch(cjs::split(line.substr(7), ' '), context)
                                             : cjs::parse_submission(cjs::split(line, ' '), context);
  } catch (const cjs::Error& error) {
    require(error.status() != 0);
    return 0;
  }
  check(submission.spec);
  return 0;
}
