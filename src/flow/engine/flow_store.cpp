#include "flow/engine/flow_store.hpp"

#include <unistd.h>

#include <algorithm>
#include <unordered_map>

#include "base/system.hpp"
#include "base/wire.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

constexpr std::string_view kFlowTables = R"(
  CREATE TABLE flows(id INTEGER PRIMARY KEY AUTOINCREMENT, phase, source, changed, discarded, state);
  CREATE TABLE plans(flow INTEGER PRIMARY KEY, plan);
  CREATE TABLE steps(flow, step, state, PRIMARY KEY(flow, step)) WITHOUT ROWID;
  CREATE TABLE leftovers(cluster, directory, since, PRIMARY KEY(cluster, directory));
)";

constexpr std::string_view kContentTables = R"(
  CREATE TABLE made(source, step, made, PRIMARY KEY(source, step)) WITHOUT ROWID;
  CREATE TABLE results(source, path, mark, PRIMARY KEY(source, path)) WITHOUT ROWID;
  CREATE TABLE digests(path PRIMARY KEY, stamp, digest) WITHOUT ROWID;
)";

const char* word_for(FlowState::Phase phase) {
  constexpr std::array kWords{"running", "succeeded", "failed", "cancelled"};
  return kWords.at(static_cast<std::size_t>(phase));
}

bool has_gone(const std::string& path) {
  return path.starts_with('/') && access(path.c_str(), F_OK) != 0 && errno == ENOENT;
}

}  // namespace

FlowStatus summary_of(const FlowRecord& flow) {
  return {flow.id, word_for(flow.state.phase), flow.plan->description.source()};
}

FlowStore::FlowStore(const std::string& path) : database_(path, {kFlowTables, kContentTables}) {}

void FlowStore::write_state(std::int64_t id, const FlowState& state) {
  const std::int64_t discarded = state.discarding && state.phase != FlowState::Phase::running ? 1 : 0;
  database_.run("UPDATE flows SET phase = ?, changed = ?, discarded = ?, state = ? WHERE id = ?",
                {word_for(state.phase), now(), discarded, encode(state), id});
}

void FlowStore::write_notes() {
  const std::lock_guard lock(notes_mutex_);
  for (const auto& [path, known] : noted_digests_)
    database_.run("REPLACE INTO digests VALUES(?, ?, ?)", {path, known.first, known.second});
  for (const auto& [source, path, mark] : noted_results_)
    database_.run("REPLACE INTO results VALUES(?, ?, ?)", {source, path, mark});
  for (const Leftover& leftover : noted_leftovers_)
    database_.run("REPLACE INTO leftovers VALUES(?, ?, ?)", {leftover.cluster, leftover.directory, now()});
  noted_digests_.clear();
  noted_results_.clear();
  noted_leftovers_.clear();
}

void FlowStore::save_notes() {
  const std::lock_guard lock(mutex_);
  database_.transaction([&] { write_notes(); });
}

void FlowStore::save_new(FlowRecord& flow, const std::string& plan,
                         const std::vector<std::pair<std::int64_t, FlowState>>& superseded) {
  const std::lock_guard lock(mutex_);
  database_.transaction([&] {
    if (flow.id == 0)
      flow.id =
          database_.integer("INSERT INTO flows(source) VALUES(?) RETURNING id", {flow.plan->description.source()});
    database_.run("REPLACE INTO plans VALUES(?, ?)", {flow.id, plan});
    database_.run("DELETE FROM steps WHERE flow = ?", {flow.id});
    write_state(flow.id, flow.state);
    // A step without a row was up to date, in a flow that had nothing to do.
    const bool is_over =
        std::ranges::count(flow.steps, StepState::Phase::done, &StepState::phase) == std::ssize(flow.steps);
    for (std::size_t step = 0; step < flow.steps.size(); ++step) {
      if (is_over && flow.steps[step].job.number == 0) continue;
      database_.run("INSERT INTO steps VALUES(?, ?, ?)",
                    {flow.id, static_cast<std::int64_t>(step), encode(flow.steps[step])});
    }
    for (const auto& [id, state] : superseded) write_state(id, state);
    write_notes();
  });
}

void FlowStore::save(const FlowRecord& flow, const std::set<std::size_t>& steps,
                     const std::vector<Leftover>& leftovers) {
  const std::lock_guard lock(mutex_);
  database_.transaction([&] {
    write_state(flow.id, flow.state);
    for (const std::size_t step : steps) {
      const StepState& state = flow.steps[step];
      database_.run("REPLACE INTO steps VALUES(?, ?, ?)", {flow.id, static_cast<std::int64_t>(step), encode(state)});
      if (!state.made.exists() || is_under_way(state)) continue;
      database_.run("REPLACE INTO made VALUES(?, ?, ?)",
                    {flow.plan->description.source(), key_of(flow.plan->steps[step]), encode(state.made)});
    }
    for (const Leftover& leftover : leftovers) note_leftover(leftover);
    write_notes();
  });
}

