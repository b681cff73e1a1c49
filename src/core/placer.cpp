#include "core/placer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <tuple>

#include "core/effects.hpp"
#include "core/lifecycle.hpp"
#include "core/routing.hpp"
#include "job/submission.hpp"

namespace cjs {
namespace {

// Bounds how long one pass holds the lock.
constexpr std::int64_t kJobsPerPass = 500;
constexpr std::int64_t kPausedJobsPassedOver = 10'000;
constexpr Seconds kStrandedSurveyEvery = 300;

// Users and their tools look for the cause of a failure in the job's error file.
void write_refusal(const JobSpec& spec, JobId id, const std::string& server, const std::string& reason) {
  if (id.is_array()) id.index = spec.array->ranges.front().first;
  const OutputPaths paths = output_paths(spec, id, server);
  const std::string& path = paths.err.empty() ? paths.out : paths.err;
  if (path.empty()) return;
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  if (!file) throw_errno(path);
  write_all(file.get(), "cjs: " + reason + "\n", path);
}

class Placer {
 public:
  explicit Placer(Core& core) : core_(core), time_(now()), loads_(current_loads(core)) {}

  bool run() {
    if (loads_.empty()) return false;
    for (const std::string& backlog : core_.jobs.store().backlogs()) consider_backlog(backlog);
    for (const auto& [id, job] : core_.jobs.active()) consider_more_copies(job);
    std::ranges::stable_sort(entries_, {},
                             [](const Entry& entry) { return std::tuple(-entry.priority, entry.id.number); });
    std::vector<race::Candidate> candidates;
    candidates.reserve(entries_.size());
    for (const Entry& entry : entries_) candidates.push_back(entry.candidate);
    const bool burst = steady_milliseconds() < core_.last_submission + kBurstMilliseconds;
    commit(race::place(loads_, std::move(candidates), {time_, core_.parked ? 1 : core_.config->max_copies, burst}));
    return is_awaiting_;
  }

 private:
  struct Entry {
    JobId id;  // an array's stands for its next subjob
    int priority;
    bool is_alone;  // there will be no second copy
    race::Candidate candidate;
  };

  Entry entry_for(const Job& job, const std::vector<Route>& routes) {
    Entry entry{job.row.id,
                job.priority,
                core_.config->max_copies == 1 ||
                    std::ranges::count(routes, Route::Verdict::no, &Route::verdict) + 1 == std::ssize(routes),
                {.placed_at = time_,
                 .cpus = std::max<std::int64_t>(job.row.cpus, 1),
                 .walltime = job.row.walltime,
                 .rerunnable = job.race.rerunnable}};
    const auto preferred = std::ranges::find(routes, job.preferred_cluster, &Route::cluster);
    const bool only_preferred = preferred != routes.end() && preferred->verdict != Route::Verdict::no &&
                                time_ < job.eligible + job.preferred_for &&
                                core_.station(preferred->cluster).trouble.empty();
    for (std::size_t i = 0; i < routes.size(); ++i) {
      const bool has_copy = std::ranges::any_of(
          job.race.copies, [&](const race::Copy& copy) { return copy.is_live() && copy.cluster == routes[i].cluster; });
      if (routes[i].verdict == Route::Verdict::yes && !has_copy && loads_[i].room > 0 &&
          core_.station(routes[i].cluster).pause_for(job.row.id.number, job.route_key) == nullptr &&
          (!only_preferred || routes[i].cluster == job.preferred_cluster)) {
        entry.candidate.allowed.push_back(i);
      }
    }
    for (const race::Copy& copy : job.race.copies) {
      if (!copy.is_live() || copy.is_held()) continue;
      ++entry.candidate.copies;
      entry.candidate.placed_at = std::min(entry.candidate.placed_at, copy.placed_at);
    }
    return entry;
  }

  void consider_backlog(const std::string& backlog) {
    JobStore& store = core_.jobs.store();
    Job first = *core_.jobs.find(store.backlog_head(backlog, 1).front());
    const std::vector<Route> routes = routes_of(core_, first);
    is_awaiting_ = pursue(core_, routes) || is_awaiting_;
    if (std::ranges::count(routes, Route::Verdict::no, &Route::verdict) == std::ssize(routes)) {
      if (!is_refused(first)) return void(survey_again(core_, routes, kStrandedSurveyEvery));
      for (const JobId id : store.backlog_head(backlog, kJobsPerPass)) refuse(*core_.jobs.find(id));
      return;
    }
    first.row.id.number = 0;  // it stands for all of them, so its own pauses do not count
    std::int64_t room = 0;
    std::vector<const Station*> stations;
    bool has_paused_jobs = false;
    for (const std::size_t cluster : entry_for(first, routes).candidate.allowed) {
      room += loads_[cluster].room;
      stations.push_back(&core_.station(routes[cluster].cluster));
      has_paused_jobs = has_paused_jobs || !stations.back()->job_pauses.empty();
    }
    room = std::min(room, kJobsPerPass);
    std::set<std::int64_t> trying_again;
    for (const JobId id :
         store.backlog_head(backlog, room + (has_paused_jobs && room > 0 ? kPausedJobsPassedOver : 0))) {
      const auto is_open = [&](const Station* station) {
        return station->pause_for(id.number, first.route_key) == nullptr;
      };
      const auto is_untroubled = [&](const Station* station) { return !station->job_pauses.contains(id.number); };
      // After a setback, one subjob tries for all.
      const bool is_trial = std::ranges::none_of(stations, is_untroubled);
      if (std::ranges::none_of(stations, is_open) || (is_trial && !trying_again.insert(id.number).second)) continue;
      const Job job = *core_.jobs.find(id);
      const std::int64_t count = std::min(room, job.array && !is_trial ? subjobs_to_place(job) : 1);
      entries_.insert(entries_.end(), static_cast<std::size_t>(count), entry_for(job, routes));
      if ((room -= count) == 0) break;
    }
  }

