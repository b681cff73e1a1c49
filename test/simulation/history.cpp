#include "test/simulation/history.hpp"

#include <algorithm>
#include <functional>

namespace cjs::simulation {
namespace {

constexpr std::size_t kMaxStormStepsPerJob = 1200;
constexpr std::size_t kMaxCalmSteps = 200'000;

struct Move {
  const char* fault;  // its name; null for ordinary running
  std::size_t weight;
  std::function<void()> make;
  std::uint64_t count = 0;
};

class Simulation {
 public:
  Simulation(std::uint64_t seed, JobStore& store, Without without, bool tracing)
      : world_(seed, tracing),
        driver_(world_, clusters_, store, {!world_.one_in(3), static_cast<std::int64_t>(world_.below(4)), without}) {
    const std::size_t count = world_.one_in(10) ? 1 : 2 + world_.below(3);
    while (clusters_.size() < count)
      clusters_.emplace_back(world_, std::string(1, static_cast<char>('a' + clusters_.size())));
  }

  History run(Tally& tally) {
    const std::size_t jobs = 1 + world_.below(3);
    std::vector<Move> moves = ordinary_moves();
    // Each history has its own pace and its own mix of faults, so that no one mix hides a bug.
    for (Move& move : moves) move.weight *= 1 + world_.below(4);
    for (Move& move : faults()) {
      move.weight *= std::size_t{1} << world_.below(4);
      if (world_.one_in(2)) moves.push_back(std::move(move));
    }
    driver_.qsub();
    for (std::size_t left = 100 + world_.below(kMaxStormStepsPerJob * jobs); left > 0;) {
      if (world_.jobs.size() < jobs && world_.one_in(2)) driver_.qsub();
      left -= make_moves(moves, std::min<std::size_t>(left, 100));
      if (world_.jobs.size() == jobs && is_over()) break;
    }
    for (const Move& move : moves) {
      if (move.fault != nullptr) tally[std::string("fault: ") + move.fault] += move.count;
    }
    settle();
    for (const Truth& truth : world_.jobs) ++tally[std::string("job: ") + ending_of(truth)];
    return {world_.jobs.size(), world_.broken};
  }

 private:
  static const char* ending_of(const Truth& truth) {
    if (truth.committed.outcome == race::Outcome::unknown) return "outcome unknown after a purge";
    if (truth.committed.deleted) return "deleted";
    if (truth.committed.outcome == race::Outcome::none) return "refused by every cluster";
    if (truth.starts == 0) return "killed between the gate and its script";
    return truth.starts == 1 ? "ran once" : "ran again, as asked or requeued";
  }

  void settle() {
    world_.trace("the faults stop");
    world_.calm = true;
    for (Cluster& cluster : clusters_) {
      cluster.reachable = true;
      cluster.disk_full = cluster.denies_jobs = false;
    }
    driver_.release_all();
    std::vector<Move> moves = ordinary_moves();
    for (std::size_t steps = 0; steps < kMaxCalmSteps && !is_over();) steps += make_moves(moves, 50);
    driver_.audit();
    world_.require(std::ranges::all_of(clusters_, &Cluster::is_clean), Promise::nothing_left_behind, 0,
                   "or another left something on a cluster");
  }

  bool is_over() const {
    for (std::size_t job = 0; job < world_.jobs.size(); ++job) {
      if (!driver_.is_settled(job)) return false;
    }
    return driver_.is_idle() && std::ranges::all_of(clusters_, &Cluster::is_clean);
  }

  std::size_t make_moves(std::vector<Move>& moves, std::size_t count) {
    std::size_t total = 0;
    for (const Move& move : moves) total += move.weight;
    for (std::size_t made = 0; made < count; ++made, ++world_.step, ++driver_.now) {
      auto move = moves.begin();
      for (std::size_t drawn = world_.below(total); drawn >= move->weight; ++move) drawn -= move->weight;
      ++move->count;
      move->make();
    }
    return count;
  }

  Cluster& a_cluster() { return *world_.any_of(clusters_); }

  std::vector<Move> ordinary_moves() {
    const auto reaching = [this](auto act) {
      return [this, act] {
        if (Cluster& cluster = a_cluster(); cluster.reachable) act(cluster);
      };
    };
    return {
        {nullptr, 400, [this] { driver_.advance_a_message(); }},
        {nullptr, 300, [this] { a_cluster().advance_a_job(); }},
        {nullptr, 120, [this] { driver_.perform_an_effect(); }},
        {nullptr, 80, [this] { driver_.commit(); }},
        {nullptr, 40, [this] { a_cluster().start_a_job(); }},
        {nullptr, 20, [this] { driver_.place(); }},
        {nullptr, 60, reaching([this](Cluster& cluster) {
           if (std::exchange(cluster.has_news, false)) driver_.look_at(cluster);
         })},
        {nullptr, 20, reaching([this](Cluster& cluster) { driver_.poll(cluster); })},
        {nullptr, 5, reaching([](Cluster& cluster) { cluster.sweep(); })},
        {nullptr, 10, [this] { recover(a_cluster()); }},
    };
  }

  void recover(Cluster& cluster) {
    if (std::exchange(cluster.disk_full, false)) world_.trace("{}: the disk has room", cluster.name());
    if (std::exchange(cluster.reachable, true)) return;
    world_.trace("{}: is back", cluster.name());
    driver_.look_at(cluster);
  }

  std::vector<Move> faults() {
    return {
        {"message lost", 6, [this] { driver_.lose_a_message(); }},
        {"message late", 6, [this] { driver_.delay_a_message(); }},
        {"message repeated", 6, [this] { driver_.repeat_a_message(); }},
        {"hint lost", 6, [this] { a_cluster().has_news = false; }},
        {"core crashed", 2, [this] { driver_.crash(); }},
        {"cluster cut off", 2, [this] { driver_.cut(a_cluster()); }},
        {"clock jumped", 1, [this] { driver_.now = static_cast<std::int64_t>(world_.below(2'000'000)); }},
        {"disk full", 2, [this] { a_cluster().disk_full = true; }},
        {"job requeued", 6, [this] { a_cluster().requeue_a_job(); }},
        {"job killed outright", 4, [this] { a_cluster().kill_a_job(); }},
        {"job deleted by an admin", 3, [this] { a_cluster().delete_a_job(); }},
        {"job evicted or out of time", 3, [this] { a_cluster().evict_a_job(); }},
        {"job held by the site", 3, [this] { a_cluster().hold_a_job(); }},
        {"scheduler denies all jobs", 2, [this] { a_cluster().denies_jobs ^= true; }},
        {"spool purged", 1, [this] { a_cluster().purge(); }},
        {"inputs lost", 1, [this] { a_cluster().lose_inputs(); }},
        {"qdel", 1, [this] { driver_.qdel(); }},
        {"qhold or qrls", 1, [this] { driver_.qhold(); }},
        {"qalter", 1, [this] { driver_.qalter(); }},
        {"qrerun", 2, [this] { driver_.qrerun(); }},
        {"cjs sync", 1, [this] { driver_.sync(); }},
    };
  }

  World world_;
  std::deque<Cluster> clusters_;
  Driver driver_;
};

}  // namespace

History run_history(std::uint64_t seed, JobStore& store, Without without, bool tracing, Tally& tally) {
  return Simulation(seed, store, without, tracing).run(tally);
}

}  // namespace cjs::simulation
