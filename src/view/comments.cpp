#include "view/comments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/calendar.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "model/lifecycle.hpp"
#include "race/evidence.hpp"

namespace cjs {
namespace {

using namespace engine;

constexpr std::size_t kClustersNamed = 6;

std::string pbs_moment(Seconds time) {
  const std::tm local = local_calendar(time);
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), "%a %b %d at %H:%M", &local);
  return text.data();
}

// Empty if it can be reached, or is about to be.
std::string outage_of(const Cluster& cluster) {
  if (cluster.login.is_up || cluster.login.trouble.empty()) return "";
  return cluster.config->name + " is unreachable (" + cluster.login.trouble + ")";
}

std::string outage_of(State& state, const race::Copy& copy) {
  const auto cluster = state.clusters.find(copy.allocation.entry);
  return cluster == state.clusters.end() ? copy.allocation.cluster + " is no longer in the configuration"
                                         : outage_of(cluster->second);
}

std::string with_site_words(const std::string& text, const race::Copy& copy) {
  return copy.allocation.site.words.empty() ? text : text + " (" + copy.allocation.site.words + ")";
}

std::string task_words(State& state, Token token, race::Action action, const std::string& doing) {
  const auto found = state.tasks.find({token, action});
  if (found == state.tasks.end()) return doing;
  const TaskState& task = found->second;
  if (!task.error.empty()) return fmt::format("{}, to be tried again: {}", doing, task.error);
  return task.total_bytes == 0 ? doing
                               : fmt::format("{} {}% of {}", doing, task.done_bytes * 100 / task.total_bytes,
                                             human_bytes(task.total_bytes));
}

bool awaits_pace(State& state, const race::Copy& copy) {
  const Cluster* cluster = state.cluster_of(copy);
  return cluster != nullptr && cluster->count<engine::Submit>() == 0 &&
         cluster->pauses.next_submission > steady_milliseconds();
}

std::string why_no_copy(State& state, const Job& job, const Route& route) {
  if (route.verdict == Route::Verdict::no) return route.cluster + ": " + route.reason;
  const Cluster& cluster = state.cluster(route.cluster);
  if (cluster.paused_until != 0) return route.cluster + " is " + pause_words(cluster);
  if (route.verdict == Route::Verdict::not_now) return route.cluster + ": " + route.reason;
  const ClusterConfig& config = *cluster.config;
  const auto open = open_for(config, now());
  if (open == 0) return config.name + " is outside its window";
  if (std::string outage = outage_of(cluster); !outage.empty()) return outage;
  if (!cluster.login.is_up) return "connecting to " + config.name;
  if (route.verdict == Route::Verdict::unknown) return config.name + ": " + route.reason;
  if (const race::Pause* pause = cluster.pause_for(job.row.id.number, job.route_key, steady_milliseconds()))
    return config.name + " does not take it for now (" + pause->reason + ")";
  if (open && *open < job.row.walltime) return "the window of " + config.name + " closes too soon";
  if (!cluster.has_queue) return "waiting for free slots on " + config.name;
  return fmt::format("waiting for its turn at {} (max_queued is {})", config.name, config.max_queued);
}

// For a job that has copies elsewhere, or needs none any more.
std::string bad_clusters_of(State& state, const Job& job) {
  if (!state.avoiding.failing.contains(job.likeness)) return "";
  std::string text;
  std::size_t named = 0;
  for (const Route& route : routes_of(state, job)) {
    if (route.is_distrusted && route.verdict == Route::Verdict::not_now && ++named <= kClustersNamed)
      text += "; " + route.cluster + ": " + route.reason;
  }
  return text;
}

std::string why_held(State& state, const Job& job) {
  if (job.held && !job.hold_reason.empty())
    return "held, because " + job.hold_reason + "; qrls lets it run with the files as they are then";
  if (job.held) return "held; qrls releases it";
  if (const auto trouble = state.snapshots.troubles.find(owner_of_snapshot(job));
      trouble != state.snapshots.troubles.end())
    return trouble->second;
  if (!job.waits_for.empty()) {
    const JobId parent = job.waits_for.front().job;
    const auto found = state.jobs.find(parent);
    const std::size_t others = job.waits_for.size() - 1;
    return "waiting for job " + state.name_of(parent) +
           (!found || found->is_finished() ? ", which was deleted before it started" : "") +
           (others > 0 ? fmt::format(" and {} more", others) : "");
  }
  if (job.start_after > now()) return "waiting until " + pbs_moment(job.start_after);
  return job.awaits_files_of ? "waiting for the files of job " + state.name_of(*job.awaits_files_of) : "";
}

