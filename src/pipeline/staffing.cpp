#include "pipeline/staffing.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

namespace cjs::pipeline {
namespace {

// The segment that gives up a PC must still need less than this share of the slowest's time, so noise moves nothing.
constexpr double kWorthMoving = 0.9;
// A job that is soon put back wastes its work, so a PC that expects items waits longer before it takes one.
constexpr Millis kLendAfter = 2000;
constexpr Millis kLendBetweenItemsAfter = 60'000;

using Crew = std::vector<Pc*>;

struct Demand {
  RunId id = 0;
  const Run* run = nullptr;
  std::vector<std::size_t> remaining;
  std::vector<std::size_t> open;  // the segments that need PCs of the pool
  std::size_t wanted = 0;
  Crew candidates;  // the best last
  Crew crew;
};

// Divides one run's PCs among its segments.
class Splitter {
 public:
  explicit Splitter(const Demand& demand) : demand_(demand), at_(demand.remaining.size()) {}

  std::vector<Crew> split() {
    if (demand_.crew.size() < demand_.open.size()) {
      for (const std::size_t segment : demand_.open) at_[segment] = demand_.crew;
      return at_;
    }
    Crew unplaced;
    for (Pc* pc : demand_.crew) {
      const std::set<std::size_t>& had = pc->parts[demand_.id].segments;
      const bool stays = had.size() == 1 && std::ranges::count(demand_.open, *had.begin()) > 0;
      (stays ? at_[*had.begin()] : unplaced).push_back(pc);
    }
    for (Pc* pc : unplaced) at_[neediest()].push_back(pc);
    for (std::size_t moves = 0; moves < demand_.crew.size() && move_one(); ++moves) {
    }
    return at_;
  }

 private:
  bool is_measured(std::size_t segment) const { return demand_.run->compute[segment].count > 0; }
  double rate_of(const Pc* pc, std::size_t segment) const { return pc->rate_for(demand_.id, *demand_.run, segment); }

  // How long the segment needs for what remains, with its PCs and `extra` rate.
  double load(std::size_t segment, double extra = 0) const {
    for (const Pc* pc : at_[segment]) extra += rate_of(pc, segment);
    return static_cast<double>(std::max<std::size_t>(demand_.remaining[segment], 1)) / extra;
  }

  std::size_t neediest() const {
    const bool by_load = std::ranges::all_of(demand_.open, [&](std::size_t segment) { return is_measured(segment); });
    return std::ranges::max(demand_.open, {}, [&](std::size_t segment) {
      if (at_[segment].empty()) return std::numeric_limits<double>::infinity();
      const auto asked = static_cast<double>(demand_.run->spec.segments[segment].count);
      return by_load ? load(segment) : asked / static_cast<double>(at_[segment].size());
    });
  }

  bool hand_over(std::size_t from, Pc* pc, std::size_t to) {
    std::erase(at_[from], pc);
    at_[to].push_back(pc);
    return true;
  }

  bool move_one() {
    if (const std::size_t needy = neediest(); at_[needy].empty()) {
      const std::size_t rich = std::ranges::max(demand_.open, {}, [&](std::size_t each) { return at_[each].size(); });
      return hand_over(rich, at_[rich].back(), needy);
    }
    std::vector<std::size_t> measured = demand_.open;
    std::erase_if(measured, [&](std::size_t segment) { return !is_measured(segment); });
    if (measured.empty()) return false;
    const std::size_t slowest = std::ranges::max(measured, {}, [&](std::size_t segment) { return load(segment); });
    double best = kWorthMoving * load(slowest);
    std::pair<std::size_t, Pc*> choice{};
    for (const std::size_t segment : measured) {
      if (segment == slowest || at_[segment].size() < 2) continue;
      Pc* pc = std::ranges::min(at_[segment], {}, [&](const Pc* each) { return rate_of(each, segment); });
      if (const double after = load(segment, -rate_of(pc, segment)); after < best) {
        best = after;
        choice = {segment, pc};
      }
    }
    return choice.second != nullptr && hand_over(choice.first, choice.second, slowest);
  }

  const Demand& demand_;
  std::vector<Crew> at_;
};

class Staffer {
 public:
  Staffer(Board& board, Millis time) : board_(board), time_(time) {}

  void staff() {
    std::vector<Demand> busy;
    std::vector<Demand> idle;
    for (const auto& [id, run] : board_.runs) (run.is_idle() ? idle : busy).push_back(demand_of(id, run));
    deal(busy);
    deal(idle);
    for (Demand& demand : busy) {
      if (demand.crew.empty() && !demand.open.empty()) share_a_pc(demand);
    }
    for (auto& [name, pc] : board_.pcs) {
      for (auto& [id, part] : pc.parts) part.segments.clear();
    }
    for (const auto& [pc, id, segment] : posts_) pc->parts[id].segments.insert(segment);
  }

