#include "test/simulation/user.hpp"

#include <algorithm>

#include "engine/packs.hpp"
#include "model/packing.hpp"

namespace cjs::simulation {

User::User(World& world, Referee& referee, Core& core, std::deque<Site>& sites, Theme theme)
    : world_(world), referee_(referee), core_(core), theme_(theme) {
  write_configuration(sites);
}

Submission* User::any_submission() {
  const auto found = world_.any_of(referee_.submissions);
  return found == referee_.submissions.end() || found->is_forgotten || core_.state() == nullptr ? nullptr : &*found;
}

void User::qsub() {
  const engine::State* state = core_.state();
  if (state == nullptr || !state->configuration.error.empty()) return;
  JobSpec spec{.script = "true",
               .account = world_.one_in(4) ? "odd" : "",
               .rerunnable = !world_.one_in(3),
               .held = world_.one_in(12)};
  if (world_.one_in(12)) spec.start_after = world_.wall() + world_.below(20);
  const bool is_first = referee_.submissions.empty();
  const bool are_many = theme_ == Theme::passing || (theme_ == Theme::packing && (is_first || world_.one_in(3)));
  const std::int64_t size = are_many           ? 2 + world_.below(theme_ == Theme::packing ? 7 : 2)
                            : world_.one_in(5) ? 2 + world_.below(2)
                                               : 1;
  if (theme_ == Theme::packing) {
    spec.resources = {{{.count = 1, .cpus = 1}}, world_.one_in(3) ? 0 : 200};
    spec.keep = "n";
  }
  // As from a loop.
  if (are_many && world_.one_in(4)) {
    for (std::int64_t count = 0; count < std::min<std::int64_t>(size, 4); ++count) submit(spec);
    return;
  }
  if (size > 1)
    spec.array = {{{0, size - 1}}, "", world_.one_in(are_many ? 6 : 2) ? std::optional(size - 1) : std::nullopt};
  if (const Submission* parent = world_.one_in(3) ? any_submission() : nullptr) {
    spec.dependencies.push_back({static_cast<Dependency::Kind>(world_.below(4)), parent->id});
  }
  submit(spec);
}

void User::submit(const JobSpec& spec) {
  const engine::State* state = core_.state();
  if (state == nullptr) return;
  const std::int64_t size = spec.array ? spec.array->ranges[0].last + 1 : 1;
  const JobId id{state->last_number + 1, spec.array ? JobId::kWholeArray : JobId::kPlain};
  Submission& submission = referee_.submissions.emplace_back(Submission{id, spec});
  submission.exit_status = world_.one_in(theme_ == Theme::packing ? 8 : 4) ? 1 : 0;
  const Milliseconds run_time = world_.span(world_.one_in(6) ? 120'000 : 20'000);
  submission.may_run_here = state->configuration.config->find("local") != nullptr;
  for (std::int64_t index = 0; index < size; ++index) {
    submission.members.push_back({&submission, {id.number, spec.array ? index : JobId::kPlain}});
    // Only quick subjobs are bundled, but then one may take long.
    const bool is_quick = theme_ == Theme::packing && !world_.one_in(6);
    submission.members.back().run_time = is_quick ? run_time / 50 : run_time;
  }
  world_.trace("qsub {}", to_string(id, "sim"));
  if (!core_.step(engine::AddJob{
          .id = id, .spec = spec, .configuration = state->configuration.entries->digest, .outline = "sim"})) {
    referee_.submissions.pop_back();
  } else if (theme_ == Theme::packing && spec.array && core_.state() != nullptr && !world_.one_in(3)) {
    // As in the middle of a long array, whose subjobs have turned out to be quick. They are then bundled.
    const std::string backlog = core_.state()->jobs.find(id)->backlog;
    if (!backlog.empty())
      core_.state()->packs->open.try_emplace(pack_of(backlog),
                                             engine::Pack{.backlog = backlog, .pace_ms = 100, .pace_of = id.number});
  }
}

void User::remove(Submission& submission, const engine::DeleteJob& event) {
  world_.trace("qdel {}{}{}", to_string(event.id, "sim"), event.force ? " by force" : "",
               event.subjobs.empty() ? "" : " in part");
  for (Truth& member : submission.members) {
    if (event.id.is_subjob() ? member.id != event.id
                             : !event.subjobs.empty() && member.id.index < event.subjobs[0].first)
      continue;
    member.stopped = true;
    member.forced = member.forced || event.force;
  }
  core_.step(event);
}

void User::qdel() {
  Submission* submission = any_submission();
  if (submission == nullptr) return;
  engine::DeleteJob event{submission->id, world_.one_in(6)};
  if (event.id.is_array() && world_.one_in(3)) event.subjobs = {{1, 2}};
  if (event.subjobs.empty() && world_.one_in(2)) event.id = world_.any_of(submission->members)->id;
  remove(*submission, event);
}

// Whoever releases a job that is held because it may have run already asks for it to run even so.
void User::release(Submission& submission) {
  world_.trace("qrls {}", to_string(submission.id, "sim"));
  for (Truth& member : submission.members) {
    if (core_.state()->jobs.find(member.id)->race.frozen) ++member.starts_allowed;
  }
  core_.step(engine::HoldJob{submission.id, false});
}

void User::qhold() {
  Submission* submission = any_submission();
  if (submission == nullptr) return;
  if (core_.state()->jobs.find(submission->id)->held) return release(*submission);
  world_.trace("qhold {}", to_string(submission->id, "sim"));
  core_.step(engine::HoldJob{submission->id, true});
}

void User::qalter() {
  Submission* submission = any_submission();
  if (submission == nullptr) return;
  engine::State& state = *core_.state();
  JobSpec spec = *state.jobs.spec(submission->id.number);
  spec.dependencies = state.jobs.find(submission->id)->waits_for;
  spec.name += "x";
  // It then goes by the configuration as it is now.
  submission->may_run_here = submission->may_run_here || state.configuration.config->find("local") != nullptr;
  world_.trace("qalter {}", to_string(submission->id, "sim"));
  core_.step(engine::AlterJob{submission->id, spec});
}

void User::qrerun() {
  Submission* submission = any_submission();
  if (submission == nullptr) return;
  Truth& member = *world_.any_of(submission->members);
  world_.trace("qrerun {}", to_string(member.id, "sim"));
  if (!core_.step(engine::RerunJob{member.id, *core_.state()->jobs.spec(member.id.number)})) return;
  ++member.starts_allowed;
  member.stopped = true;
}

void User::retry() {
  Submission* submission = any_submission();
  if (submission == nullptr) return;
  engine::State& state = *core_.state();
  const JobId id = world_.one_in(2) ? submission->id : world_.any_of(submission->members)->id;
  const engine::RetryPlan plan = plan_retry(state, id);
  // It then goes by the configuration as it is now.
  submission->may_run_here = submission->may_run_here || state.configuration.config->find("local") != nullptr;
  world_.trace("cjs retry {}", to_string(id, "sim"));
  if (!core_.step(engine::RetryJob{id, *state.jobs.spec(id.number), world_.one_in(4)})) return;
  for (const JobId member : plan.jobs) {
    Truth& truth = referee_.truth(member);
    truth.recorded_end = false;
    // Of one that never began, no more than the first start is asked for.
    if (truth.passes > 0 || truth.purged || referee_.was_restored) ++truth.starts_allowed;
  }
  // The retry is also of those that an older store knows nothing of.
  for (Truth& truth : submission->members) {
    if (plan.never_placed > 0 && referee_.was_restored && referee_.job(truth) == nullptr) ++truth.starts_allowed;
  }
}

void User::pause() {
  if (core_.state() == nullptr) return;
  const auto config = core_.state()->configuration.config;
  if (!config || config->clusters.empty()) return;
  const std::string name = world_.any_of(config->clusters)->name;
  const Seconds until = world_.one_in(4) ? 0 : world_.wall() + 1 + world_.below(120);
  world_.trace("cjs {} {}", until == 0 ? "resume" : "pause", name);
  referee_.pauses.erase(name);
  if (core_.step(engine::PauseCluster{name, until})) referee_.pauses[name] = {world_.wall(), until};
}

void User::sync() {
  world_.trace("cjs sync");
  core_.step(engine::Park{});
}

bool User::waits_for_the_user(const Job& job) {
  engine::State& state = *core_.state();
  const auto never_began = [&](const Dependency& dependency) {
    const Job parent = *state.jobs.find(dependency.job);
    return parent.ending == Ending::deleted && parent.row.started == 0;
  };
  if (std::ranges::any_of(job.waits_for, never_began)) return true;
  // A cluster that it was accepted under may yet come back, and take what the others refuse.
  return job.race.refusals.size() >= first_config_.clusters.size() &&
         !missing_clusters(state.accepted_under(job), *state.configuration.entries).empty();
}

void User::see_to_jobs() {
  // A clock that has jumped back makes a pause that much longer.
  if (core_.state() != nullptr && referee_.clock_jumped) {
    for (const auto& [name, entry] : std::map(core_.state()->configuration.entries->entries)) {
      if (core_.state() != nullptr && core_.state()->cluster(name).paused_until != 0)
        core_.step(engine::PauseCluster{name});
    }
  }
  for (Submission& submission : referee_.submissions) {
    if (submission.is_forgotten || core_.state() == nullptr) continue;
    JobTable& jobs = core_.state()->jobs;
    const Job whole = *jobs.find(submission.id);
    if (whole.is_finished()) continue;
    bool is_held = whole.held || whole.race.frozen;
    bool is_stuck = waits_for_the_user(whole) || whole.start_after > world_.wall() + 60;
    for (const Truth& member : submission.members) {
      const Job* job = referee_.job(member);
      if (job == nullptr || job->is_finished()) continue;
      is_held = is_held || job->held || job->race.frozen;
      is_stuck = is_stuck || waits_for_the_user(*job);
    }
    if (is_held) release(submission);
    if (is_stuck && !whole.race.deleted) remove(submission, {submission.id});
  }
}

}  // namespace cjs::simulation