std::string why_frozen(State& state) {
  const std::vector<std::string> unchecked = clusters_to_check(state);
  return "held, because the state directory was copied or restored and the job may already have run" +
         (unchecked.empty() ? "" : "; waiting to ask " + join(unchecked, ", ")) + "; qrls lets it run";
}

std::string why_waiting(State& state, const Job& job) {
  if (job.race.frozen) return why_frozen(state);
  const race::Copy* holder = job.race.find(job.race.holder);
  const std::string outage = holder != nullptr ? outage_of(state, *holder) : "";
  if (holder != nullptr && holder->unwanted) {
    return fmt::format(
        "{} pending until {} confirms that the job has not started{}",
        job.race.deleted                ? "deletion"
        : job.held                      ? "hold"
        : job.spec_before_alter.empty() ? "withdrawal"
                                        : "change",
        holder->allocation.cluster,
        outage.empty() ? task_words(state, {job.row.id, holder->serial}, race::Action::revoke, "") : "; " + outage);
  }
  if (!outage.empty()) return outage + "; the job may be starting there, so it waits until that is known";
  if (std::string reason = why_held(state, job); !reason.empty()) return reason;
  if (job.array && job.array->max_running == 0) return "max_run_subjobs is 0";
  if (!state.configuration.error.empty() && state.configuration.config->clusters.empty())
    return state.configuration.error;
  std::vector<std::string> parts;
  for (const race::Copy& copy : job.race.copies) {
    if (copy.is_live())
      parts.push_back(with_site_words(state_of_copy(state, job, copy) + " on " + copy.allocation.cluster, copy));
  }
  for (const auto& [cluster, setback] : job.race.setbacks) {
    if (!parts.empty()) parts.push_back("earlier on " + cluster + ", " + setback.why);
  }
  if (!parts.empty()) return join(parts, "; ") + bad_clusters_of(state, job);
  if (const auto missing = missing_clusters(state.accepted_under(job), *state.configuration.entries);
      !missing.empty()) {
    const bool is_few = missing.size() <= kClustersNamed;
    parts.push_back(fmt::format("the configuration no longer has {}",
                                is_few ? join(missing, ", ") : fmt::format("{} of its clusters", missing.size())));
  }
  std::vector<Route> routes = routes_of(state, job);
  std::stable_partition(routes.begin(), routes.end(),
                        [](const Route& route) { return route.verdict != Route::Verdict::no; });
  for (std::size_t i = 0; i < std::min(routes.size(), kClustersNamed); ++i)
    parts.push_back(why_no_copy(state, job, routes[i]));
  if (routes.size() > kClustersNamed) parts.push_back(fmt::format("and {} more", routes.size() - kClustersNamed));
  return join(parts, "; ");
}

std::string where_it_ran(const Job& job) {
  if (job.array) return "Job Array Began at " + pbs_moment(job.row.started);
  const std::string memory = job.row.memory_bytes > 0 ? fmt::format(":mem={}kb", job.row.memory_bytes / 1024) : "";
  return fmt::format("Job run at {} on ({}:ncpus={}{})", pbs_moment(job.run_began),
                     job.node.empty() ? job.row.cluster : job.node, job.row.cpus, memory);
}

std::string while_running(State& state, const Job& job) {
  const race::Copy& winner = *job.race.winner();
  std::string comment = where_it_ran(job);
  const bool just_runs = winner.phase == race::Phase::won && winner.run.seen.present && !winner.run.seen.exit &&
                         job.row.state == JobState::running && !job.race.deleted && !job.race.rerun;
  if (!just_runs) comment += "; " + with_site_words(state_of_copy(state, job, winner), winner);
  if (const std::string outage = outage_of(state, winner); !outage.empty()) comment += "; " + outage;
  return comment;
}

