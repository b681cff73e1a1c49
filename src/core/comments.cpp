#include "core/comments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.hpp"
#include "core/lifecycle.hpp"
#include "core/lineage.hpp"
#include "core/routing.hpp"
#include "race/evidence.hpp"

namespace cjs {
namespace {

constexpr std::size_t kClustersNamed = 6;

std::string pbs_moment(Seconds time) {
  std::tm local{};
  std::array<char, 40> text{};
  const std::time_t moment = time;
  std::strftime(text.data(), text.size(), "%a %b %d at %H:%M", localtime_r(&moment, &local));
  return text.data();
}

// Empty if it can be reached, or is about to be.
std::string outage_of(const Station& station) {
  if (station.is_up() || station.trouble.empty()) return "";
  return station.config->name + " is unreachable (" + station.trouble + ")";
}

std::string outage_of(const Core& core, const race::Copy& copy) {
  const auto station = core.stations.find(copy.entry);
  return station == core.stations.end() ? copy.cluster + " is no longer in the configuration"
                                        : outage_of(station->second);
}

std::string with_site_words(const std::string& text, const race::Copy& copy) {
  return copy.site.words.empty() ? text : text + " (" + copy.site.words + ")";
}

std::string task_words(const Core& core, Token token, race::Action action, const std::string& doing) {
  const auto found = core.tasks.find({token, action});
  if (found == core.tasks.end()) return doing;
  const TaskState& state = found->second;
  if (!state.error.empty()) return fmt::format("{}, to be tried again: {}", doing, state.error);
  return state.total_bytes == 0 ? doing
                                : fmt::format("{} {}% of {}", doing, state.done_bytes * 100 / state.total_bytes,
                                              human_bytes(state.total_bytes));
}

std::string why_no_copy(Core& core, const Job& job, const Route& route) {
  if (route.verdict == Route::Verdict::no) return route.cluster + ": " + route.reason;
  const Station& station = core.station(route.cluster);
  const ClusterConfig& cluster = *station.config;
  const auto open = open_for(cluster, now());
  if (open == 0) return cluster.name + " is outside its window";
  if (std::string outage = outage_of(station); !outage.empty()) return outage;
  if (!station.is_up()) return "connecting to " + cluster.name;
  if (route.verdict == Route::Verdict::unknown) return cluster.name + ": " + route.reason;
  if (const race::Pause* pause = station.pause_for(job.row.id.number, job.route_key))
    return cluster.name + " does not take it for now (" + pause->reason + ")";
  if (open && *open < job.row.walltime) return "the window of " + cluster.name + " closes too soon";
  if (cluster.kind == ClusterKind::host) return "waiting for free slots on " + cluster.name;
  return fmt::format("waiting for its turn at {} (max_queued is {})", cluster.name, cluster.max_queued);
}

std::string why_held(Core& core, const Job& job) {
  if (job.held) return "held; qrls releases it";
  if (!job.waits_for.empty()) {
    const JobId parent = job.waits_for.front().job;
    const auto found = core.jobs.find(parent);
    const std::size_t others = job.waits_for.size() - 1;
    return "waiting for job " + core.name_of(parent) +
           (!found || found->is_finished() ? ", which was deleted before it started" : "") +
           (others > 0 ? fmt::format(" and {} more", others) : "");
  }
  if (job.start_after > now()) return "waiting until " + pbs_moment(job.start_after);
  return job.awaits_files_of ? "waiting for the files of job " + core.name_of(*job.awaits_files_of) : "";
}

std::string why_frozen(const Core& core) {
  const std::vector<std::string> unchecked = clusters_to_check(core);
  return "held, because the state directory was copied or restored and the job may already have run" +
         (unchecked.empty() ? "" : "; waiting to ask " + join(unchecked, ", ")) + "; qrls lets it run";
}

std::string why_waiting(Core& core, const Job& job) {
  if (job.race.frozen) return why_frozen(core);
  const race::Copy* holder = job.race.find(job.race.holder);
  const std::string outage = holder != nullptr ? outage_of(core, *holder) : "";
  if (holder != nullptr && holder->unwanted) {
    return fmt::format(
        "{} pending until {} confirms that the job has not started{}",
        job.race.deleted                ? "deletion"
        : job.held                      ? "hold"
        : job.spec_before_alter.empty() ? "withdrawal"
                                        : "change",
        holder->cluster,
        outage.empty() ? task_words(core, {job.row.id, holder->serial}, race::Action::revoke, "") : "; " + outage);
  }
  if (!outage.empty()) return outage + "; the job may be starting there, so it waits until that is known";
  if (std::string reason = why_held(core, job); !reason.empty()) return reason;
  if (job.array && job.array->max_running == 0) return "max_run_subjobs is 0";
  if (!core.config_error.empty() && core.config->clusters.empty()) return core.config_error;
  std::vector<std::string> parts;
  for (const race::Copy& copy : job.race.copies) {
    if (copy.is_live()) parts.push_back(with_site_words(state_of_copy(core, job, copy) + " on " + copy.cluster, copy));
  }
  for (const auto& [cluster, setback] : job.race.setbacks) {
    if (!parts.empty()) parts.push_back("earlier on " + cluster + ", " + setback.why);
  }
  if (!parts.empty()) return join(parts, "; ");
  if (const auto missing = missing_clusters(core.accepted_under(job), *core.accepting); !missing.empty()) {
    const bool is_few = missing.size() <= kClustersNamed;
    parts.push_back(fmt::format("the configuration no longer has {}",
                                is_few ? join(missing, ", ") : fmt::format("{} of its clusters", missing.size())));
  }
  std::vector<Route> routes = routes_of(core, job);
  std::stable_partition(routes.begin(), routes.end(),
                        [](const Route& route) { return route.verdict != Route::Verdict::no; });
  for (std::size_t i = 0; i < std::min(routes.size(), kClustersNamed); ++i)
    parts.push_back(why_no_copy(core, job, routes[i]));
  if (routes.size() > kClustersNamed) parts.push_back(fmt::format("and {} more", routes.size() - kClustersNamed));
  return join(parts, "; ");
}

std::string where_it_ran(const Job& job) {
  if (job.array) return "Job Array Began at " + pbs_moment(job.row.started);
  const std::string memory = job.row.memory_bytes > 0 ? fmt::format(":mem={}kb", job.row.memory_bytes / 1024) : "";
  return fmt::format("Job run at {} on ({}:ncpus={}{})", pbs_moment(job.run_began),
                     job.node.empty() ? job.row.cluster : job.node, job.row.cpus, memory);
}

std::string while_running(const Core& core, const Job& job) {
  const race::Copy& winner = *job.race.winner();
  std::string comment = where_it_ran(job);
  const std::string state = state_of_copy(core, job, winner);
  if (state != "running") comment += "; " + with_site_words(state, winner);
  if (const std::string outage = outage_of(core, winner); !outage.empty()) comment += "; " + outage;
  return comment;
}

std::string how_it_ended(const Core& core, const Job& job) {
  std::vector<std::string> parts;
  if (job.ending == Ending::unknown) {
    parts.emplace_back(
        "Outcome unknown: its records on the cluster were lost, and the script may have run. qrerun runs it again");
  } else if (job.row.started != 0) {
    const std::string by = job.array ? "" : " by " + user_name() + "@" + core.jobs.server;
    parts.push_back(where_it_ran(job) + (job.ending == Ending::deleted      ? " and terminated" + by
                                         : job.exit_status == kPastWalltime ? " and exceeded resource walltime"
                                         : job.exit_status == kPastMemory   ? " and exceeded resource mem"
                                         : has_succeeded(job)               ? " and finished"
                                                                            : " and failed"));
  }
  if (!job.reason.empty()) parts.push_back(replace_all(replace_all(job.reason, ":\n", ": "), "\n", "; "));
  parts.insert(parts.end(), job.notes.begin(), job.notes.end());
  return join(parts, "; ");
}

}  // namespace

std::string comment_on(Core& core, const Job& job) {
  if (job.is_finished()) return one_line(how_it_ended(core, job));
  if (job.row.is_running()) return one_line(while_running(core, job));
  if (job.row.state == 'B') return where_it_ran(job);
  return one_line("Not Running: " + why_waiting(core, job));
}

std::string state_of_copy(const Core& core, const Job& job, const race::Copy& copy) {
  const Token token{job.row.id, copy.serial};
  if (copy.phase < race::Phase::ended && !copy.seen.present) return "its records are gone";
  switch (copy.phase) {
    case race::Phase::preparing:
      return task_words(core, token, race::Action::prepare, "sending inputs");
    case race::Phase::submitting:
      return copy.is_held() ? "waiting to be submitted again"
                            : task_words(core, token, race::Action::submit, "submitting");
    case race::Phase::queued:
      return copy.unwanted          ? "being withdrawn"
             : copy.claimed_at != 0 ? "at the gate"
             : copy.is_held()       ? "held by the site"
                                    : "queued";
    case race::Phase::won:
      if (job.race.deleted || job.race.rerun) return task_words(core, token, race::Action::cancel, "being stopped");
      if (copy.site.state == SiteState::suspended) return "suspended by the site";
      if (copy.seen.exit && copy.site.state <= SiteState::held) return "requeued by the site";
      return copy.seen.exit        ? "stopped by a signal, and perhaps requeued"
             : copy.seen.runs == 0 ? "setting up its files"
                                   : "running";
    case race::Phase::ended:
      if (race::awaits_account(job.race, copy)) return "killed; asking the site why";
      return task_words(core, token, race::Action::collect, "returning results");
    case race::Phase::over:
      break;
  }
  return "being deleted";
}

std::string state_of_station(const Station& station) {
  if (station.is_up()) {
    return (station.pause.until > steady_milliseconds() ? "up; takes no jobs for now: " + station.pause.reason : "up") +
           (station.strangers == 0 ? ""
                                   : fmt::format("; {} has directories that this state directory did not make: {}",
                                                 station.reach->copies, station.strangers));
  }
  if (!station.trouble.empty()) return "down: " + station.trouble;
  return station.copies > 0 || station.wanted_until > steady_milliseconds() ? "connecting" : "idle";
}

}  // namespace cjs
