// The stored names of entries of the configuration.
#include "base/job_fields.hpp"
#include "model/entries.hpp"

namespace cjs {

CJS_FIELDS(Login, ssh, identity_file, known_hosts, command, forward_agent)
CJS_FIELDS(Window, from_minute, to_minute, weekdays, first_date, last_date)
CJS_FIELDS(ClusterConfig, name, kind, login, spool, path, queues, shared_paths, poll, gate_timeout, max_queued,
           submits_per_minute, cjs_jobid, accounts, resources, modules, paths, account, directives, setup, commands,
           max_walltime, max_cpus, max_nodes, slots, pool, windows, time_zone, filesystems, peers, cpu_rate_milli,
           gpu_rate_milli, scheduler_variables, default_chunks, max_look_interval, submit_burst, pack_up_to,
           max_allocations, idle_time)
CJS_FIELDS(Entries::Entry, key, kind, is_local, digest)
CJS_FIELDS(Entries, choice, entries, digest)

CJS_WIRE(ClusterConfig)
CJS_WIRE(Entries)

}  // namespace cjs
