#include "test/simulation/history.hpp"

#include <algorithm>

#include "test/simulation/user.hpp"

namespace cjs::simulation {
namespace {

constexpr Milliseconds kLongestStorm = 120'000;
constexpr Milliseconds kLongestCalm = 3'600'000;
constexpr Milliseconds kLongestTrouble = 120'000;

Theme theme_of(std::uint64_t seed) {
  return seed % 4 == 0   ? Theme::placement
         : seed % 4 == 1 ? Theme::packing
         : seed % 8 == 6 ? Theme::passing
                         : Theme::any;
}

struct Fault {
  const char* name;
  std::function<void(Site&)> happen;
};

std::deque<Site> make_sites(World& world, Referee& referee, Theme theme) {
  std::deque<Site> sites;
  for (const char* name : {"a", "b", "c"}) {
    Site& site = sites.emplace_back(world, referee, name, world.one_in(6));
    site.longest_wait = world.one_in(3) ? 30'000 : 4000;
    site.gate_timeout = world.one_in(3) ? 3000 : 120'000;
    site.has_bad_listings = !site.is_host && world.one_in(3);
    if (!site.is_host && world.one_in(4)) site.refused_account = "odd";
    if (theme == Theme::packing && world.one_in(2)) site.default_walltime = 300;
    if (theme == Theme::packing) site.tells_time_limit = !world.one_in(6);
    // Copies of one job then start together, and those of the next a while later.
    if (theme == Theme::passing) site.starts_every = 2000;
    if (sites.size() == 1 ? world.one_in(5) && theme != Theme::passing : !world.one_in(4)) break;
  }
  sites.emplace_back(world, referee, "local", true);
  return sites;
}

const char* ending_of(const Job* job, const Truth& truth) {
  if (truth.submission->is_forgotten) return "job: lost with its store";
  if (job == nullptr || job->ending == Ending::deleted) return "job: deleted, or ended with its array";
  if (job->ending == Ending::unknown) return "job: outcome unknown";
  if (job->ending == Ending::refused) return "job: refused by every cluster";
  if (job->ending == Ending::dependency) return "job: its dependency failed";
  if (truth.starts == 0) return "job: killed between the gate and its script";
  return truth.starts == 1 ? "job: ran once" : "job: ran again, as asked or requeued";
}

class History {
 public:
  History(std::uint64_t seed, bool tracing, Tally& tally)
      : world_(seed, tracing), tally_(tally), theme_(theme_of(seed)) {
    if (seed % 32 == 13) core_.limit_uncollected();
  }

  std::string run() {
    try {
      storm();
      settle();
      audit();
    } catch (const std::exception& error) {
      return std::string("no exception: ") + error.what();
    }
    return referee_.broken;
  }

 private:
  void run_until(Milliseconds end) {
    while (referee_.broken.empty()) {
      const Milliseconds advance = core_.next_advance();
      if (std::min(advance, world_.next_step()) > end) break;
      if (world_.next_step() <= advance) {
        world_.step();
      } else {
        world_.now = advance;
        core_.advance();
      }
    }
    world_.now = end;
  }

