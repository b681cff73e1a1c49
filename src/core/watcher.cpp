#include "core/watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/text.hpp"
#include "core/job_requests.hpp"
#include "core/lifecycle.hpp"
#include "core/lineage.hpp"
#include "core/queries.hpp"
#include "core/sweeper.hpp"
#include "embedded/spool.hpp"

namespace cjs {
namespace {

using namespace std::chrono_literals;

constexpr Milliseconds kWantedFor = 30'000;
constexpr Milliseconds kSweepEvery = 3'600'000;
// Each starts a process or two, and a grant waits for the whole batch.
constexpr std::size_t kOrdersAtOnce = 12;

// inotify does not see what other NFS or Lustre clients write, so we look: less often the longer nothing happens.
std::chrono::milliseconds look_interval(Milliseconds quiet_for) {
  return quiet_for < 3'000 ? 25ms : quiet_for < 600'000 ? 200ms : 400ms;
}

std::shared_ptr<const Reach> log_in(const std::shared_ptr<const ClusterConfig>& cluster,
                                    const std::shared_ptr<Link>& link, const std::string& store_id,
                                    const std::string& mark, std::vector<std::string>& marks) {
  link->connect();
  const std::int64_t login = link->status().logins;
  const Reply reply = link->run(fmt::format("{}open_spool {}/{} {} || exit\n{}:", embedded::spool,
                                            remote_path_word(cluster->spool), store_id, sh_quote(cluster->name), mark),
                                60s);
  const auto lines = split(reply.output, '\n');
  const auto found = std::ranges::find(lines, "found");
  if (reply.status != 0 || lines.end() - found < 6 || !found[1].starts_with('/')) {
    throw Error(fmt::format("cannot use the spool {}: {}", cluster->spool, complaint(reply)));
  }
  marks.assign(found + 6, lines.end());
  return std::make_shared<const Reach>(Reach{.site = {cluster, link, found[1], found[2]},
                                             .adapter = make_adapter(*cluster),
                                             .user = {found[4], found[2], found[3]},
                                             .copies = found[1] + "/copies/" + cluster->name,
                                             .cpus = parse_integer(found[5]).value_or(1),
                                             .login = login});
}

class Watcher {
 public:
  Watcher(Core& core, Station& station) : core_(core), station_(station), lock_(core.mutex) {}

  [[noreturn]] void run() {
    while (true) {
      const Milliseconds time = steady_milliseconds();
      if (core_.stopping || station_.is_closed || (!station_.has_work() && time >= station_.wanted_until)) {
        station_.wake.wait(lock_);
      } else if (!station_.is_up()) {
        connect();
      } else if (station_.copies == 0 && station_.gate_tasks.empty()) {
        if (station_.has_work() && time >= station_.next_listing) start_listing(core_, station_);
        station_.wake.wait_for(lock_, 1s);
      } else {
        do_rounds(time);
        work_gates();
        station_.wake.wait_for(lock_, look_interval(steady_milliseconds() - station_.last_activity),
                               [&] { return !station_.gate_tasks.empty() || !station_.to_look_at.empty(); });
      }
    }
  }

 private:
  void connect() {
    for (const Task& task : std::exchange(station_.gate_tasks, {})) core_.end_task(task, "");
    station_.reach.reset();
    const auto cluster = station_.config;
    const auto link = station_.link;
    std::shared_ptr<const Reach> reach;
    std::string trouble;
    const std::string mark = mark_command(core_, ".");
    lock_.unlock();
    try {
      std::vector<std::string> marks;
      reach = log_in(cluster, link, core_.store_id, mark, marks);
      const Lock lock(core_.mutex);
      remember_login(reach, marks);
    } catch (const std::exception& error) {
      trouble = error.what();
      reach.reset();
    }
    lock_.lock();
    if (cluster != station_.config) return;
    if (reach || trouble != station_.trouble) {
      log_line(cluster->name + ": " + (reach ? "connected" : trouble));
      station_.trouble = trouble;
      station_.reach = reach;
      core_.facts_changed();
    }
    if (!reach) {
      // The link has its own back-off; a spool that cannot be made has none.
      station_.wake.wait_for(lock_, link->status().state == LinkStatus::State::up ? 5s : 250ms);
      return;
    }
    // Anything may have happened meanwhile, and what failed for want of a link need not wait.
    next_look_at_all_ = next_sweep_ = 0;
    for (auto& [task, state] : core_.tasks) state.retry_at = 0;
    if (!station_.survey) start_survey(core_, station_);
  }

