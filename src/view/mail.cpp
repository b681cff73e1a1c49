#include <fmt/format.h>

#include "base/text.hpp"
#include "model/lifecycle.hpp"
#include "view/comments.hpp"
#include "view/views.hpp"

namespace cjs {
namespace {

std::optional<std::string> mail_event(engine::State& state, const Job& before, const Job& job, const JobSpec& spec) {
  const std::string& points = spec.mail_points;
  // Slurm's FAIL is also for a script that exits with an error.
  const bool tells_failure =
      spec.dialect == Dialect::slurm && contains(points, "a") && job.ending == Ending::exited && !has_succeeded(job);
  if (job.is_finished() && !before.is_finished()) {
    const bool aborted =
        job.ending == Ending::dependency || job.ending == Ending::refused || job.ending == Ending::unknown;
    if (job.kill == Kill::walltime && contains(points, "a")) {
      return "Aborted by PBS Server \nJob exceeded resource walltime\nSee job standard error file";
    }
    if (job.kill == Kill::memory && contains(points, "a")) {
      return "Aborted by PBS Server \nJob exceeded resource mem\nSee job standard error file";
    }
    if (aborted && contains(points, "a")) return "Aborted by PBS Server \n" + reason_of(state, job);
    if (exit_code(job) && (contains(points, "e") || tells_failure)) {
      return fmt::format(
          "Execution terminated\nExit_status={}\nresources_used.cput={}\nresources_used.ncpus={}\n"
          "resources_used.walltime={}",
          *exit_code(job), format_duration(job.row.cpu_used), job.row.cpus, format_duration(job.walltime_used));
    }
    if (job.stageout_failed && contains(points, "a"))
      return fmt::format("Post job file processing error; job {} on host {}\n{}", state.name_of(job.row.id),
                         job.row.cluster, join(job.notes, "\n"));
  } else if (job.row.started != 0 && before.row.started == 0 && contains(points, "b")) {
    return "Begun execution";
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> mail_about(engine::State& state, const Job& before, const Job& job) {
  const auto spec = state.jobs.spec(job.row.id.number);
  if (job.row.id.is_subjob() && !contains(spec->mail_points, "j")) return std::nullopt;
  const auto event = mail_event(state, before, job, *spec);
  if (!event) return std::nullopt;
  return fmt::format("{3}\nSubject: PBS JOB {0}\n\nPBS Job Id: {0}\nJob Name:   {1}\n{2}\n", state.name_of(job.row.id),
                     one_line(job.row.name), *event, one_line(spec->mail_users));
}

}  // namespace cjs
