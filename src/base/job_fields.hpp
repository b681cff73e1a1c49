// The stored names of cjs/job.hpp and cjs/adapter.hpp, for files that encode a type which holds one of theirs.
#pragma once

#include "base/wire_fields.hpp"
#include "cjs/adapter.hpp"
#include "cjs/job.hpp"

namespace cjs {

CJS_FIELDS(JobId, number, index)
CJS_FIELDS(Chunk, count, cpus, ranks, threads, gpus, memory_bytes, other, default_cpus)
CJS_FIELDS(DefaultChunk, cpus, gpus, memory_bytes, whole_node)
CJS_FIELDS(Launch, program, ranks, ranks_per_node, threads, reads_node_file)
CJS_FIELDS(Resources, chunks, walltime, place, totals, sized, whole_nodes, other, launch)
CJS_FIELDS(Destination, queue, cluster)
CJS_FIELDS(IndexRange, first, last, step)
CJS_FIELDS(ArraySpec, ranges, text, max_running)
CJS_FIELDS(Dependency, kind, job, counts_any_end, is_alternative, delay)
CJS_FIELDS(StagedFile, job_path, cluster, path, must_be_made)
CJS_FIELDS(FileMarks, append, live, stay, scratch, read_only, use)
CJS_FIELDS(Reach, read, write)
CJS_FIELDS(JobSpec, name, script, command, arguments, shell, dialect, once_per_node, native_options, destinations,
           resources, resource_list, account, project, group, priority, rerunnable, held, start_after, array,
           dependencies, workdir, start_dir, stdout_path, stderr_path, join, keep, remove, umask, stage_in, stage_out,
           left_out, origin, variables, exported, mail_points, mail_users, submit_arguments, attributes,
           cluster_accounts, preferred_cluster, preferred_for, targets_seen, marks, aliases, reach, sbatch_options,
           excluded, software)
CJS_FIELDS(QueueInfo, name, open, is_default, max_walltime, max_cpus, max_nodes, waiting, running, max_queued,
           default_chunk, nodes)
CJS_FIELDS(NodeInfo, name, state, cpus, cpus_used, gpus, gpus_used, memory_bytes, memory_used_bytes)
CJS_FIELDS(Survey, queues, nodes)
CJS_FIELDS(Printout, out, err, status)

}  // namespace cjs