FlowRecord FlowStore::load(std::int64_t id) {
  const std::lock_guard lock(mutex_);
  const std::string state = database_.text("SELECT state FROM flows WHERE id = ?", {id});
  if (state.empty()) throw Error("there is no flow " + std::to_string(id) + "; `cjs flow status` lists them");
  FlowRecord flow{
      id,
      std::make_shared<const FlowPlan>(decode<FlowPlan>(database_.text("SELECT plan FROM plans WHERE flow = ?", {id}))),
      decode<FlowState>(state)};
  flow.steps.resize(flow.plan->steps.size(), {.phase = StepState::Phase::done});
  database_.run("SELECT step, state FROM steps WHERE flow = ?", {id},
                [&](const Row& row) { flow.steps.at(row.integer(0)) = decode<StepState>(row.text(1)); });
  return flow;
}

std::vector<std::pair<std::int64_t, FlowState>> FlowStore::unfinished(const std::string& source) {
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<std::int64_t, FlowState>> flows;
  database_.run("SELECT id, state FROM flows WHERE source = ? AND NOT discarded ORDER BY id", {source},
                [&](const Row& row) {
                  auto state = decode<FlowState>(row.text(1));
                  if (state.phase != FlowState::Phase::running) flows.emplace_back(row.integer(0), std::move(state));
                });
  return flows;
}

void FlowStore::recall(FlowRecord& flow) {
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t step = 0; step < flow.steps.size(); ++step) places[key_of(flow.plan->steps[step])] = step;
  const std::lock_guard lock(mutex_);
  database_.run("SELECT step, made FROM made WHERE source = ?", {flow.plan->description.source()}, [&](const Row& row) {
    if (const auto place = places.find(row.text(0)); place != places.end())
      flow.steps[place->second].made = decode<Made>(row.text(1));
  });
}

StringMap FlowStore::results(const std::string& source) {
  const std::lock_guard lock(mutex_);
  database_.transaction([&] { write_notes(); });
  StringMap marks;
  database_.run("SELECT path, mark FROM results WHERE source = ? ORDER BY path", {source},
                [&](const Row& row) { marks.emplace_hint(marks.end(), row.text(0), row.text(1)); });
  return marks;
}

void FlowStore::note_result(const std::string& source, const std::string& path, const std::string& mark) {
  const std::lock_guard lock(notes_mutex_);
  noted_results_.push_back({source, path, mark});
}

std::string FlowStore::known_digest(const std::string& path, const std::string& stamp) {
  {
    const std::lock_guard lock(notes_mutex_);
    const auto noted = noted_digests_.find(path);
    if (noted != noted_digests_.end() && noted->second.first == stamp) return noted->second.second;
  }
  const std::lock_guard lock(mutex_);
  return database_.text("SELECT digest FROM digests WHERE path = ? AND stamp = ?", {path, stamp});
}

void FlowStore::note_digest(const std::string& path, const std::string& stamp, const std::string& digest) {
  const std::lock_guard lock(notes_mutex_);
  noted_digests_[path] = {stamp, digest};
}

void FlowStore::note_leftover(const Leftover& leftover) {
  const std::lock_guard lock(notes_mutex_);
  noted_leftovers_.push_back(leftover);
}

std::vector<FlowStatus> FlowStore::list() {
  const std::lock_guard lock(mutex_);
  std::vector<FlowStatus> flows;
  database_.run("SELECT id, phase, source FROM flows ORDER BY id", {}, [&](const Row& row) {
    flows.push_back({row.integer(0), row.text(1), row.text(2)});
  });
  return flows;
}

std::vector<Leftover> FlowStore::leftovers() {
  const std::lock_guard lock(mutex_);
  std::vector<Leftover> all;
  database_.run("SELECT cluster, directory FROM leftovers", {}, [&](const Row& row) {
    all.push_back({row.text(0), row.text(1)});
  });
  return all;
}

void FlowStore::removed(const Leftover& leftover) {
  const std::lock_guard lock(mutex_);
  database_.run("DELETE FROM leftovers WHERE cluster = ? AND directory = ?", {leftover.cluster, leftover.directory});
}

void FlowStore::forget_before(Seconds time) {
  const std::lock_guard lock(mutex_);
  database_.transaction([&] {
    database_.run("DELETE FROM flows WHERE discarded AND changed < ?", {time});
    database_.run("DELETE FROM plans WHERE flow NOT IN (SELECT id FROM flows)");
    database_.run("DELETE FROM steps WHERE flow NOT IN (SELECT id FROM flows)");
    database_.run("DELETE FROM leftovers WHERE since < ?", {time});
  });
}

void FlowStore::forget_what_has_gone() {
  // The files are looked at without the lock, since one may be on a file system that hangs.
  const auto gone_among = [&](std::string_view query) {
    std::vector<std::string> paths;
    std::unique_lock lock(mutex_);
    database_.run(query, {}, [&](const Row& row) { paths.push_back(row.text(0)); });
    lock.unlock();
    std::erase_if(paths, [](const std::string& path) { return !has_gone(path); });
    return paths;
  };
  const std::vector<std::string> files = gone_among("SELECT path FROM digests");
  const std::vector<std::string> sources =
      gone_among("SELECT DISTINCT source FROM made WHERE source NOT IN (SELECT source FROM flows)");
  const std::lock_guard lock(mutex_);
  database_.transaction([&] {
    for (const std::string& path : files) database_.run("DELETE FROM digests WHERE path = ?", {path});
    for (const std::string& source : sources) {
      database_.run("DELETE FROM made WHERE source = ?", {source});
      database_.run("DELETE FROM results WHERE source = ?", {source});
    }
  });
}

}  // namespace cjs