  void remember_login(const std::shared_ptr<const Reach>& reach, const std::vector<std::string>& marks) {
    JobStore& store = core_.jobs.store();
    if (const std::string entry = encode(*reach->site.config); store.setting("entry " + station_.key) != entry)
      store.set_setting("entry " + station_.key, entry);
    const std::vector<std::string> older = read_marks(core_, station_, marks);
    if (older.empty()) return;
    // Only once this core's mark stands in their place.
    const std::string script = fmt::format("cd {}/marks && [ -s {} ] && rm -f -- {}", sh_quote(reach->site.spool),
                                           core_.jobs.epoch, sh_words(older));
    station_.chores.post([reach, script] { reach->site.link->quick(script); });
  }

  void do_rounds(Milliseconds time) {
    if (time >= next_look_at_all_) {
      next_look_at_all_ = time + std::clamp<Seconds>(station_.config->poll, 2, 60) * 1000;
      for (const auto& [id, job] : core_.jobs.active()) {
        for (const race::Copy& copy : job.race.copies) {
          if (copy.entry == station_.key) station_.to_look_at.insert({id, copy.serial});
        }
      }
    }
    if (time >= station_.next_listing) start_listing(core_, station_);
    if (time >= next_sweep_) {
      next_sweep_ = time + kSweepEvery;
      start_sweep(core_, station_);
    }
  }

  // Grants and revocations come before the clearing up.
  std::vector<Task> take_tasks() {
    auto& queue = station_.gate_tasks;
    std::stable_partition(queue.begin(), queue.end(),
                          [](const Task& task) { return task.action != race::Action::retire; });
    const auto end = queue.begin() + static_cast<std::ptrdiff_t>(std::min(queue.size(), kOrdersAtOnce));
    std::vector<Task> taken;
    std::for_each(queue.begin(), end,
                  [&](const Task& task) { core_.is_wanted(task) ? taken.push_back(task) : core_.end_task(task, ""); });
    queue.erase(queue.begin(), end);
    return taken;
  }

  void work_gates() {
    const std::vector<Task> tasks = take_tasks();
    std::vector<GateOrder> orders;
    orders.reserve(kOrdersAtOnce);
    for (const Task& task : tasks) {
      const race::Copy& copy = *core_.copy(task.token);
      orders.push_back({task.action, copy.directory, copy.ticket, copy.collected});
    }
    while (tasks.empty() && orders.size() < kOrdersAtOnce && !station_.to_look_at.empty()) {
      const race::Copy* copy = core_.copy(station_.to_look_at.extract(station_.to_look_at.begin()).value());
      if (copy != nullptr && copy->is_live() && copy->phase != race::Phase::preparing)
        orders.push_back({{}, copy->directory});
    }
    const auto reach = station_.reach;
    const std::string mark = tasks.empty() ? "" : mark_command(core_, sh_quote(reach->site.spool));
    Reply reply;
    lock_.unlock();
    std::string error = attempt(reach->site.config->name,
                                [&] { reply = reach->site.link->quick(mark + gate_orders(orders, reach->copies)); });
    lock_.lock();
    const std::vector<GateReport> reports = parse_gate_reply(reply.output);
    if (!reports.empty()) error = attempt("recording what a cluster did", [&] { record(reports, tasks); });
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      const Task& task = tasks[i];
      if (i < reports.size() && reports[i].retired && task.action == race::Action::retire) {
        start_removing(core_, station_, *reach, task, reports[i].kept);
        continue;
      }
      // One that is still wanted has not worked, e.g. a grant on a file system that is read-only.
      const bool has_words = i < reports.size() && !reports[i].complaint.empty();
      const std::string cause = "its gate cannot be changed" + (has_words ? ": " + reports[i].complaint : "");
      core_.end_task(task, !error.empty() ? error : core_.is_wanted(task) ? cause : "");
    }
    if (!error.empty()) {
      next_look_at_all_ = 0;
      station_.wake.wait_for(lock_, 200ms);
    }
  }

