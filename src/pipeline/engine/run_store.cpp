#include "pipeline/engine/run_store.hpp"

namespace cjs::pipeline {
namespace {

constexpr std::string_view kFirstFormat = R"(
CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, file, text, signature, code, start, umask, state, started,
                   first_result DEFAULT 0, last_result DEFAULT 0, times DEFAULT '');
CREATE TABLE items (id INTEGER PRIMARY KEY AUTOINCREMENT, run, name, stamp, state DEFAULT 0, failures DEFAULT 0,
                    note DEFAULT '', temporary DEFAULT '', fact, UNIQUE (run, name));
CREATE INDEX items_by_state ON items (run, state);
CREATE TABLE spans (run, pc, segment, activity, began, ended);
CREATE INDEX spans_by_run ON spans (run);
CREATE TABLE pcs (name PRIMARY KEY))";

template <class T>
std::int64_t stored(T value) {
  return static_cast<std::int64_t>(value);
}

template <class T>
std::optional<T> only(std::vector<T> found) {
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

}  // namespace

RunStore::RunStore(const std::string& path) : database_(path, {kFirstFormat}) {}

RunId RunStore::add_run(const RunRecord& run) {
  database_.run("INSERT INTO runs (file, text, signature, code, start, umask, state, started) VALUES (?,?,?,?,?,?,?,?)",
                {run.file, run.text, run.signature, run.code, run.start, run.umask, stored(run.state), run.started});
  return database_.integer("SELECT last_insert_rowid()");
}

void RunStore::update_run(const RunRecord& run) {
  database_.run("UPDATE runs SET state = ?, first_result = ?, last_result = ?, times = ? WHERE id = ?",
                {stored(run.state), run.first_result, run.last_result, run.times, run.id});
}

std::vector<RunRecord> RunStore::runs_where(const std::string& condition, Database::Values values) {
  std::vector<RunRecord> found;
  database_.run("SELECT * FROM runs WHERE " + condition, values, [&](const Row& row) {
    found.push_back({row.integer(0), row.text(1), row.text(2), row.text(3), row.text(4), row.text(5), row.integer(6),
                     static_cast<RunState>(row.integer(7)), row.integer(8), row.integer(9), row.integer(10),
                     row.text(11)});
  });
  return found;
}

std::vector<RunRecord> RunStore::runs() { return runs_where("TRUE ORDER BY id", {}); }
std::optional<RunRecord> RunStore::run(RunId id) { return only(runs_where("id = ?", {id})); }

void RunStore::forget_runs_before(Millis time) {
  for (const RunRecord& run : runs_where("state > 1 AND max(started, last_result) < ?", {time})) {
    transaction([&] {
      database_.run("DELETE FROM items WHERE run = ?", {run.id});
      database_.run("DELETE FROM spans WHERE run = ?", {run.id});
      database_.run("DELETE FROM runs WHERE id = ?", {run.id});
    });
  }
}

ItemId RunStore::add_item(RunId run, const std::string& name, const std::string& stamp, std::int64_t fact) {
  database_.run("REPLACE INTO items (run, name, stamp, fact) VALUES (?,?,?,?)", {run, name, stamp, fact});
  return database_.integer("SELECT last_insert_rowid()");
}

void RunStore::update_item(const ItemRecord& item) {
  database_.run("UPDATE items SET state = ?, failures = ?, note = ?, temporary = ?, fact = ? WHERE id = ?",
                {stored(item.state), item.failures, item.note, item.temporary, item.fact, item.id});
}

void RunStore::remove_item(ItemId id) { database_.run("DELETE FROM items WHERE id = ?", {id}); }

std::vector<ItemRecord> RunStore::items_where(const std::string& condition, Database::Values values) {
  std::vector<ItemRecord> found;
  database_.run("SELECT * FROM items WHERE " + condition, values, [&](const Row& row) {
    found.push_back({row.integer(0), row.text(2), row.text(3), static_cast<ItemState>(row.integer(4)), row.integer(5),
                     row.text(6), row.text(7), row.integer(8)});
  });
  return found;
}

ItemRecord RunStore::item(ItemId id) { return items_where("id = ?", {id}).at(0); }

std::optional<ItemRecord> RunStore::item(RunId run, const std::string& name) {
  return only(items_where("run = ? AND name = ?", {run, name}));
}

std::vector<ItemRecord> RunStore::items(RunId run, ItemState state) {
  return items_where("run = ? AND state = ?", {run, stored(state)});
}

std::vector<ItemRecord> RunStore::noted_items(RunId run) {
  return items_where("run = ? AND state > 1 AND note != '' ORDER BY state DESC, name", {run});
}

std::map<ItemState, std::int64_t> RunStore::counts(RunId run) {
  std::map<ItemState, std::int64_t> found;
  database_.run("SELECT state, count(*) FROM items WHERE run = ? GROUP BY state", {run},
                [&](const Row& row) { found[static_cast<ItemState>(row.integer(0))] = row.integer(1); });
  return found;
}

void RunStore::add_span(RunId run, const Span& span) {
  database_.run("INSERT INTO spans VALUES (?,?,?,?,?,?)",
                {run, span.pc, stored(span.segment), stored(span.activity), span.from, span.to});
}

std::vector<Span> RunStore::spans(RunId run) {
  std::vector<Span> found;
  database_.run("SELECT * FROM spans WHERE run = ?", {run}, [&](const Row& row) {
    found.push_back({row.text(1), static_cast<std::size_t>(row.integer(2)), static_cast<Activity>(row.integer(3)),
                     row.integer(4), row.integer(5)});
  });
  return found;
}

void RunStore::mark_pc(const std::string& name, bool used) {
  database_.run(used ? "INSERT OR IGNORE INTO pcs VALUES (?)" : "DELETE FROM pcs WHERE name = ?", {name});
}

std::set<std::string> RunStore::used_pcs() {
  std::set<std::string> names;
  database_.run("SELECT name FROM pcs", {}, [&](const Row& row) { names.insert(row.text(0)); });
  return names;
}

}  // namespace cjs::pipeline
