#include "pipeline/engine/run_store.hpp"

#include "base/text.hpp"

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

constexpr std::string_view kSecondFormat = R"(
ALTER TABLE runs ADD COLUMN recipe DEFAULT '';
ALTER TABLE runs ADD COLUMN used DEFAULT '';
ALTER TABLE runs ADD COLUMN is_settled DEFAULT 0;
UPDATE runs SET is_settled = state > 1;
CREATE TABLE targets (target PRIMARY KEY, output);
CREATE TABLE code (target, name, digest, PRIMARY KEY (target, name)) WITHOUT ROWID;
CREATE TABLE results (target, item, recipe, stamp, digest, PRIMARY KEY (target, item)) WITHOUT ROWID;
CREATE TABLE products (target, name, item, path, stamp, digest, PRIMARY KEY (target, name));
CREATE INDEX products_by_item ON products (target, item);
CREATE TABLE logs (target, item, text, PRIMARY KEY (target, item));
CREATE TABLE sizes (pc PRIMARY KEY, cpus))";

std::string used_text(const std::map<std::string, Millis>& used) {
  std::string text;
  for (const auto& [pc, time] : used) text += pc + " " + std::to_string(time) + " ";
  return text;
}

std::map<std::string, Millis> parse_used(const std::string& text) {
  std::map<std::string, Millis> used;
  const std::vector<std::string> words = split_words(text);
  for (std::size_t index = 1; index < words.size(); index += 2) {
    used[words[index - 1]] = parse_integer(words[index]).value_or(0);
  }
  return used;
}

template <class T>
std::int64_t stored(T value) {
  return static_cast<std::int64_t>(value);
}

template <class T>
std::optional<T> only(std::vector<T> found) {
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

}  // namespace

RunStore::RunStore(const std::string& path) : database_(path, {kFirstFormat, kSecondFormat}) {}

RunId RunStore::next_run_id() { return database_.integer("SELECT seq FROM sqlite_sequence WHERE name = 'runs'") + 1; }

RunId RunStore::add_run(const RunRecord& run) {
  database_.run(
      "INSERT INTO runs (file, text, signature, code, start, umask, state, started, recipe) "
      "VALUES (?,?,?,?,?,?,?,?,?)",
      {run.file, run.text, run.signature, run.code, run.start, run.umask, stored(run.state), run.started, run.recipe});
  return database_.integer("SELECT last_insert_rowid()");
}

void RunStore::update_run(const RunRecord& run) {
  database_.run("UPDATE runs SET state = ?, first_result = ?, last_result = ?, times = ?, used = ? WHERE id = ?",
                {stored(run.state), run.first_result, run.last_result, run.times, used_text(run.used), run.id});
}

std::vector<RunRecord> RunStore::runs_where(const std::string& condition, Database::Values values) {
  std::vector<RunRecord> found;
  database_.run("SELECT * FROM runs WHERE " + condition, values, [&](const Row& row) {
    found.push_back({row.integer(0), row.text(1), row.text(2), row.text(3), row.text(4), row.text(5), row.integer(6),
                     static_cast<RunState>(row.integer(7)), row.integer(8), row.integer(9), row.integer(10),
                     row.text(11), row.text(12), parse_used(row.text(13)), row.integer(14) != 0});
  });
  return found;
}

std::vector<RunRecord> RunStore::runs() { return runs_where("TRUE ORDER BY id", {}); }
std::optional<RunRecord> RunStore::run(RunId id) { return only(runs_where("id = ?", {id})); }

void RunStore::settle(RunId id) { database_.run("UPDATE runs SET is_settled = 1 WHERE id = ?", {id}); }

void RunStore::forget_runs_before(Millis time) {
  for (const RunRecord& run : runs_where("is_settled AND max(started, last_result) < ?", {time})) {
    transaction([&] {
      database_.run("DELETE FROM items WHERE run = ?", {run.id});
      database_.run("DELETE FROM spans WHERE run = ?", {run.id});
      database_.run("DELETE FROM runs WHERE id = ?", {run.id});
    });
  }
}

ItemId RunStore::add_item(RunId run, const std::string& name, const std::string& stamp, std::int64_t fact,
                          ItemState state) {
  database_.run("REPLACE INTO items (run, name, stamp, fact, state) VALUES (?,?,?,?,?)",
                {run, name, stamp, fact, stored(state)});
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

std::int64_t RunStore::cpus_of(const std::string& pc) {
  return database_.integer("SELECT cpus FROM sizes WHERE pc = ?", {pc});
}

void RunStore::set_cpus(const std::string& pc, std::int64_t cpus) {
  if (cpus != cpus_of(pc)) database_.run("REPLACE INTO sizes VALUES (?,?)", {pc, cpus});
}

}  // namespace cjs::pipeline