  void record(const std::vector<GateReport>& reports, const std::vector<Task>& tasks) {
    const std::uint64_t generation = core_.generation;

    core_.edit([&](JobTable::Edit& change) {
      for (std::size_t i = 0; i < reports.size(); ++i) {
        const GateReport& report = reports[i];
        const race::Copy* copy = core_.copy_named(report.name);
        if (copy == nullptr || copy->entry != station_.key) continue;
        const auto token = parse_token(core_.store_id, report.name);
        const bool was_ordered = i < tasks.size() && tasks[i].token == *token;

        if (!report.sight) continue;
        if (copy->is_waiting() && (!report.sight->claimed_by.empty() || !report.sight->taken_by.empty()))
          note_start(*copy);
        observe(core_, station_, change, *token,
                race::Seen{token->serial, *report.sight, now(), was_ordered && tasks[i].action == race::Action::seal});
        if (report.has_requests) start_answering(core_, station_, *token);
      }
    });
    if (generation != core_.generation) station_.last_activity = steady_milliseconds();
  }

  void note_start(const race::Copy& copy) {
    station_.last_start = now();
    station_.newest_started = std::max(station_.newest_started, copy.placed_at);
  }

  Core& core_;
  Station& station_;
  Lock lock_;
  Milliseconds next_look_at_all_ = 0;
  Milliseconds next_sweep_ = 0;
};

std::shared_ptr<const Reach> await_station(Core& core, Station& station, Lock& lock) {
  for (want(core, station); !station.is_up(); want(core, station)) {
    if (!station.trouble.empty() || station.is_closed || core.stopping)
      throw LinkError(station.config->name + ": " + station.trouble);
    core.changed.wait_for(lock, 1s);
  }
  return station.reach;
}

}  // namespace

void want(Core& core, Station& station) {
  const Milliseconds time = steady_milliseconds();
  const bool was_idle = time >= std::exchange(station.wanted_until, time + kWantedFor) && station.copies == 0;
  if (was_idle && !station.trouble.empty()) {
    station.trouble.clear();  // it is old news
    core.facts_changed();
  }
  if (was_idle || (station.trouble.empty() && !station.is_up())) station.wake.notify_one();
  if (!std::exchange(station.has_watcher, true)) std::thread([&] { Watcher(core, station).run(); }).detach();
}

std::shared_ptr<const Reach> await_reach(Core& core, const std::string& cluster) {
  Lock lock(core.mutex);
  if (core.config->find(cluster) == nullptr) throw LinkError(no_such_cluster(*core.config, cluster));
  return await_station(core, core.station(cluster), lock);
}

std::shared_ptr<const Reach> await_reach(Core& core, const race::Copy& copy) {
  Lock lock(core.mutex);
  Station* station = core.station_of(copy);
  if (station == nullptr) throw LinkError(no_such_cluster(*core.config, copy.cluster));
  return await_station(core, *station, lock);
}

void observe(Core& core, Station& station, JobTable::Edit& change, Token token, const race::Event& event) {
  Job& job = change.job(token.job);
  const race::Copy* copy = job.race.find(token.serial);
  if (copy == nullptr) return;
  const race::Copy before = *copy;
  const auto setbacks = [&] {
    return job.race.setbacks.contains(before.cluster) ? job.race.setbacks.at(before.cluster) : race::Setback{};
  };
  const int earlier = setbacks().count;
  change.apply(token.job, event);
  if (const race::Setback setback = setbacks(); setback.count > earlier) {
    log_line(name_of_copy(before) + " on " + before.cluster + ": " + setback.why);
    station.pause_job(token.job.number, setback.why);
    if (setback.for_room) start_making_room(core, station);
  }
  copy = job.race.find(token.serial);
  if (copy == nullptr) return;
  if (copy->seen.runs > before.seen.runs) station.job_pauses.erase(token.job.number);
  if (copy->kept && !before.kept && job.race.outcome == race::Outcome::unknown) add_note(job, kept_note(*copy));
}

std::string in_spool(const std::vector<std::string>& words) { return std::string(embedded::spool) + sh_words(words); }

std::string complaint(const Reply& reply) {
  const std::string_view words = trim(reply.output);
  return words.empty() ? fmt::format("exit status {}", reply.status) : replace_all(words.substr(0, 1000), "\n", "; ");
}

}  // namespace cjs
