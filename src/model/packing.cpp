#include "model/packing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/wire.hpp"
#include "model/entries.hpp"

namespace cjs {
namespace {

// As /lscratch/$SLURM_JOB_ID. A site makes that for its own jobs only, and a runner's jobs would have to share it.
bool names_place_by_id(std::string script) {
  std::erase_if(script, [](char letter) { return letter == '"' || letter == '{' || letter == '}'; });
  for (const char* id : {"/$SLURM_JOB_ID", "/$SLURM_JOBID", "/$PBS_JOBID"}) {
    for (auto at = script.find(id); at != script.npos;) {
      const auto before = script.find_last_of(" \t\n=<>;&|(", at);
      const std::string_view word = std::string_view(script).substr(before == script.npos ? 0 : before + 1);
      if (word.starts_with('/') && !word.starts_with("/tmp/")) return true;
      at = script.find(id, script.find_first_of(" \t\n=<>;&|(", at));
    }
  }
  return false;
}

}  // namespace

Packing packing_of(const JobSpec& job) {
  const auto word = job.attributes.find("pack");
  const auto comment = job.sbatch_options.find("comment");
  if ((word != job.attributes.end() && word->second == "False") ||
      (comment != job.sbatch_options.end() && contains(comment->second, "pack=false")))
    return Packing::never;
  // Their tasks are the scheduler's children, which a runner can neither tell apart nor end.
  const std::string text = job.script + join(job.command, " ");
  for (const char* launcher : {"srun", "pbsdsh", "mpirun", "mpiexec"}) {
    if (contains(text, launcher)) return Packing::never;
  }
  if (word == job.attributes.end() && names_place_by_id(text)) return Packing::never;
  return job.array || job.resources.walltime > 0 || word != job.attributes.end() ? Packing::at_once
                                                                                 : Packing::once_seen_short;
}

bool has_packable_request(const JobSpec& job) {
  // A scheduler would count these for the whole allocation.
  const auto is_of_time = [](const auto& option) {
    return is_one_of(option.first, {"cput", "min_walltime", "max_walltime", "soft_walltime", "cputim_job", "signal",
                                    "time-min", "deadline"});
  };
  return job.resources.chunk_count() == 1 && job.resources.launch.program.empty() && job.native_options.empty() &&
         std::ranges::none_of(job.resources.other, is_of_time) && std::ranges::none_of(job.sbatch_options, is_of_time);
}

bool can_widen(const JobSpec& job) {
  const Resources& resources = job.resources;
  const Chunk& chunk = resources.chunks.at(0);
  return chunk.gpus == 0 && chunk.ranks <= 1 && chunk.other.empty() && resources.other.empty() &&
         resources.place.empty() && !resources.whole_nodes && decode<JobSpec>(route_key(job)).sbatch_options.empty();
}

bool can_bundle(const JobSpec& array) {
  return array.array && !array.array->max_running && array.stage_in.empty() && array.stage_out.empty() &&
         array.marks.live.empty() && (array.keep == "n" || array.dialect == Dialect::slurm);
}

JobSpec runner_spec(const Job& job, std::int64_t slots, Seconds walltime) {
  auto spec = decode<JobSpec>(job.route_key);
  spec.name = "runner";
  spec.mail_points = "n";
  spec.resources.walltime = walltime;
  if (slots == 1) return spec;
  Chunk& chunk = spec.resources.chunks.at(0);
  chunk = {.cpus = chunk.cpus * slots, .memory_bytes = chunk.memory_bytes * slots};
  spec.resources.sized = true;
  return spec;
}

std::string backlog_name(const Job& job) {
  std::string name = fmt::format("{:d}{:d}{:d} {} {} {} {}", job.not_here, job.race.rerunnable, job.had_route,
                                 job.preferred_cluster, job.configuration, job.likeness, job.route_key);
  for (const std::string& cluster : job.failed_on) name += " !" + cluster;
  for (const auto& [cluster, words] : job.race.refusals) name += " -" + cluster;
  if (job.packing != Packing::never) name += job.packing == Packing::at_once ? " +" : " ?";
  return name;
}

std::string pack_of(const std::string& backlog) { return short_digest(backlog); }

}  // namespace cjs
