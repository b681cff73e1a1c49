// The stored names of a job's fields.
#include "base/job_fields.hpp"
#include "store/migration.hpp"

namespace cjs::race {
CJS_FIELDS(Exit, cause, status, seconds, witness)
CJS_SPARSE_FIELDS(GateState, present, ticket, entrusted, verdict, loss, loss_words, claimed_by, taken_by, sealable,
                  runs, node, exit, seconds_used, cpu_seconds_used, peak_memory_bytes, lacks_own_files, has_job_files,
                  has_site_output, has_requests, time_limit, is_passed_on)
CJS_SPARSE_FIELDS(SiteWord, state, words, cause, exit_status, peak_memory_bytes)
CJS_SPARSE_FIELDS(Doubt, unlisted, asked_for, denied_for, silent_for, waiting_for, missing_for, pulse, pulse_age,
                  denied, disowned, id_reused)
CJS_SPARSE_FIELDS(Allocation, cluster, entry, placed_at, remote_id, submitted_once, site, was_listed, doubt, cancelled,
                  name, pack)
CJS_SPARSE_FIELDS(Run, directory, ticket, entrusted, claimed_at, seen, collected, kept, retired, is_bundled, heir)
CJS_FIELDS(Copy, serial, phase, unwanted, run)  // allocations have a table of their own
CJS_FIELDS(Setback, count, why, for_room)
CJS_SPARSE_FIELDS(Race, copies, last_serial, holder, unattended, rerunnable, deleted, rerun, frozen, is_shared, outcome,
                  refusals, setbacks, failed_starts, gate_seconds, favourite)
}  // namespace cjs::race

namespace cjs {

CJS_FIELDS(Need, kind, name, version, modules, directories, is_here)
CJS_FIELDS(DeletedSubjobs, ranges, at)
CJS_FIELDS(ArrayState, size, max_running, next, live, running, finished, failed, deleted)
CJS_FIELDS(SiteStream, bytes_home, path, stamp)
CJS_FIELDS(Runner, pack, slots, job_walltime)
// The other fields are columns.
CJS_SPARSE_FIELDS(Job, created, modified, eligible, held, start_after, waits_for, awaits_files_of, needs, route_key,
                  not_here, confined_to, preferred_cluster, preferred_for, array, race, spec_before_alter, ending, kill,
                  exit_status, blocked_by, reason, notes, input_notes, stageout_failed, earlier_runs, walltime_used,
                  run_began, node, remote_id, directory, configuration, had_route, memory_used_bytes, site_streams,
                  snapshot, hold_reason, deleted_at, has_live_files, history, seconds_on, start_was_seen, likeness,
                  failed_on, runs_before_snapshot, is_exclusive, packing, runner)

CJS_WIRE(Job)
CJS_WIRE(race::Allocation)

void migrate_record(std::string_view record, Job& job) {
  const nlohmann::json copies = from_bytes(record).at("race").at("copies");
  for (std::size_t i = 0; i < copies.size(); ++i) {
    // A copy had the fields of both, side by side.
    race::Copy& copy = job.race.copies.at(i);
    copies[i].get_to(copy.allocation);
    copies[i].get_to(copy.run);
    copy.run.collected = !copy.is_live() && copy.run.seen.runs > 0;
    copy.run.seen.sealable = copy.run.seen.taken_by.empty();
    copy.run.seen.has_requests = copy.phase == race::Phase::ended;
  }
  // PBS's codes stood for causes.
  const int status = job.exit_status.value_or(0);
  job.kill = status == -29   ? Kill::walltime
             : status == 271 ? Kill::deleted
             : status == 265 ? Kill::unrecorded
                             : Kill::none;
  if (job.kill != Kill::none || status == -1) job.exit_status.reset();
}

}  // namespace cjs
