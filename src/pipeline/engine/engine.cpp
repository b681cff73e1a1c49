#include "pipeline/engine/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <thread>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "pipeline/dispatch.hpp"
#include "pipeline/engine/billing.hpp"
#include "pipeline/engine/contents.hpp"
#include "pipeline/engine/inputs.hpp"
#include "pipeline/staffing.hpp"
#include "stage/store_mark.hpp"

namespace cjs::pipeline {
namespace {

// More would not show in a picture.
constexpr std::size_t kMaxSpans = 30'000;
constexpr std::chrono::milliseconds kDecideEvery{250};
constexpr Millis kBillEvery = 10'000;
constexpr Millis kScanEvery = 500;
constexpr Millis kScanShare = 20;  // of the time, so that a huge directory is scanned less often

void remove_copy(const std::string& path) {
  std::error_code left_for_the_next_start;
  std::filesystem::remove_all(path, left_for_the_next_start);
}

}  // namespace

Millis wall_clock() {
  const auto time = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(time).count();
}

Measured parse_times(const std::string& times, std::size_t segments) {
  std::vector<Mean> means;
  for (const std::string& word : split_words(times)) {
    means.emplace_back();
    if (const Millis time = parse_integer(word).value_or(0); time > 0) means.back().add(time);
  }
  means.resize(2 * segments + 2);
  const auto hops = means.begin() + 1 + static_cast<std::ptrdiff_t>(segments);
  return {means[0], {means.begin() + 1, hops}, {hops, means.end()}};
}

std::string Engine::store_path() { return state_directory() + "/pipelines.db"; }

Engine::Engine(Services& core)
    : services(core),
      directory(state_directory() + "/pipelines"),
      replaced(state_directory() + "/replaced"),
      store(store_path()),
      owner(store_mark(store_path())) {}

void Engine::resume() {
  const Guard lock(mutex);
  std::thread([this] { decide_forever(); }).detach();
  std::thread([this] { monitors_.run_forever(); }).detach();
  board.last_serial = wall_clock() * 1000;  // beyond any that an earlier core has used
  std::filesystem::create_directories(directory);
  std::set<std::string> unused;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) unused.insert(entry.path());
  for (const RunRecord& record : store.runs()) {
    if (record.is_active()) {
      unused.erase(record.code);
      activate(record);
    }
    const std::vector<ItemRecord> landing = store.items(record.id, ItemState::landing);
    if (record.is_settled && landing.empty()) continue;
    if (!record.is_settled) bills[record.id];
    if (record.is_active()) active.at(record.id).landings = std::ssize(landing);
    const Spec spec = parse_spec(record.text, record.file, nullptr);
    clear_arrivals(record, spec, landing);
    for (const ItemRecord& item : landing) pending_results.push_back({record, spec, item});
  }
  std::ranges::for_each(unused, remove_copy);
  for (const std::string& name : store.used_pcs()) monitor(name);
}

bool Engine::is_over(RunId id) const {
  return !active.contains(id) && !delivering_.contains(id) && (!bills.contains(id) || bills.at(id).was_tried);
}

bool Engine::has_late_results() const {
  const auto has_ended = [&](RunId id) { return !active.contains(id); };
  return std::ranges::any_of(delivering_, has_ended) ||
         std::ranges::any_of(pending_results, [&](const PendingResult& result) { return has_ended(result.run.id); });
}

void Engine::poke() {
  is_poked_ = true;
  poked_.notify_one();
}

void Engine::activate(const RunRecord& record) {
  Run& run = board.add_run(record.id, parse_spec(record.text, record.file, nullptr));
  const bool has_watched = std::exchange(run.spec.watch, record.state == RunState::watching);
  Measured measured = parse_times(record.times, run.spec.segments.size());
  run.compute = std::move(measured.compute);
  run.hop = std::move(measured.hop);
  active[record.id] = {.record = record,
                       .allocate = measured.allocate,
                       .spans = store.spans(record.id).size(),
                       .has_watched = has_watched};
  bills[record.id];
  const Millis settled = run.spec.watch ? wall_clock() + run.spec.settle * 1000 : 0;
  for (const ItemRecord& item : store.items(record.id, ItemState::waiting)) {
    run.at_home[item.id] = {.not_before = settled, .failures = item.failures};
  }
  poke();
}

