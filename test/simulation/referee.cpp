#include "test/simulation/referee.hpp"

#include <algorithm>

#include "model/lifecycle.hpp"
#include "model/token.hpp"

namespace cjs::simulation {

void Referee::require(bool holds, const char* promise, JobId job, const char* otherwise) {
  if (holds || !broken.empty()) return;
  broken = fmt::format("{}: job {} {}", promise, to_string(job, "sim"), otherwise);
  world_.trace("BROKEN {}", broken);
}

Submission* Referee::submission(std::int64_t number) {
  for (Submission& one : number < 0 ? runners : submissions) {
    if (one.id.number == number && !one.is_forgotten) return &one;
  }
  return nullptr;
}

Truth& Referee::truth(JobId id) {
  if (is_runner(id) && submission(id.number) == nullptr) {
    Submission& runner = runners.emplace_back(Submission{id, store_.spec(id.number)});
    runner.members.push_back({&runner, id});
  }
  return submission(id.number)->members.at(id.is_subjob() ? id.index : 0);
}

// Their numbers will be given out again.
void Referee::forget_later_runners() {
  for (Submission& runner : runners) runner.is_forgotten = !store_.jobs().contains(runner.id);
}

Request& Referee::request(const std::string& cluster, const Truth& truth) {
  // A runner stands for its jobs' request, whatever its own walltime.
  const Job* record = job(truth);
  return requests_[{cluster, record != nullptr ? record->route_key : "", truth.submission->spec.rerunnable}];
}

const Job* Referee::job(const Truth& truth) const {
  const auto found = store_.jobs().find(truth.id);
  return truth.submission->is_forgotten || found == store_.jobs().end() ? nullptr : &found->second;
}

const race::Copy* Referee::copy(const Truth& truth, const std::string& directory) const {
  const Job* record = job(truth);
  if (record == nullptr) return nullptr;
  for (const race::Copy& one : record->race.copies) {
    if (one.run.directory == directory) return &one;
  }
  return nullptr;
}

// A job that is suspended, is back in the queue or has lost its gate has no pulse. Only its scheduler can vouch for it.
// An older store does not know of a run that was purged since, or that the user has had repeated.
bool Referee::may_pass_for_dead(const Truth& truth) const {
  if (was_restored && (truth.purged || truth.starts > 1)) return true;
  if (truth.purged && truth.may_run_unseen) return true;
  return jobs_were_denied && (truth.purged || truth.suspended || truth.requeued);
}

bool Referee::is_kept(const std::string& directory) const {
  const auto past = store_.past_copy(name_of_copy(directory));
  return past && past->keep_until != 0;
}

void Referee::script_begins(Truth& truth, const std::string& directory, bool is_here) {
  const Submission& of = *truth.submission;
  ++truth.running;
  require(++truth.starts <= truth.starts_allowed, "once", truth.id, "started twice");
  require(!is_here || of.may_run_here, "only where it may", truth.id, "fell to this machine");
  if (was_restored) return;
  // The user is told that a qdel, qhold or qalter has taken effect once the copies from before it are over.
  const race::Copy* its = copy(truth, directory);
  require((its != nullptr && its->is_live()) || may_pass_for_dead(truth), "withdrawn stays withdrawn", truth.id,
          "started from a copy that was given up");
  require(job(truth) == nullptr ||
              (job(truth)->row.state != JobState::held && job(truth)->row.state != JobState::dependent),
          "withdrawn stays withdrawn", truth.id, "started while it was shown as held");
  require(world_.wall() >= of.spec.start_after || clock_jumped, "in order", truth.id, "started before its time");
  for (const Dependency& dependency : of.spec.dependencies) check_dependency(truth.id, dependency);
  if (!of.spec.array || !of.spec.array->max_running) return;
  const auto counts = [&](const Truth& one) { return one.running > 0 && !one.forced && !may_pass_for_dead(one); };
  require(std::ranges::count_if(of.members, counts) <= *of.spec.array->max_running, "within limits", truth.id,
          "ran beside too many of its array");
}

void Referee::check_dependency(JobId child, const Dependency& dependency) {
  using enum Dependency::Kind;
  const Submission& parent = *submission(dependency.job.number);
  const auto is_done = [](const Truth& one) { return one.succeeded && one.is_home; };
  const auto may_have_begun = [](const Truth& one) { return one.passes > 0 || one.purged; };
  const bool is_met = dependency.kind == after        ? std::ranges::any_of(parent.members, may_have_begun)
                      : dependency.kind == afterok    ? parent.has_ended && std::ranges::all_of(parent.members, is_done)
                      : dependency.kind == afternotok ? parent.has_failed
                                                      : parent.has_ended;
  require(is_met, "in order", child, "started before its dependency was met");
}

void Referee::job_changed(JobId id, const Config& config) {
  if (is_runner(id)) return;
  const Job& record = store_.jobs().at(id);
  if (!id.is_subjob() && record.is_finished()) {
    Submission& of = *submission(id.number);
    of.has_ended = true;
    of.has_failed = of.has_failed || !has_succeeded(record);
  }
  if (id.is_array() || was_restored) return;
  const Truth& its = truth(id);
  if (record.is_finished()) check_end(record, its);
  check_refusals(record, its);
  require(record.race.setbacks.empty() || its.mishaps > 0 || jobs_were_denied, "no end on a guess", id,
          "had a sound copy written off");
  for (const race::Copy& copy : record.race.copies) {
    const auto pause = pauses.find(copy.allocation.cluster);
    const Seconds placed = copy.allocation.placed_at;
    require(pause == pauses.end() || placed <= pause->second.from || placed >= pause->second.until || clock_jumped,
            "only where it may", id, "was given a copy on a paused cluster");
  }
  const auto copies = std::ranges::count_if(record.race.copies, &race::Copy::is_live);
  require(config.max_copies == 0 || copies <= config.max_copies || copies_were_held || was_reconfigured,
          "within limits", id, "has more than max_copies");
  // Each has a directory there, even before it is submitted.
  for (const ClusterConfig& cluster : config.clusters) {
    const auto waits_there = [&](const race::Copy& copy) {
      return copy.is_waiting() && !copy.is_packed() && copy.allocation.cluster == cluster.name;
    };
    std::int64_t waiting = 0;
    for (const auto& [other_id, other] : store_.jobs())
      waiting += std::ranges::count_if(other.race.copies, waits_there);
    require(waiting <= cluster.max_queued || copies_were_held || was_reconfigured, "within limits", id,
            "has a copy beyond max_queued");
  }
}

void Referee::check_end(const Job& job, const Truth& truth) {
  const JobId id = truth.id;
  require(truth.running == 0 || truth.forced || may_pass_for_dead(truth), "no end on a guess", id,
          "was ended while its script ran");
  require(job.ending != Ending::unknown || truth.purged, "nothing lost", id, "has an unknown end without a purge");
  require(job.ending != Ending::unknown || !job.notes.empty(), "nothing lost", id, "does not say where its files are");
  require(job.ending != Ending::deleted || truth.stopped, "nothing lost", id, "was deleted by no one");
  require(!has_succeeded(job) || (truth.succeeded && truth.is_home), "a true result", id, "passes for a success");
  const bool is_plain = truth.recorded_end && truth.starts == 1 && !truth.met_breakage && !truth.purged &&
                        !truth.stopped && !truth.requeued;
  require(!is_plain || may_pass_for_dead(truth) || job.exit_status == truth.submission->exit_status, "a true result",
          id, "has lost its exit status");
  require(job.ending != Ending::exited || truth.passes > 0 || truth.purged, "once", id, "ended without having run");
}

// The times are those that docs/ promises, and not the engine's constants.
void Referee::check_refusals(const Job& job, const Truth& truth) {
  int mishaps = 0;
  for (const Truth& member : truth.submission->members) mishaps += member.mishaps;
  for (const auto& [cluster, words] : job.race.refusals) {
    const Request& request = this->request(cluster, truth);
    const Milliseconds patience = request.was_taken_before && !was_reconfigured && !lost_a_step ? 600'000 : 30'000;
    const bool is_final = request.complaints > 1 && request.last_complaint - request.first_complaint >= patience;
    require(is_final || mishaps >= 3 || (mishaps > 0 && jobs_were_denied), "no refusal on a whim", truth.id,
            "was refused too soon");
  }
}

void Referee::audit_runner(const Submission& runner) {
  const Job* record = job(runner.members.front());
  if (record == nullptr) return;
  require(record->is_finished() && record->race.copies.empty(), "nothing left behind", runner.id,
          "is a runner that stays");
  require(!record->unsettled, "charged once", runner.id, "is a runner, and would be charged beside its jobs");
}

void Referee::audit(const Submission& submission) {
  if (submission.is_forgotten) return;
  const auto found = store_.jobs().find(submission.id);
  require(found != store_.jobs().end(), "nothing lost", submission.id, "is not in the store");
  if (found == store_.jobs().end()) return;
  require(found->second.is_finished(), "every job ends", submission.id, "never ended");
  for (const Truth& member : submission.members) {
    const Job* record = job(member);
    require(record != nullptr || member.stopped || found->second.ending != Ending::exited || was_restored, "once",
            member.id, "was left out of its array");
    if (record == nullptr) continue;
    require(record->race.copies.empty(), "nothing left behind", member.id, "still has copies");
    // A run that left no record is charged by the clock.
    const bool is_on_record = member.records == member.passes && !member.purged && !member.requeued;
    require(record->walltime_used == member.passes * member.seconds() || !is_on_record || member.mishaps > 0 ||
                was_restored,
            "charged once", member.id, "was charged for other seconds than it ran");
  }
}

}  // namespace cjs::simulation
