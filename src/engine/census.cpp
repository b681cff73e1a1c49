// Counts each pack's runners and jobs, in one walk over the jobs that have copies.
#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "engine/packs.hpp"

namespace cjs::engine {
namespace {

struct Directory {
  Census* census = nullptr;
  std::vector<Token> waiting;
  std::int64_t ended = 0;
  bool is_wanted = false;
  bool is_taken = false;
  bool is_running = false;
  bool is_ready = false;
  bool is_withdrawing = false;
};

void count_runner(const State& state, const Job& job, PackCensus& pack, Seconds now) {
  const race::Copy& copy = job.race.copies.front();
  Census& census = pack.on[copy.allocation.entry];
  const Runner& runner = *job.runner;
  const bool is_stopping = job.race.deleted || job.race.rerun;
  // An address that has died must not block its successor.
  const auto cluster = state.clusters.find(copy.allocation.entry);
  if (is_stopping && cluster != state.clusters.end() && cluster->second.login.is_up)
    pack.with_stopping_runner.insert(parent_of(copy.run.directory));
  if (copy.phase > race::Phase::won || is_stopping) return;
  census.job_walltime = std::max(census.job_walltime, runner.job_walltime);
  if (runner.job_walltime == 0 && copy.run.seen.time_limit != 0) census.time_limit = copy.run.seen.time_limit;
  const Seconds spare = runner.job_walltime > 0 ? job.row.walltime - runner.job_walltime : race::kMostSpareSeconds;
  if (copy.is_waiting()) {
    if (copy.unwanted) return;
    census.waiting_runners.push_back({job.row.id, copy.serial});
    census.waiting_slots += runner.slots;
    census.has_narrow_waiting = census.has_narrow_waiting || runner.slots == 1;
    census.has_short_waiting = census.has_short_waiting || (runner.slots == 1 && spare <= race::kShortSpareSeconds);
    census.spare += runner.slots * spare;
  } else if ((copy.allocation.site.state <= SiteState::held && copy.run.seen.runs > 0) ||
             copy.allocation.site.state == SiteState::suspended) {
    census.halted_runners.push_back(job.row.id);
  } else if (copy.allocation.site.state == SiteState::running && !copy.run.seen.exit) {
    const Seconds began = job.run_began != 0 ? job.run_began : now;
    census.working_runners.push_back({job.row.id, copy.serial});
    census.slots += runner.slots;
    census.oldest_runner = std::min(census.oldest_runner, began);
    census.spare += runner.slots * std::max<Seconds>(0, spare - (now - began));
  }
}

}  // namespace

std::map<std::string, PackCensus> take_census(const State& state, Seconds now) {
  std::map<std::string, PackCensus> packs;
  std::map<std::string_view, Directory> directories;
  std::vector<Directory*> in_order;
  auto latest = directories.end();
  for (const auto& [id, job] : state.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      if (job.runner && copy.is_live()) count_runner(state, job, packs[job.runner->pack], now);
      if (!copy.is_packed() || !copy.is_live()) continue;
      if (latest == directories.end() || latest->first != copy.run.directory)
        latest = directories.try_emplace(copy.run.directory).first;
      Directory& directory = latest->second;
      if (directory.census == nullptr) {
        PackCensus& pack = packs[copy.allocation.pack];
        if (!pack.sample || (copy.is_waiting() && !copy.unwanted)) pack.sample = id;
        directory.census = &pack.on[copy.allocation.entry];
        in_order.push_back(&directory);
      }
      // With its gate gone, a job can be stopped only together with its runner.
      const bool is_beyond_orders =
          (job.race.deleted || job.race.rerun) && copy.phase == race::Phase::won && !copy.run.seen.present;
      if (const Job* runner = is_beyond_orders ? runner_of(state, copy) : nullptr)
        directory.census->halted_runners.push_back(runner->row.id);
      const bool is_running = copy.phase == race::Phase::won && !copy.run.seen.exit;
      if (is_running && copy.run.seen.runs > 0)
        directory.census->longest_run = std::max(directory.census->longest_run, now - job.run_began);
      if (copy.is_waiting() && !copy.unwanted && !job.race.frozen) directory.waiting.push_back({id, copy.serial});
      const auto& exit = copy.run.seen.exit;
      const bool has_ended = exit && exit->cause != race::Exit::Cause::interrupted;
      if (!job.race.deleted && !job.race.rerun && !has_ended && !std::exchange(directory.is_wanted, true))
        packs[copy.allocation.pack].with_work.insert(parent_of(copy.run.directory));
      if (copy.phase == race::Phase::ended) ++directory.ended;
      directory.is_taken = directory.is_taken || !copy.allocation.remote_id.empty();
      directory.is_running = directory.is_running || is_running;
      directory.is_ready = directory.is_ready || copy.phase == race::Phase::queued;
      directory.is_withdrawing = directory.is_withdrawing || (copy.is_waiting() && copy.unwanted);
    }
  }
  for (Directory* directory : in_order) {
    Census& census = *directory->census;
    const auto waiting = std::ssize(directory->waiting);
    if (directory->is_withdrawing) ++census.withdrawing;
    if (!directory->is_running && waiting == 0) census.uncollected_jobs += directory->ended;
    if (directory->is_taken) {
      if (directory->is_running || waiting > 0) ++census.busy_slots;
      std::ranges::copy(directory->waiting, std::back_inserter(census.next_in_bundles));
    } else if (waiting > 0) {
      census.offered_jobs += waiting;
      if (directory->is_ready) ++census.ready_offers;
      census.offers.push_back(std::move(directory->waiting));
    }
  }
  return packs;
}

}  // namespace cjs::engine
