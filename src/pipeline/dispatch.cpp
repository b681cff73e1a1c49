#include "pipeline/dispatch.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace cjs::pipeline {
namespace {

struct Candidate {
  const std::string* pc = nullptr;
  double each = 0;    // the time that it takes for an item
  double finish = 0;  // from now until it would have finished this one
  std::size_t at_once = 1;
  bool has_room = false;
};

class Dispatcher {
 public:
  Dispatcher(Board& board, RunId id, Millis time, std::vector<Move>& moves)
      : board_(board), id_(id), run_(board.runs.at(id)), time_(time), moves_(moves) {}

  void dispatch() {
    const std::size_t segments = run_.spec.segments.size();
    std::vector<std::vector<ItemId>> ready(segments + 1);
    untaken_.assign(segments, run_.at_home.size());
    for (const auto& [id, item] : run_.under_way) {
      const bool rests = !item.move && !board_.awaits(*item.at);
      if (rests && item.not_before <= time_) ready[item.next].push_back(id);
      for (std::size_t segment = item.next + (rests ? 0 : 1); segment < segments; ++segment) ++untaken_[segment];
    }
    for (const ItemId id : ready[segments]) moves_.push_back(board_.begin_move(id_, id, "", time_));
    // Items that are further on go first, so that a PC which serves several segments finishes what it has begun.
    for (std::size_t segment = segments; segment-- > 0;) {
      bool is_full = false;
      for (const ItemId id : ready[segment]) {
        const Item& item = run_.under_way.at(id);
        if (item.at->step.segment == segment) {
          place(id, item);
        } else if (!is_full) {
          is_full = !place(id, item);
        }
      }
    }
    for (auto next = run_.at_home.begin(); next != run_.at_home.end();) {
      const auto& [id, item] = *next++;
      if (item.not_before <= time_ && !place(id, item)) break;
    }
  }

 private:
  // After a failure, any PC of the run that may run the segment will do: the fault may be the first one's.
  bool may_take(const Part& part, const Item& item) const {
    const auto is_pooled = [&](std::size_t segment) { return run_.spec.segments[segment].pinned.empty(); };
    return part.segments.contains(item.next) ||
           (!item.failed_on.empty() && is_pooled(item.next) && std::ranges::any_of(part.segments, is_pooled));
  }

  Candidate offer_of(const std::string& name, const Pc& pc, const Item& item) const {
    const bool is_retry = item.at && item.at->step.segment == item.next;
    Candidate offer{.pc = &name, .each = std::max(pc.time_for(id_, run_, item.next), 1.0)};
    const Segment& segment = run_.spec.segments[item.next];
    offer.at_once = static_cast<std::size_t>(items_at_once(segment, pc.slots));
    double work_ahead = 0;
    std::int64_t slots_wanted = pc.slots_for(segment);
    std::size_t waiting = 0;
    std::size_t held = 0;
    for (const auto& [step, state] : pc.steps) {
      const Run& its_run = board_.runs.at(step.run);
      double time = std::max(pc.time_for(step.run, its_run, step.segment), 1.0);
      // An item that is overdue is assumed to need as long again as it is late.
      if (state.phase == Phase::computing) time = std::abs(time - static_cast<double>(time_ - state.since));
      if (state.phase <= Phase::computing) {
        const std::int64_t slots = pc.slots_for(its_run.spec.segments[step.segment]);
        work_ahead += time * static_cast<double>(slots);
        slots_wanted += slots;
      }
      // Room is counted by segment, so results that wait for a later one can never keep that one from working.
      if (step.run != id_ || step.segment != item.next) continue;
      if (state.phase <= Phase::queued) ++waiting;
      if (state.phase != Phase::stopped || !is_retry) ++held;
    }
    offer.finish = offer.each + (slots_wanted <= pc.slots ? 0 : work_ahead / static_cast<double>(pc.slots));
    offer.has_room = pc.parts.at(id_).has_code && waiting < run_.spec.buffer * offer.at_once &&
                     held < (run_.spec.buffer + kBeyondBuffer) * offer.at_once;
    return offer;
  }

  std::vector<Candidate> offers_for(const Item& item) const {
    std::vector<Candidate> offers;
    for (const auto& [name, pc] : board_.pcs) {
      const auto part = pc.parts.find(id_);
      if (part != pc.parts.end() && may_take(part->second, item)) offers.push_back(offer_of(name, pc, item));
    }
    const auto has_failed = [&](const Candidate& offer) { return item.failed_on.contains(*offer.pc); };
    if (!std::ranges::all_of(offers, has_failed)) std::erase_if(offers, has_failed);
    return offers;
  }

  // Near the end, a slow PC leaves an item alone if the others will have finished all that remains before it could.
  bool others_are_quicker(const Candidate& best, const std::vector<Candidate>& offers, std::size_t segment) const {
    double items = 0;
    for (const Candidate& other : offers) {
      if (other.finish >= best.finish) continue;
      items += std::ceil((best.finish - other.finish) / other.each * static_cast<double>(other.at_once));
    }
    return run_.compute[segment].count > 0 && items >= static_cast<double>(untaken_[segment]);
  }

  bool place(ItemId id, const Item& item) {
    const std::vector<Candidate> offers = offers_for(item);
    const auto best = std::ranges::min_element(offers, {}, [&](const Candidate& offer) {
      return std::tuple(!offer.has_room, offer.finish, !item.at || item.at->pc != *offer.pc);
    });
    if (best == offers.end() || !best->has_room) return false;
    if (item.failed_on.empty() && others_are_quicker(*best, offers, item.next)) return false;
    --untaken_[item.next];
    moves_.push_back(board_.begin_move(id_, id, *best->pc, time_));
    return true;
  }

  Board& board_;
  RunId id_;
  const Run& run_;
  Millis time_;
  std::vector<Move>& moves_;
  std::vector<std::size_t> untaken_;  // by segment: the items that none of its PCs has yet
};

}  // namespace

std::vector<Move> dispatch(Board& board, Millis time) {
  std::vector<Move> moves;
  for (const auto& [id, run] : board.runs) Dispatcher(board, id, time, moves).dispatch();
  return moves;
}

}  // namespace cjs::pipeline
