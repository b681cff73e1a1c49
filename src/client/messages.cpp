#include "base/job_fields.hpp"
#include "client/client.hpp"

namespace cjs {

CJS_FIELDS(CoreAge, release, written)
CJS_FIELDS(Hello, protocol, verb, config, ssh_agent, successor)
CJS_FIELDS(Invocation, program, arguments, directory, environment)
CJS_FIELDS(Submission, spec, quiet, block, interactive, dependency_servers)
CJS_FIELDS(Accepted, id, text, warnings)
CJS_FIELDS(JobRow, id, state, owner, name, queue, nodes, cpus, memory_bytes, walltime, started, ended, cpu_used,
           cluster, is_dependent)
CJS_FIELDS(CopyView, cluster, remote_id, state, holder, site_words)
CJS_FIELDS(ArrayProgress, queued, running, finished, remaining)
CJS_FIELDS(Happening, time, cluster, words)
CJS_FIELDS(StartEstimate, time, cluster, basis)
CJS_FIELDS(JobDetails, row, spec, created, modified, eligible, comment, ending, exit_status, stageout_failed, notes,
           run_count, walltime_used, memory_used_bytes, gate_seconds, exec_host, remote_id, job_directory, copies,
           array, kill, raced_on, seconds_on, start_was_seen, history, estimate)
CJS_FIELDS(ClusterView, name, kind, reachable, state, survey, surveyed, copies_waiting, copies_running, logins,
           status_queries, bytes_sent, bytes_received, link, has_trouble)
CJS_FIELDS(Overview, server, pid, host, started, config_error, unfinished_jobs, clusters, active)
CJS_FIELDS(Explanation, cluster, why_not, batch_script, submit_command, script, copied_directory, files, bytes,
           directory, contents, named_paths, software)

CJS_WIRE(CoreAge)
CJS_WIRE(Hello)
CJS_WIRE(Invocation)
CJS_WIRE(Submission)
CJS_WIRE(Accepted)
CJS_WIRE(JobDetails)
CJS_WIRE(std::vector<JobRow>)
CJS_WIRE(std::vector<ClusterView>)
CJS_WIRE(Overview)
CJS_WIRE(std::vector<Explanation>)

}  // namespace cjs