  // Each history has its own pace and its own few kinds of fault, so that no one mix hides a bug.
  void storm() {
    const std::vector<Fault> all = faults();
    std::vector<const Fault*> chosen(1 + world_.below(6));
    for (const Fault*& fault : chosen) fault = &*world_.any_of(all);
    const std::vector<Fault> of_placement = placement_faults();
    for (const Fault& fault : of_placement) {
      if (is_about_placement_ && !world_.one_in(4)) chosen.insert(chosen.end(), 1 + world_.below(2), &fault);
    }
    const std::vector<Fault> of_packing = packing_faults();
    for (const Fault& fault : of_packing) {
      if (theme_ == Theme::packing && world_.one_in(5)) chosen.push_back(&fault);
    }
    network_.hangs = world_.one_in(3);
    const Milliseconds pace = (theme_ == Theme::passing ? 1000 : 4000) << world_.below(4);
    std::int64_t jobs_left = world_.below(is_about_placement_ ? 6 : 3);
    run_until(1);
    user_.qsub();
    for (const Milliseconds end = world_.below(std::min(kLongestStorm, 8 * pace));
         world_.now < end && (jobs_left > 0 || is_about_placement_ || !is_over());) {
      if (jobs_left > 0 && world_.one_in(2)) {
        user_.qsub();
        --jobs_left;
        continue;
      }
      run_until(world_.now + world_.span(pace));
      if (!referee_.broken.empty()) return;
      const Fault& fault = **world_.any_of(chosen);
      Site& site = sites_[world_.below(std::ssize(sites_) - 1)];
      world_.trace("fault on {}: {}", site.name, fault.name);
      ++tally_[fault.name];
      fault.happen(site);
    }
    // Long troubles get the time to be mistaken for something else.
    if (world_.one_in(4) && !is_over()) run_until(world_.now + world_.below(kLongestTrouble));
  }

  void settle() {
    world_.trace("the faults stop");
    world_.calm = true;
    user_.mend_configuration();
    network_.dead_address.clear();
    const Milliseconds began = world_.now;
    while (referee_.broken.empty() && !is_over() && world_.now < began + kLongestCalm) {
      user_.see_to_jobs();
      run_until(world_.now + 2000 + (world_.now - began) / 8);
    }
  }

  bool is_over() {
    return store_.unfinished().empty() && store_.with_copies().empty() && !network_.has_late_calls() &&
           std::ranges::none_of(sites_, &Site::has_jobs);
  }

  void audit() {
    core_.show_what_is_left();
    for (const Submission& submission : referee_.submissions) {
      referee_.audit(submission);
      for (const Truth& member : submission.members) ++tally_[ending_of(referee_.job(member), member)];
    }
    for (const Submission& runner : referee_.runners) referee_.audit_runner(runner);
    for (const Site& site : sites_) {
      for (const auto& [what, times] : site.tally) tally_[std::string(what)] += times;
    }
    for (const Site& site : sites_) {
      referee_.require(!site.has_jobs(), "nothing left behind", {}, "or another is still in a queue");
      for (const auto& [path, directory] : site.spool) {
        // One that was made after its copy was given up is left to a later sweep.
        const bool awaits_sweep = directory.made_late && store_.past_copy(name_of_copy(path));
        referee_.require(referee_.is_kept(path) || awaits_sweep || referee_.was_restored, "nothing left behind",
                         directory.truth().id, "left a directory");
      }
      for (const Offered& offer : site.offers) {
        referee_.require(site.spool.contains(offer.directory) || referee_.was_restored, "nothing left behind", {},
                         "or another is still offered");
      }
    }
  }

  // The first time it takes a backup, and the next it puts that back.
  void back_up_or_restore() {
    if (!std::exchange(has_backed_up_, true)) return core_.back_up(world_.one_in(2));
    if (referee_.was_restored) return;
    // Where only the marks tell, a core can start a job on one cluster before it has read them on another.
    core_.restore(sites_.size() > 2 || referee_.was_reconfigured || world_.one_in(2));
    for (Site& site : sites_) {
      if (referee_.was_restored && world_.one_in(3)) site.cut_off = world_.now + world_.span(kLongestTrouble);
      for (auto& [path, directory] : site.spool) {
        const auto is_known = [&, &at = path](const Part& part) { return referee_.copy(*part.truth, at) != nullptr; };
        directory.is_foreign = referee_.was_restored && std::ranges::none_of(directory.parts, is_known) &&
                               !store_.past_copy(name_of_copy(path));
      }
    }
  }

  // These need more jobs, and some that have finished.
  std::vector<Fault> placement_faults() {
    return {{"cluster broken", [this](Site& site) { site.is_broken = world_.now + kLongestTrouble; }},
            {"cjs retry", [this](Site&) { user_.retry(); }},
            {"cjs pause or resume", [this](Site&) { user_.pause(); }}};
  }

