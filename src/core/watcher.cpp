#include "core/watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/text.hpp"
#include "core/job_requests.hpp"
#include "core/queries.hpp"
#include "core/sweeper.hpp"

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
                                    const std::shared_ptr<Link>& link, const std::string& store_id) {
  link->connect();
  const std::int64_t login = link->status().logins;
  const Reply reply = link->run(
      fmt::format(
          R"(cd && spool={}/{} && mkdir -p "$spool"/copies/{}/.news && cd "$spool" && printf 'found\n%s\n%s\n%s\n%s\n%s\n' )"
          R"sh("$(pwd -P)" "$HOME" "${{SHELL:-/bin/sh}}" "$(id -un)" "$(getconf _NPROCESSORS_ONLN)")sh",
          remote_path_word(cluster->spool), store_id, sh_quote(cluster->name)),
      60s);
  const auto lines = split(reply.output, '\n');
  const auto found = std::ranges::find(lines, "found");
  if (reply.status != 0 || lines.end() - found < 6 || !found[1].starts_with('/')) {
    throw Error(fmt::format("cannot use the spool {}: {}", cluster->spool, complaint(reply)));
  }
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
      if (core_.stopping || (station_.copies == 0 && time >= station_.wanted_until && station_.gate_tasks.empty())) {
        station_.wake.wait(lock_);
      } else if (!station_.is_up()) {
        connect();
      } else if (station_.copies == 0 && station_.gate_tasks.empty()) {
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
    lock_.unlock();
    try {
      reach = log_in(cluster, link, core_.store_id);
    } catch (const std::exception& error) {
      trouble = error.what();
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

  void do_rounds(Milliseconds time) {
    if (time >= next_look_at_all_) {
      next_look_at_all_ = time + std::clamp<Seconds>(station_.config->poll, 2, 60) * 1000;
      for (const auto& [id, job] : core_.jobs.active()) {
        for (const race::Copy& copy : job.race.copies) {
          if (copy.cluster == station_.config->name) station_.to_look_at.insert({id, copy.serial});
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
    for (const Task& task : tasks) orders.push_back({task.action, core_.copy(task.token)->directory});
    while (tasks.empty() && orders.size() < kOrdersAtOnce && !station_.to_look_at.empty()) {
      const race::Copy* copy = core_.copy(station_.to_look_at.extract(station_.to_look_at.begin()).value());
      if (copy != nullptr && copy->is_live() && copy->phase != race::Phase::preparing)
        orders.push_back({{}, copy->directory});
    }
    const auto reach = station_.reach;
    Reply reply;
    lock_.unlock();
    std::string error = attempt(reach->site.config->name, [&] {
      reply = reach->site.link->quick(gate_orders(orders) + gate_news(reach->copies));
    });
    lock_.lock();
    const std::vector<GateReport> reports = parse_gate_reply(reply.output);
    if (!reports.empty()) error = attempt("recording what a cluster did", [&] { record(reports, tasks); });
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      const Task& task = tasks[i];
      if (i < reports.size() && reports[i].retired && task.action == race::Action::retire) {
        start_removing(core_, station_, *reach, task);
        continue;
      }
      // One that is still wanted has not worked, e.g. a grant that a full quota refused.
      core_.end_task(task, !error.empty() ? error : core_.is_wanted(task) ? complaint(reply) : "");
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
        const auto token = parse_token(core_.store_id, report.token);
        const race::Copy* copy = token ? core_.copy(*token) : nullptr;
        if (copy == nullptr || copy->cluster != station_.config->name) continue;
        const bool was_ordered = i < tasks.size() && tasks[i].token == *token;

        if (!report.sight) continue;
        if (copy->is_waiting() && (!report.sight->claimed_by.empty() || !report.sight->taken_by.empty()))
          note_start(*copy);
        change.apply(token->job, race::Seen{token->serial, *report.sight, now(),
                                            was_ordered && tasks[i].action == race::Action::seal});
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

}  // namespace

void want(Core& core, Station& station) {
  const Milliseconds time = steady_milliseconds();
  const bool was_idle = time >= std::exchange(station.wanted_until, time + kWantedFor) && station.copies == 0;
  if (was_idle && !station.trouble.empty()) {
    station.trouble.clear();  // it is old news
    core.facts_changed();
  }
  if (was_idle || (station.trouble.empty() && !station.is_up())) station.wake.notify_one();
  if (!std::exchange(station.watched, true)) std::thread([&] { Watcher(core, station).run(); }).detach();
}

std::shared_ptr<const Reach> await_reach(Core& core, const std::string& cluster) {
  Lock lock(core.mutex);
  const auto found = core.stations.find(cluster);
  if (found == core.stations.end()) throw LinkError(no_such_cluster(*core.config, cluster));
  Station& station = found->second;
  for (want(core, station); !station.is_up(); want(core, station)) {
    if (!station.trouble.empty() || core.stopping) throw LinkError(cluster + ": " + station.trouble);
    core.changed.wait_for(lock, 1s);
  }
  return station.reach;
}

std::string complaint(const Reply& reply) {
  const std::string_view words = trim(reply.output);
  return words.empty() ? fmt::format("exit status {}", reply.status) : replace_all(words.substr(0, 1000), "\n", "; ");
}

}  // namespace cjs