void Engine::end_run(RunId id, RunState state) {
  for (const auto& pc : board.pcs) add_unfinished_use(pc.first, id);
  RunRecord record;
  store.transaction([&] {
    save(id);
    record = active.at(id).record;
    record.state = state;
    store.update_run(record);
  });
  board.remove_run(id);
  active.erase(id);
  bills.at(id).due = 0;
  disk_work_.post([code = record.code] { remove_copy(code); });
  poke();
}

bool Engine::offer(RunId id, const StringMap& inputs) {
  bool took_all = true;
  std::vector<std::pair<ItemId, ItemId>> renewed;
  store.transaction([&] {
    for (const auto& [name, stamp] : inputs) {
      const ItemRecord old = store.item(id, name).value_or(ItemRecord{});
      if (is_same_stamp(old.stamp, stamp)) continue;
      if (old.state == ItemState::landing) {
        took_all = false;
      } else {
        renewed.emplace_back(old.id, store.add_item(id, name, stamp, old.fact));
      }
    }
  });
  Run& run = board.runs.at(id);
  for (const auto& [old, fresh] : renewed) {
    board.remove_item(id, old);
    run.at_home[fresh] = {.not_before = wall_clock() + run.spec.settle * 1000};
  }
  poke();
  return took_all;
}

void Engine::add_use(const StepOnPc& spot, Millis took) {
  if (!active.contains(spot.step.run)) return;
  const Segment& segment = board.runs.at(spot.step.run).spec.segments[spot.step.segment];
  active.at(spot.step.run).record.used[spot.pc] += std::max<Millis>(took, 0) * board.pcs.at(spot.pc).slots_for(segment);
}

void Engine::add_unfinished_use(const std::string& pc, RunId id) {
  for (const auto& [step, held] : board.pcs.at(pc).steps) {
    if (held.phase == Phase::computing && (id == 0 || step.run == id)) add_use({pc, step}, wall_clock() - held.since);
  }
}

void Engine::add_span(RunId id, const Span& span) {
  if (active.contains(id) && active.at(id).spans++ < kMaxSpans) active.at(id).unsaved_spans.push_back(span);
}

void Engine::note_trouble(RunId id, const std::string& trouble) {
  if (!active.contains(id)) return;
  if (std::exchange(active.at(id).trouble, trouble) != trouble) log_line(fmt::format("pipeline {}: {}", id, trouble));
  active.at(id).troubled = wall_clock();
}

void Engine::save(RunId id) {
  if (!active.contains(id)) return;
  ActiveRun& run = active.at(id);
  run.record.times = std::to_string(std::llround(run.allocate.value));
  for (const auto* means : {&board.runs.at(id).compute, &board.runs.at(id).hop}) {
    for (const Mean& mean : *means) run.record.times += fmt::format(" {}", std::llround(mean.value));
  }
  store.transaction([&] {
    store.update_run(run.record);
    for (const Span& span : std::exchange(run.unsaved_spans, {})) store.add_span(id, span);
  });
}

std::vector<std::string> Engine::pcs_of(RunId id) const {
  return pipeline::pcs_of(board.runs.at(id).spec, board.runs.at(id).pool);
}

void Engine::monitor(const std::string& name) {
  if (pc_status.contains(name)) return;
  pc_status[name];
  board.pcs[name];
  monitors_.add(name);
}

void Engine::decide_forever() {
  for (Guard lock(mutex);; is_poked_ = false) {
    attempt("pipelines", [&] { decide(); });
    decided.notify_all();
    monitors_.wake();
    const bool is_idle = active.empty() && pending_results.empty() && bills.empty();
    poked_.wait_for(lock, is_idle ? std::chrono::hours(1) : kDecideEvery, [&] { return is_poked_; });
  }
}