  void consider_more_copies(const Job& job) {
    if (!job.race.is_open() || !job.race.has_live_copy() || !is_eligible(job, time_)) return;
    for (const race::Copy& copy : job.race.copies) {
      if (!copy.is_live()) continue;
      // More copies would only start to wait at their gates: this one is about to start, or cannot be revoked.
      const Station* station = core_.station_of(copy);
      const bool is_up = station != nullptr && station->is_up();
      if (core_.parked && !copy.is_held()) return;
      if (is_up ? station->config->kind == ClusterKind::host || copy.claimed_at != 0 : copy.serial == job.race.holder)
        return;
      if (copy.unwanted) return;
    }
    if (std::ranges::count_if(job.race.copies, &race::Copy::is_live) == std::ssize(loads_)) return;
    const std::vector<Route> routes = routes_of(core_, job);
    if (pursued_.insert(job.route_key).second) pursue(core_, routes);
    if (Entry entry = entry_for(job, routes); !entry.candidate.allowed.empty()) entries_.push_back(std::move(entry));
  }

  // For a job that no cluster takes now. It waits if one of its own is missing, or if it is only the configuration or a
  // survey that has changed its mind.
  bool is_refused(const Job& job) {
    const AcceptedUnder& accepted = core_.accepted_under(job);
    if (!core_.config_error.empty() || !missing_clusters(accepted, *core_.accepting).empty()) return false;
    return !job.race.refusals.empty() || (!job.had_route && accepted.digest == core_.accepting->digest);
  }

  void refuse(const Job& job) {
    if (job.is_finished() || (job.array && job.array->live > 0)) return;
    const JobId id = job.row.id;
    const std::string reason = "No cluster takes the job:\n" + reasons_against(routes_of(core_, job));
    const bool is_told_at_prompt = core_.at_the_prompt.contains(id.number);
    if (!is_told_at_prompt) {
      attempt(core_.name_of(id), [&] { write_refusal(*core_.jobs.spec(id.number), id, core_.jobs.server, reason); });
    }
    core_.edit([&](JobTable::Edit& change) {
      if (is_told_at_prompt) change.suppress_mail();
      change.abort(id, Ending::refused, reason);
      // Subjobs are alike, but for their staged files: there is no need to ask again for each.
      const JobId array{id.number, JobId::kWholeArray};
      const bool are_alike = id.is_subjob() && core_.jobs.spec(id.number)->stage_in.empty();
      if (!are_alike || change.job(array).row.started != 0) return;
      change.job(array).race.refusals = job.race.refusals;
      if (is_told_at_prompt) change.abort(array, Ending::refused, reason);
    });
  }

  void commit(const std::vector<race::Placement>& placements) {
    if (placements.empty()) return;
    std::vector<Token> placed;
    core_.edit([&](JobTable::Edit& change) {
      for (const race::Placement& placement : placements) {
        Entry& entry = entries_[placement.candidate];
        if (entry.id.is_array()) entry.id = change.next_subjob(entry.id);
        const std::string& cluster = core_.config->clusters[placement.cluster].name;
        const Token token{entry.id, change.job(entry.id).race.last_serial + 1};
        Station& station = core_.station(cluster);
        const std::string directory = station.reach->copies + "/" + new_copy_name(core_.store_id, token);
        if (const auto pause = station.job_pauses.find(entry.id.number); pause != station.job_pauses.end())
          station.pause_job(entry.id.number, std::string(pause->second.reason));
        change.apply(entry.id,
                     race::Place{cluster, directory, core_.config->unattended_start || core_.parked || entry.is_alone,
                                 time_, station.key});
        placed.push_back(token);
      }
    });
    // In the order of the plan, which is the order that they are to queue in.
    for (const Token token : placed) start_preparing(core_, token);
  }

  Core& core_;
  Seconds time_;
  std::vector<race::Load> loads_;
  std::vector<Entry> entries_;
  std::set<std::string> pursued_;
  bool is_awaiting_ = false;
};

}  // namespace

bool place_jobs(Core& core) { return Placer(core).run(); }

}  // namespace cjs