 private:
  Crew usable(const std::vector<std::string>& names, RunId id) const {
    Crew crew;
    for (const std::string& name : names) {
      const auto found = board_.pcs.find(name);
      if (found == board_.pcs.end() || board_.runs.at(id).unfunded.contains(name)) continue;
      Pc& pc = found->second;
      if (pc.is_up && !pc.is_occupied && !pc.is_attended && pc.parts[id].barred_until <= time_) crew.push_back(&pc);
    }
    return crew;
  }

  void post(const Crew& crew, RunId id, std::size_t segment) {
    for (Pc* pc : crew) {
      posts_.emplace_back(pc, id, segment);
      ++taken_[pc];
    }
  }

  // A segment that names its PCs gets them here, without competing for the pool.
  Demand demand_of(RunId id, const Run& run) {
    Demand demand{.id = id, .run = &run, .remaining = run.remaining(), .candidates = usable(run.pool, id)};
    for (std::size_t index = 0; index < run.spec.segments.size(); ++index) {
      const Segment& segment = run.spec.segments[index];
      if (segment.pinned.empty()) demand.wanted += segment.count;
      if (demand.remaining[index] == 0 && !run.spec.watch) continue;
      segment.pinned.empty() ? demand.open.push_back(index) : post(usable(segment.pinned, id), id, index);
    }
    if (demand.open.empty()) demand.wanted = 0;
    // Its own PCs first, and other runs' last.
    std::ranges::reverse(demand.candidates);
    std::ranges::stable_sort(demand.candidates, {}, [&](const Pc* pc) {
      const auto works = [](const auto& part) { return !part.second.segments.empty(); };
      return std::pair(!pc->parts.at(id).segments.empty(), std::ranges::none_of(pc->parts, works));
    });
    return demand;
  }

  // The runs choose in turn, so that they get equal shares of a pool that is too small.
  void deal(std::vector<Demand>& demands) {
    for (bool dealt = true; dealt;) {
      dealt = false;
      for (Demand& demand : demands) {
        while (!demand.candidates.empty() && taken_[demand.candidates.back()] > 0) demand.candidates.pop_back();
        if (demand.candidates.empty() || demand.crew.size() == demand.wanted) continue;
        demand.crew.push_back(demand.candidates.back());
        ++taken_[demand.crew.back()];
        dealt = true;
      }
    }
    for (const Demand& demand : demands) post_crew(demand);
  }

  void share_a_pc(Demand& demand) {
    const Crew pool = usable(demand.run->pool, demand.id);
    if (pool.empty()) return;
    demand.crew = {std::ranges::min(pool, {}, [&](Pc* pc) { return taken_[pc]; })};
    post_crew(demand);
  }

  void post_crew(const Demand& demand) {
    if (demand.crew.empty()) return;
    const std::vector<Crew> crews = Splitter(demand).split();
    for (std::size_t segment = 0; segment < crews.size(); ++segment) post(crews[segment], demand.id, segment);
  }

  Board& board_;
  Millis time_;
  std::map<Pc*, int> taken_;
  std::vector<std::tuple<Pc*, RunId, std::size_t>> posts_;
};

}  // namespace

void staff(Board& board, Millis time) { Staffer(board, time).staff(); }

double segment_rate(const Board& board, RunId run, std::size_t segment) {
  const Run& its = board.runs.at(run);
  double rate = 0;
  for (const auto& [name, pc] : board.pcs) {
    const auto part = pc.parts.find(run);
    if (part == pc.parts.end() || !part->second.segments.contains(segment) || its.compute[segment].count == 0) continue;
    // A PC that serves several segments finishes an item at each in the time that it takes for all.
    double time = 0;
    for (const std::size_t each : part->second.segments) time += 1 / pc.rate_for(run, its, each);
    rate += 1 / time;
  }
  return rate;
}

Lending lending(const Board& board, const Pc& pc, Millis time) {
  bool is_posted = false;
  bool expects_items = false;
  for (const auto& [id, part] : pc.parts) {
    is_posted = is_posted || !part.segments.empty();
    expects_items = expects_items || (!part.segments.empty() && !board.runs.at(id).is_idle());
  }
  const auto has_work = [](const auto& step) { return step.second.phase <= Phase::computing; };
  if (std::ranges::any_of(pc.steps, has_work)) return Lending::working;
  if (!is_posted) return Lending::free;
  const bool has_rested = time - pc.last_busy >= (expects_items ? kLendBetweenItemsAfter : kLendAfter);
  return has_rested ? Lending::rerunnable_jobs : Lending::waiting;
}

}  // namespace cjs::pipeline