  std::vector<Fault> packing_faults() {
    std::vector<Fault> more = placement_faults();
    more.insert(more.end(), {{"packed job killed", &Site::kill_a_packed_job},
                             {"packed job evicted or out of time", &Site::stop_a_packed_job},
                             {"job requeued", &Site::requeue_a_job},
                             {"job killed outright", &Site::kill_a_job},
                             {"qdel", [this](Site&) { user_.qdel(); }}});
    return more;
  }

  std::vector<Fault> faults() {
    const auto for_a_while = [this] { return world_.now + world_.span(kLongestTrouble); };
    const auto of_a_scheduler = [=](Milliseconds Site::*trouble) {
      return [=](Site& site) { site.*trouble = site.is_host ? 0 : for_a_while(); };
    };
    return {
        {"link broken", [this](Site& site) { network_.break_link(site); }},
        {"cluster cut off", [=, this](Site& site) { site.cut_off = for_a_while(), network_.break_link(site); }},
        {"address dead", [this](Site& site) { network_.dead_address = site.name, network_.break_link(site); }},
        {"command timed out", [this](Site&) { network_.time_out_a_call(); }},
        {"hints lost", [](Site& site) { site.news.clear(); }},
        {"core crashed", [this](Site&) { core_.crash(world_.span(30'000)); }},
        {"core crashed in a step", [this](Site&) { core_.crash_in_a_step(); }},
        {"store backed up or restored", [this](Site&) { back_up_or_restore(); }},
        {"clock jumped",
         [this](Site&) { world_.wall_at_zero += world_.below(7200) - 3600, referee_.clock_jumped = true; }},
        {"disk full", [=](Site& site) { site.disk_full = for_a_while(); }},
        {"login node lags", [this](Site& site) { site.lags = world_.now + world_.span(3 * kLongestTrouble); }},
        {"spool purged", &Site::purge},
        {"inputs lost", &Site::lose_inputs},
        {"job requeued", &Site::requeue_a_job},
        {"job killed outright", &Site::kill_a_job},
        {"job deleted by an admin", &Site::delete_a_job},
        {"job evicted or out of time", &Site::evict_a_job},
        {"job held by the site", &Site::hold_a_job},
        {"job suspended", &Site::suspend_a_job},
        {"scheduler silent", of_a_scheduler(&Site::silent)},
        {"scheduler only lists", of_a_scheduler(&Site::only_lists)},
        {"scheduler complains", of_a_scheduler(&Site::complains)},
        {"scheduler at a limit", of_a_scheduler(&Site::at_limit)},
        {"scheduler denies all jobs",
         [=, this](Site& site) { of_a_scheduler (&Site::denies_jobs)(site), referee_.jobs_were_denied = true; }},
        {"configuration edited", [this](Site&) { user_.edit_configuration(); }},
        {"qdel", [this](Site&) { user_.qdel(); }},
        {"qhold or qrls", [this](Site&) { user_.qhold(); }},
        {"qalter", [this](Site&) { user_.qalter(); }},
        {"qrerun", [this](Site&) { user_.qrerun(); }},
        {"cjs sync", [this](Site&) { user_.sync(); }},
    };
  }

  World world_;
  Tally& tally_;
  const Theme theme_;
  const bool is_about_placement_ = theme_ == Theme::placement;
  MemoryStorage store_;
  Referee referee_{world_, store_};
  std::deque<Site> sites_ = make_sites(world_, referee_, theme_);  // the last is this machine
  Network network_{world_, referee_, sites_};
  Core core_{world_, referee_, store_, network_, theme_};
  User user_{world_, referee_, core_, sites_, theme_};
  bool has_backed_up_ = false;
};

}  // namespace

std::string run_history(std::uint64_t seed, bool tracing, Tally& tally) { return History(seed, tracing, tally).run(); }

}  // namespace cjs::simulation