std::string how_it_ended(State& state, const Job& job) {
  std::vector<std::string> parts;
  if (job.ending == Ending::unknown) {
    parts.emplace_back(
        "Outcome unknown: its records on the cluster were lost, and the script may have run. qrerun runs it again");
  } else if (job.row.started != 0) {
    const std::string by = job.array ? "" : " by " + user_name() + "@" + state.configuration.config->server;
    parts.push_back(where_it_ran(job) + (job.ending == Ending::deleted ? " and terminated" + by
                                         : job.kill == Kill::walltime  ? " and exceeded resource walltime"
                                         : job.kill == Kill::memory    ? " and exceeded resource mem"
                                         : has_succeeded(job)          ? " and finished"
                                                                       : " and failed"));
  }
  if (const std::string reason = reason_of(state, job); !reason.empty())
    parts.push_back(replace_all(replace_all(reason, ":\n", ": "), "\n", "; "));
  parts.insert(parts.end(), job.notes.begin(), job.notes.end());
  const std::string bad = job.ending == Ending::exited && !has_succeeded(job) ? bad_clusters_of(state, job) : "";
  if (bad.empty()) return join(parts, "; ");
  return fmt::format("{}{}; `cjs retry {}` runs {} again", join(parts, "; "), bad, state.name_of(job.row.id),
                     job.array ? "the failed subjobs" : "it");
}

}  // namespace

std::string reason_of(State& state, const Job& job) {
  return job.blocked_by ? "Job deleted as result of dependency on job " + state.name_of(*job.blocked_by) : job.reason;
}

std::string comment_on(State& state, const Job& job) {
  if (job.is_finished()) return one_line(how_it_ended(state, job));
  if (job.row.is_running()) return one_line(while_running(state, job));
  if (job.row.state == JobState::array_running) return where_it_ran(job) + bad_clusters_of(state, job);
  return one_line("Not Running: " + why_waiting(state, job));
}

std::string state_of_copy(State& state, const Job& job, const race::Copy& copy) {
  const Token token{job.row.id, copy.serial};
  if (copy.phase < race::Phase::ended && !copy.run.seen.present) return "its records are gone";
  switch (copy.phase) {
    case race::Phase::preparing:
      return task_words(state, token, race::Action::prepare, "sending inputs");
    case race::Phase::submitting:
      if (!copy.is_held() && awaits_pace(state, copy)) return "waiting its turn under submits_per_minute";
      return copy.is_held() ? "waiting to be submitted again"
                            : task_words(state, token, race::Action::submit, "submitting");
    case race::Phase::queued:
      return copy.unwanted              ? "being withdrawn"
             : copy.run.claimed_at != 0 ? "at the gate"
             : copy.is_held()           ? "held by the site"
             : copy.is_packed()         ? "queued for a shared allocation"
                                        : "queued";
    case race::Phase::won:
      if (job.race.deleted || job.race.rerun) return task_words(state, token, race::Action::cancel, "being stopped");
      if (copy.allocation.site.state == SiteState::suspended) return "suspended by the site";
      if (copy.run.seen.exit && copy.allocation.site.state <= SiteState::held) return "requeued by the site";
      return copy.run.seen.exit        ? "stopped by a signal, and perhaps requeued"
             : copy.run.seen.runs == 0 ? "setting up its files"
                                       : "running";
    case race::Phase::ended:
      if (race::awaits_account(job.race, copy)) return "killed; asking the site why";
      return task_words(state, token, race::Action::collect, "returning results");
    case race::Phase::over:
      break;
  }
  return "being deleted";
}

std::string pause_words(const Cluster& cluster) {
  const bool has_end = cluster.paused_until != kUntilResumed;
  return "paused until " + (has_end ? pbs_moment(cluster.paused_until) : "`cjs resume " + cluster.config->name + "`");
}

void describe_link(const Cluster& cluster, ClusterView& view) {
  using enum ClusterView::Link;
  const Cluster::Login& login = cluster.login;
  const bool is_wanted = cluster.copies > 0 || login.wanted_until > steady_milliseconds();
  view.link = login.is_up ? up : !login.trouble.empty() ? down : is_wanted ? connecting : idle;
  std::string trouble = view.link == down ? ": " + login.trouble : "";
  if (cluster.paused_until != 0) trouble += "; " + pause_words(cluster);
  if (login.is_up && cluster.pauses.all.until > steady_milliseconds())
    trouble += "; takes no jobs for now: " + cluster.pauses.all.reason;
  if (login.is_up && cluster.strangers > 0) {
    trouble += fmt::format("; {} has directories that this state directory did not make: {}", login.copies_directory,
                           cluster.strangers);
  }
  view.has_trouble = !trouble.empty();
  view.state = view.link_name() + trouble;
}

}  // namespace cjs