void Engine::decide() {
  start_delivery();
  start_scans();
  const auto config = services.config();
  for (auto next = board.runs.begin(); next != board.runs.end();) {
    auto& [id, run] = *next++;
    if (run.is_idle() && !run.spec.watch && active.at(id).landings == 0) {
      end_run(id, RunState::finished);
      continue;
    }
    run.pool = pool_of(run.spec, *config);
    for (const std::string& name : pcs_of(id)) monitor(name);
  }
  start_billing();
  const Millis time = wall_clock();
  staff(board, time);
  for (const Move& move : dispatch(board, time)) {
    const auto start = [&] { transfers_.post([this, move] { transfer_item(*this, move); }); };
    if (!attempt("starting a transfer", start).empty()) board.move_failed(move, Fault::none, time);
  }
  // The rate must not count the hours for which no one worked.
  for (auto& [id, run] : active) {
    const auto works = [run_id = id](const auto& entry) {
      return entry.second.parts.contains(run_id) && !entry.second.parts.at(run_id).segments.empty();
    };
    if (board.runs.at(id).is_idle() || std::ranges::none_of(board.pcs, works)) run.recent_results.clear();
  }
}

void Engine::start_billing() {
  for (auto& [id, its] : bills) {
    if (its.is_under_way || steady_milliseconds() < its.due) continue;
    billing_.post([this, run_id = id] { bill(*this, run_id); });
    its.is_under_way = true;
    its.due = steady_milliseconds() + kBillEvery;
  }
}

// One batch at a time: the results that arrive meanwhile make the next.
void Engine::start_delivery() {
  const auto is_due = [time = steady_milliseconds()](const PendingResult& result) { return result.not_before <= time; };
  if (is_delivering_ || std::ranges::none_of(pending_results, is_due)) return;
  disk_work_.post([this, is_due] {
    Guard lock(mutex);
    std::vector<PendingResult> due;
    for (PendingResult& result : std::exchange(pending_results, {})) {
      (is_due(result) ? due : pending_results).push_back(std::move(result));
    }
    for (const PendingResult& result : due) delivering_.insert(result.run.id);
    lock.unlock();
    attempt("pipelines", [&] { deliver(*this, std::move(due)); });
    lock.lock();
    is_delivering_ = false;
    delivering_.clear();
    poke();
  });
  is_delivering_ = true;
}

void Engine::start_scans() {
  const Millis time = steady_milliseconds();
  for (auto& [id, run] : active) {
    if (!board.runs.at(id).spec.watch || run.is_scanning || time < run.next_scan) continue;
    disk_work_.post([this, run_id = id] { scan(run_id); });
    run.is_scanning = true;
  }
}

// inotify would miss what other machines write to a shared directory.
void Engine::scan(RunId id) {
  const auto is_watched = [&] { return active.contains(id) && board.runs.at(id).spec.watch; };
  Guard lock(mutex);
  if (!is_watched()) return;
  const Spec spec = board.runs.at(id).spec;
  StringMap offered = std::move(active.at(id).offered);
  lock.unlock();
  const Millis began = steady_milliseconds();
  try {
    StringMap inputs = list_inputs(spec);
    StringMap news;
    std::ranges::set_difference(inputs, offered, std::inserter(news, news.end()));
    const Guard offering(mutex);
    if (is_watched() && offer(id, news)) offered = std::move(inputs);
  } catch (const std::exception& error) {
    const Guard noting(mutex);
    note_trouble(id, error.what());
  }
  const Millis ended = steady_milliseconds();
  lock.lock();
  if (!is_watched()) return;
  ActiveRun& run = active.at(id);
  run.offered = std::move(offered);
  run.next_scan = ended + std::max(kScanEvery, (ended - began) * kScanShare);
  run.is_scanning = false;
}

}  // namespace cjs::pipeline
