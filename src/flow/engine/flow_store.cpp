#include "flow/engine/flow_store.hpp"

#include <array>
#include <numeric>

#include "base/system.hpp"

namespace cjs {
namespace {

constexpr std::string_view kFlowTables = R"(
  CREATE TABLE flows(id INTEGER PRIMARY KEY AUTOINCREMENT, phase, source, changed, discarded, state);
  CREATE TABLE plans(flow INTEGER PRIMARY KEY, plan);
  CREATE TABLE steps(flow, step, state, PRIMARY KEY(flow, step)) WITHOUT ROWID;
  CREATE TABLE leftovers(cluster, directory, since, PRIMARY KEY(cluster, directory));
)";

}  // namespace

FlowStatus summary_of(const FlowRecord& flow) {
  constexpr std::array kWords{"running", "succeeded", "failed", "cancelled"};
  const FlowDescription& description = flow.plan.description;
  return {flow.id, kWords.at(static_cast<std::size_t>(flow.state.phase)),
          description.file.empty() ? description.directory : description.file};
}

FlowStore::FlowStore(const std::string& path) : database_(path, {kFlowTables}) {}

void FlowStore::write(const FlowRecord& flow, const std::vector<std::size_t>& steps) {
  const FlowStatus summary = summary_of(flow);
  const std::int64_t discarded = flow.state.discarding && flow.state.phase != FlowState::Phase::running ? 1 : 0;
  database_.run("UPDATE flows SET phase = ?, source = ?, changed = ?, discarded = ?, state = ? WHERE id = ?",
                {summary.state, summary.source, now(), discarded, encode(flow.state), flow.id});
  for (const std::size_t step : steps) {
    database_.run("REPLACE INTO steps VALUES(?, ?, ?)",
                  {flow.id, static_cast<std::int64_t>(step), encode(flow.steps[step])});
  }
}

void FlowStore::write_whole(const FlowRecord& flow) {
  std::vector<std::size_t> steps(flow.steps.size());
  std::iota(steps.begin(), steps.end(), 0);
  database_.run("REPLACE INTO plans VALUES(?, ?)", {flow.id, encode(flow.plan)});
  write(flow, steps);
}

void FlowStore::add(FlowRecord& flow) {
  const std::lock_guard lock(mutex_);
  database_.transaction([&] {
    flow.id = database_.integer("INSERT INTO flows DEFAULT VALUES RETURNING id");
    write_whole(flow);
  });
}

void FlowStore::save(const FlowRecord& flow, const std::vector<std::size_t>& steps,
                     const std::vector<Leftover>& leftovers) {
  const std::lock_guard lock(mutex_);
  database_.transaction([&] {
    write(flow, steps);
    for (const Leftover& leftover : leftovers) {
      database_.run("REPLACE INTO leftovers VALUES(?, ?, ?)", {leftover.cluster, leftover.directory, now()});
    }
  });
}

void FlowStore::save_whole(const FlowRecord& flow) {
  const std::lock_guard lock(mutex_);
  database_.transaction([&] { write_whole(flow); });
}

FlowRecord FlowStore::load(std::int64_t id) {
  const std::lock_guard lock(mutex_);
  const std::string state = database_.text("SELECT state FROM flows WHERE id = ?", {id});
  if (state.empty()) throw Error("there is no flow " + std::to_string(id) + "; `cjs flow status` lists them");
  FlowRecord flow{id, decode<FlowPlan>(database_.text("SELECT plan FROM plans WHERE flow = ?", {id})),
                  decode<FlowState>(state)};
  database_.run("SELECT state FROM steps WHERE flow = ? ORDER BY step", {id},
                [&](const Row& row) { flow.steps.push_back(decode<StepState>(row.text(0))); });
  return flow;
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

}  // namespace cjs
