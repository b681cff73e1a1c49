#include "pipeline/board.hpp"

#include <algorithm>
#include <utility>

namespace cjs::pipeline {
namespace {

constexpr int kMeanOver = 20;
constexpr int kStrikesToBar = 3;
constexpr Millis kBarredFor = 60'000;
constexpr Millis kRetryMoveAfter = 1000;

// Orders the states that an item passes through.
std::size_t headway(std::size_t segment, Phase phase) {
  return 2 * segment + (phase == Phase::computed ? 2 : phase == Phase::stopped ? 0 : 1);
}

}  // namespace

void Mean::add(Millis sample) {
  count = std::min(count + 1, kMeanOver);
  value += (static_cast<double>(std::max<Millis>(sample, 1)) - value) / count;
}

std::vector<std::size_t> Run::remaining() const {
  std::vector<std::size_t> counts(spec.segments.size(), at_home.size());
  for (const auto& [id, item] : under_way) {
    for (std::size_t segment = item.next; segment < counts.size(); ++segment) ++counts[segment];
  }
  return counts;
}

double Pc::time_for(RunId id, const Run& run, std::size_t segment) const {
  const auto part = parts.find(id);
  const bool has_own = part != parts.end() && part->second.compute.contains(segment);
  return (has_own ? part->second.compute.at(segment) : run.compute[segment]).value;
}

double Pc::rate_for(RunId id, const Run& run, std::size_t segment) const {
  return static_cast<double>(items_at_once(run.spec.segments[segment], slots)) / time_for(id, run, segment);
}

Run& Board::add_run(RunId id, Spec spec) {
  const std::size_t count = spec.segments.size();
  return runs[id] =
             Run{.spec = std::move(spec), .compute = std::vector<Mean>(count), .hop = std::vector<Mean>(count + 1)};
}

void Board::remove_run(RunId id) {
  Run& run = runs.at(id);
  while (!run.under_way.empty()) send_home(run, run.under_way.begin()->first);
  for (auto& [name, pc] : pcs) pc.parts.erase(id);
  runs.erase(id);
}

void Board::remove_item(RunId run, ItemId item) {
  Run& its = runs.at(run);
  if (its.under_way.contains(item)) send_home(its, item);
  its.at_home.erase(item);
}

Item& Board::set_out(Run& run, ItemId item) {
  if (run.at_home.contains(item)) run.under_way.insert(run.at_home.extract(item));
  return run.under_way.at(item);
}

void Board::drop(const StepOnPc& spot) {
  Pc& pc = pcs.at(spot.pc);
  pc.steps.erase(spot.step);
  pc.to_discard.push_back(spot.step);
}

void Board::end_move(Item& item) {
  if (item.move && item.move->to) drop(*item.move->to);
  item.move.reset();
}

void Board::send_home(Run& run, ItemId item) {
  Item& its = run.under_way.at(item);
  end_move(its);
  if (its.at) drop(*its.at);
  run.at_home[item] = {.not_before = its.not_before, .failures = its.failures};
  run.under_way.erase(item);
}

bool Board::take_up(const StepOnPc& spot, Phase phase, Millis time) {
  const Step& step = spot.step;
  const auto found = runs.find(step.run);
  if (found == runs.end() || step.segment >= found->second.spec.segments.size()) return false;
  Run& run = found->second;
  if (const auto other = run.under_way.find(step.item); other != run.under_way.end()) {
    const std::optional<StepOnPc>& at = other->second.at;
    if (at && headway(at->step.segment, pcs.at(at->pc).steps.at(at->step).phase) >= headway(step.segment, phase)) {
      return false;
    }
    send_home(run, step.item);
  }
  if (!run.at_home.contains(step.item)) return false;
  Item& item = set_out(run, step.item);
  item.at = spot;
  item.next = step.segment + (phase == Phase::computed ? 1 : 0);
  pcs.at(spot.pc).steps[step] = {phase, time};
  return true;
}

void Board::pc_up(const std::string& name, const std::map<Step, Phase>& found, Millis time) {
  Pc& pc = pcs[name];
  pc.is_up = true;
  pc.last_busy = time;
  pc.to_discard.clear();
  for (const auto& [step, phase] : found) {
    if (!take_up({name, step}, phase, time)) pc.to_discard.push_back(step);
  }
}

void Board::pc_down(const std::string& name) {
  Pc& pc = pcs[name];
  while (!pc.steps.empty()) {
    const Step step = pc.steps.begin()->first;
    Item& item = item_of(step);
    item.at&& item.at->pc != name ? end_move(item) : send_home(runs.at(step.run), step.item);
  }
  pc.is_up = false;
  for (auto& [run, part] : pc.parts) part = {.compute = std::move(part.compute)};
}

void Board::bar(const std::string& name, RunId run, Millis time) {
  if (runs.contains(run)) pcs.at(name).parts[run].barred_until = time + kBarredFor;
}

void Board::count_fault(const std::string& name, RunId run, Millis time) {
  if (++pcs.at(name).parts[run].faults_in_a_row >= kStrikesToBar) bar(name, run, time);
}

Move Board::begin_move(RunId run, ItemId item, const std::string& to, Millis time) {
  Item& its = set_out(runs.at(run), item);
  Move move{run, item, ++last_serial, its.at};
  if (!to.empty()) {
    move.to = StepOnPc{to, {run, item, its.next, move.serial}};
    pcs.at(to).steps[move.to->step] = {Phase::receiving, time};
    pcs.at(to).last_busy = time;
  }
  its.move = move;
  return move;
}

bool Board::is_current(const Move& move) const {
  const auto run = runs.find(move.run);
  if (run == runs.end()) return false;
  const auto item = run->second.under_way.find(move.item);
  return item != run->second.under_way.end() && item->second.move && item->second.move->serial == move.serial;
}

void Board::moved(const Move& move, Millis time) {
  if (!is_current(move)) return move_failed(move, Fault::none, time);
  Item& item = item_of(move.to->step);
  if (item.at) drop(*item.at);
  item.at = move.to;
  item.move.reset();
  Pc::Held& held = pcs.at(move.to->pc).steps.at(move.to->step);
  if (!move.is_retry()) runs.at(move.run).hop[item.next].add(time - held.since);
  held = {Phase::queued, time};
}

void Board::move_failed(const Move& move, Fault fault, Millis time) {
  if (!is_current(move)) {
    // It may have written there since its step was removed.
    if (move.to && !pcs.at(move.to->pc).steps.contains(move.to->step)) drop(*move.to);
    return;
  }
  Run& run = runs.at(move.run);
  Item& item = run.under_way.at(move.item);
  item.not_before = time + kRetryMoveAfter;
  fault == Fault::source || !item.at ? send_home(run, move.item) : end_move(item);
  if (fault != Fault::destination || !move.to) return;
  pcs.at(move.to->pc).parts[move.run].has_code = false;  // its disk may have been cleared
  count_fault(move.to->pc, move.run, time);
}

bool Board::awaits(const StepOnPc& spot) const {
  const auto& steps = pcs.at(spot.pc).steps;
  const auto held = steps.find(spot.step);
  return held != steps.end() && (held->second.phase == Phase::queued || held->second.phase == Phase::computing);
}

void Board::began(const StepOnPc& spot, Millis time) {
  if (awaits(spot)) pcs.at(spot.pc).steps.at(spot.step) = {Phase::computing, time};
}

void Board::computed(const StepOnPc& spot, Millis took, Millis time) {
  if (!awaits(spot)) return;
  const Step& step = spot.step;
  Pc& pc = pcs.at(spot.pc);
  pc.steps.at(step) = {Phase::computed, time};
  pc.last_busy = time;
  Item& item = item_of(step);
  ++item.next;
  for (const std::string& name : std::exchange(item.failed_on, {})) {
    if (name != spot.pc) count_fault(name, step.run, time);
  }
  pc.parts[step.run].faults_in_a_row = 0;
  pc.parts[step.run].compute[step.segment].add(took);
  runs.at(step.run).compute[step.segment].add(took);
}

void Board::interrupted(const StepOnPc& spot) {
  if (awaits(spot)) pcs.at(spot.pc).steps.at(spot.step).phase = Phase::stopped;
}

std::int64_t Board::failed(const StepOnPc& spot) {
  if (!awaits(spot)) return 0;
  interrupted(spot);
  Item& item = item_of(spot.step);
  item.failed_on.insert(spot.pc);
  const std::int64_t failures = ++item.failures;
  if (failures >= runs.at(spot.step.run).spec.tries) remove_item(spot.step.run, spot.step.item);
  return failures;
}

}  // namespace cjs::pipeline
