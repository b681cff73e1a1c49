#include "cjs/adapter.hpp"
#include "config/config.hpp"

namespace cjs {

SchedulerTraits traits_of(const ClusterConfig& cluster) {
  using enum ClusterKind;
  return {.has_queue = cluster.kind != host,
          .sets_pbs_jobid = cluster.kind == pbspro || cluster.kind == torque || cluster.kind == nqsv,
          .shows_job_its_id = cluster.kind != host && cluster.kind != slurm};
}

}  // namespace cjs
