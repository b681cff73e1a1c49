#include "cjs/adapter.hpp"
#include "config/config.hpp"

namespace cjs {
namespace {

const SubmitSyntax* submit_syntax(ClusterKind kind) {
  const std::string removes = "PBS then removes output as root, which can hit a node's /dev/null";
  const std::string array = "each copy must be one job; give the array to cjs's qsub";
  const std::string blocks = "the submission would not return until the job has ended";
  const std::string silent = "cjs needs the job's id";
  const std::string no_script = "the job's script would not run";
  static const SubmitSyntax pbs{
      "qsub",
      "#PBS",
      "fGhInVxXz",
      {{"-R", removes}, {"-J", array}, {"-t", array}, {"-I", no_script}, {"-z", silent}, {"-W block", blocks}}};
  static const SubmitSyntax nqsv{"qsub", "#PBS", "hVz", {{"-t", array}, {"-z", silent}}};
  static const SubmitSyntax slurm{"sbatch",
                                  "#SBATCH",
                                  "hHkOQsvVW",
                                  {{"-a", array},
                                   {"--array", array},
                                   {"hetjob", "each copy must be one job"},
                                   {"-W", blocks},
                                   {"--wait", blocks},
                                   {"-Q", silent},
                                   {"--quiet", silent},
                                   {"--test-only", no_script},
                                   {"--wrap", no_script}}};
  if (kind == ClusterKind::pbspro || kind == ClusterKind::torque) return &pbs;
  if (kind == ClusterKind::nqsv) return &nqsv;
  return kind == ClusterKind::slurm ? &slurm : nullptr;
}

std::optional<Dialect> dialect_for(ClusterKind kind) {
  switch (kind) {
    case ClusterKind::pbspro:
      return Dialect::pbspro;
    case ClusterKind::torque:
      return Dialect::torque;
    case ClusterKind::nqsv:
      return Dialect::nqsv;
    case ClusterKind::nqs:
      return Dialect::nqs;
    case ClusterKind::slurm:
      return Dialect::slurm;
    case ClusterKind::host:
      break;
  }
  return std::nullopt;
}

}  // namespace

SchedulerTraits traits_of(const ClusterConfig& cluster) {
  using enum ClusterKind;
  return {.has_queue = cluster.kind != host,
          .lists_queues = cluster.kind != host && cluster.kind != nqs,
          .sets_pbs_jobid = cluster.kind == pbspro || cluster.kind == torque || cluster.kind == nqsv,
          .shows_job_its_id = cluster.kind != host && cluster.kind != slurm,
          .submit_syntax = submit_syntax(cluster.kind),
          .dialect = dialect_for(cluster.kind)};
}

}  // namespace cjs
