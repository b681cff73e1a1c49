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
    if (!core_.parked) {
      for (const auto& [id, job] : core_.jobs.active()) consider_more_copies(job);
    }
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
                                core_.stations.at(preferred->cluster).trouble.empty();
    for (std::size_t i = 0; i < routes.size(); ++i) {
      const bool has_copy = std::ranges::any_of(
          job.race.copies, [&](const race::Copy& copy) { return copy.is_live() && copy.cluster == routes[i].cluster; });
      if (routes[i].verdict == Route::Verdict::yes && !has_copy && loads_[i].room > 0 &&
          (!only_preferred || routes[i].cluster == job.preferred_cluster)) {
        entry.candidate.allowed.push_back(i);
      }
    }
    for (const race::Copy& copy : job.race.copies) {
      if (!copy.is_live()) continue;
      ++entry.candidate.copies;
      entry.candidate.placed_at = std::min(entry.candidate.placed_at, copy.placed_at);
    }
    return entry;
  }

  void consider_backlog(const std::string& backlog) {
    JobStore& store = core_.jobs.store();
    const Job first = *core_.jobs.find(store.backlog_head(backlog, 1).front());
    const std::vector<Route> routes = routes_of(core_, first);
    is_awaiting_ = pursue(core_, routes) || is_awaiting_;
    if (std::ranges::count(routes, Route::Verdict::no, &Route::verdict) == std::ssize(routes)) {
      for (const JobId id : store.backlog_head(backlog, kJobsPerPass)) refuse(*core_.jobs.find(id));
      return;
    }
    std::int64_t room = 0;
    for (const std::size_t cluster : entry_for(first, routes).candidate.allowed) room += loads_[cluster].room;
    room = std::min(room, kJobsPerPass);
    for (const JobId id : store.backlog_head(backlog, room)) {
      const Job job = *core_.jobs.find(id);
      const std::int64_t count = std::min(room, job.array ? subjobs_to_place(job) : 1);
      entries_.insert(entries_.end(), static_cast<std::size_t>(count), entry_for(job, routes));
      if ((room -= count) == 0) break;
    }
  }

  void consider_more_copies(const Job& job) {
    if (!job.race.is_open() || !job.race.has_live_copy() || !is_eligible(job, time_)) return;
    for (const race::Copy& copy : job.race.copies) {
      if (!copy.is_live()) continue;
      // More copies would only start to wait at their gates: this one is about to start, or cannot be revoked.
      const auto station = core_.stations.find(copy.cluster);
      const bool is_up = station != core_.stations.end() && station->second.is_up();
      if (is_up ? station->second.config->kind == ClusterKind::host || copy.claimed_at != 0
                : copy.serial == job.race.holder)
        return;
      if (copy.unwanted) return;
    }
    if (std::ranges::count_if(job.race.copies, &race::Copy::is_live) == std::ssize(loads_)) return;
    const std::vector<Route> routes = routes_of(core_, job);
    if (pursued_.insert(job.route_key).second) pursue(core_, routes);
    if (Entry entry = entry_for(job, routes); !entry.candidate.allowed.empty()) entries_.push_back(std::move(entry));
  }

  void refuse(const Job& job) {
    // One that only a change of the configuration has stranded waits for the next.
    if (job.race.refusals.empty() && job.created < core_.config_since) return;
    if (job.array && job.array->live > 0) return;
    const JobId id = job.row.id;
    const std::string reason = "No cluster takes the job:\n" + reasons_against(routes_of(core_, job));
    const bool is_told_at_prompt = core_.at_the_prompt.contains(id);
    if (!is_told_at_prompt) {
      attempt(core_.name_of(id), [&] { write_refusal(*core_.jobs.spec(id.number), id, core_.jobs.server, reason); });
    }
    core_.edit([&](JobTable::Edit& change) {
      if (is_told_at_prompt) change.suppress_mail();
      change.abort(id, Ending::refused, reason);
      // Subjobs are alike, but for their staged files: there is no need to ask again for each.
      const JobId array{id.number, JobId::kWholeArray};
      const bool are_alike = id.is_subjob() && core_.jobs.spec(id.number)->stage_in.empty();
      if (are_alike && change.job(array).row.started == 0) change.job(array).race.refusals = job.race.refusals;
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
        const std::string directory =
            core_.stations.at(cluster).reach->copies + "/" + token_text(core_.store_id, token);
        change.apply(entry.id, race::Place{cluster, directory,
                                           core_.config->unattended_start || core_.parked || entry.is_alone, time_});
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
