#include "store/job_store.hpp"

#include "base/wire.hpp"
#include "store/migration.hpp"

namespace cjs {
namespace {

constexpr std::string_view kJobStoreFormat1 = R"(
  CREATE TABLE settings(name TEXT PRIMARY KEY, value) WITHOUT ROWID;
  CREATE TABLE specs(number INTEGER PRIMARY KEY, idx, key, spec, script);
  CREATE UNIQUE INDEX specs_by_key ON specs(key) WHERE key != '';
  CREATE TABLE jobs(number, idx, state, name, queue, nodes, cpus, memory, walltime, started, ended, cpu_used, cluster,
                    priority, chain, backlog, wake_at, unsettled, has_copies, record, UNIQUE(number, idx));
  CREATE INDEX jobs_unfinished ON jobs(number, idx) WHERE ended = 0;
  CREATE INDEX jobs_by_end ON jobs(ended) WHERE ended != 0 AND idx < 0;
  CREATE INDEX jobs_by_backlog ON jobs(backlog, priority DESC, number, idx) WHERE backlog != '';
  CREATE INDEX jobs_by_wake ON jobs(wake_at) WHERE wake_at != 0;
  CREATE INDEX jobs_unsettled ON jobs(ended, number, idx) WHERE unsettled;
  CREATE INDEX jobs_with_copies ON jobs(number, idx) WHERE has_copies;
  CREATE TABLE dependents(number, idx, child_number, child_idx,
                          PRIMARY KEY(number, idx, child_number, child_idx)) WITHOUT ROWID;
  CREATE TABLE manifest_texts(id INTEGER PRIMARY KEY, hash, manifest);
  CREATE INDEX manifest_texts_by_hash ON manifest_texts(hash);
  CREATE TABLE manifests(number, idx, serial, text_id, PRIMARY KEY(number, idx, serial)) WITHOUT ROWID;
  CREATE INDEX manifests_by_text ON manifests(text_id);
  CREATE TRIGGER last_use AFTER DELETE ON manifests WHEN NOT EXISTS (SELECT 1 FROM manifests WHERE text_id = old.text_id)
    BEGIN DELETE FROM manifest_texts WHERE id = old.text_id; END;
  CREATE TABLE mail(message)
)";

// Allocations leave the jobs' records, and states and endings lose PBS's letters and codes: see migrate_record().
constexpr std::string_view kJobStoreFormat2 = R"(
  CREATE TABLE allocations(number, idx, serial, record, PRIMARY KEY(number, idx, serial)) WITHOUT ROWID;
  CREATE TABLE past_copies(token TEXT PRIMARY KEY, entry, retired, keep_until) WITHOUT ROWID;
  CREATE TABLE taken_requests(request TEXT PRIMARY KEY, at) WITHOUT ROWID;
  ALTER TABLE jobs ADD COLUMN snapshot DEFAULT '';
  CREATE INDEX jobs_by_snapshot ON jobs(snapshot) WHERE snapshot != '';
  UPDATE jobs SET state = instr('QHWRSBF', char(state)) - 1;
  INSERT INTO settings VALUES('records', 1)
)";

std::string select_rows(std::string_view rest) {
  return std::string(
             "SELECT number, idx, state, name, queue, nodes, cpus, memory, walltime, started, ended, cpu_used, "
             "cluster")
      .append(rest);
}

JobSummary job_row(const Row& row) {
  return {.id = {row.integer(0), row.integer(1)},
          .state = static_cast<JobState>(row.integer(2)),
          .name = row.text(3),
          .queue = row.text(4),
          .nodes = row.integer(5),
          .cpus = row.integer(6),
          .memory_bytes = row.integer(7),
          .walltime = row.integer(8),
          .started = row.integer(9),
          .ended = row.integer(10),
          .cpu_used = row.integer(11),
          .cluster = row.text(12)};
}

std::string encode_without_script(JobSpec spec) {
  spec.script.clear();
  return encode(spec);
}

}  // namespace

JobStore::JobStore(const std::string& path) : database_(path, {kJobStoreFormat1, kJobStoreFormat2}) {
  if (setting("records").empty()) return;
  transaction([&] {
    for (const JobId id : ids("SELECT number, idx FROM jobs")) {
      const Database::Values where{id.number, id.index};
      Job job = *load(id);
      migrate_record(database_.text("SELECT record FROM jobs WHERE number = ? AND idx = ?", where), job);
      save(job);
    }
    database_.run("DELETE FROM settings WHERE name = 'records'");
  });
}

std::string JobStore::setting(const std::string& name) {
  return database_.text("SELECT value FROM settings WHERE name = ?", {name});
}

void JobStore::set_setting(const std::string& name, const std::string& value) {
  database_.run("REPLACE INTO settings VALUES(?, ?)", {name, value});
}

void JobStore::add_spec(JobId id, const JobSpec& spec, const std::string& key) {
  database_.run("INSERT INTO specs VALUES(?, ?, ?, ?, ?)",
                {id.number, id.index, key, encode_without_script(spec), spec.script});
}

void JobStore::replace_spec(std::int64_t number, const JobSpec& spec) {
  database_.run("UPDATE specs SET spec = ? WHERE number = ?", {encode_without_script(spec), number});
}

JobSpec JobStore::spec(std::int64_t number) {
  return decode<JobSpec>(database_.text("SELECT spec FROM specs WHERE number = ?", {number}));
}

std::string JobStore::script(std::int64_t number) {
  return database_.text("SELECT script FROM specs WHERE number = ?", {number});
}

std::optional<JobId> JobStore::submitted_under(const std::string& key) {
  const auto found = ids("SELECT number, idx FROM specs WHERE key != '' AND key = ?", {key});
  return found.empty() ? std::nullopt : std::optional(found.front());
}

void JobStore::save(const Job& job) {
  const JobSummary& row = job.row;
  database_.run("REPLACE INTO jobs VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {row.id.number,
                 row.id.index,
                 static_cast<std::int64_t>(row.state),
                 row.name,
                 row.queue,
                 row.nodes,
                 row.cpus,
                 row.memory_bytes,
                 row.walltime,
                 row.started,
                 row.ended,
                 row.cpu_used,
                 row.cluster,
                 job.priority,
                 job.chain,
                 job.backlog,
                 job.wake_at,
                 job.unsettled,
                 !job.race.copies.empty(),
                 encode(job),
                 job.snapshot});
  database_.run("DELETE FROM allocations WHERE number = ? AND idx = ?", {row.id.number, row.id.index});
  for (const race::Copy& copy : job.race.copies) {
    database_.run("INSERT INTO allocations VALUES(?, ?, ?, ?)",
                  {row.id.number, row.id.index, copy.serial, encode(copy.allocation)});
  }
}

std::optional<Job> JobStore::load(JobId id) {
  std::optional<Job> job;
  database_.run(
      select_rows(", priority, chain, backlog, wake_at, unsettled, record FROM jobs WHERE number = ? AND idx = ?"),
      {id.number, id.index}, [&](const Row& row) {
        job = decode<Job>(row.text(18));
        job->row = job_row(row);
        job->priority = static_cast<int>(row.integer(13));
        job->chain = row.integer(14);
        job->backlog = row.text(15);
        job->wake_at = row.integer(16);
        job->unsettled = row.integer(17) != 0;
      });
  if (!job || job->race.copies.empty()) return job;
  database_.run("SELECT serial, record FROM allocations WHERE number = ? AND idx = ?", {id.number, id.index},
                [&](const Row& row) {
                  for (race::Copy& copy : job->race.copies) {
                    if (copy.serial == row.integer(0)) copy.allocation = decode<race::Allocation>(row.text(1));
                  }
                });
  return job;
}

void JobStore::forget(std::int64_t number) {
  transaction([&] {
    for (const char* table : {"specs", "jobs", "allocations", "dependents", "manifests"}) {
      database_.run(std::string("DELETE FROM ") + table + " WHERE number = ?", {number});
    }
  });
}

std::vector<JobSummary> JobStore::rows(bool finished_too, std::optional<std::int64_t> number,
                                       std::optional<std::int64_t> chain) {
  std::vector<JobSummary> rows;
  database_.run(select_rows(std::string(" FROM jobs ") +
                            (finished_too ? "WHERE" : "INDEXED BY jobs_unfinished WHERE ended = 0 AND") +
                            " number BETWEEN ?1 AND ?2 AND idx < 0 AND (?3 = 0 OR chain = ?3) ORDER BY number, idx"),
                {number.value_or(0), number.value_or(INT64_MAX), chain.value_or(0)},
                [&](const Row& row) { rows.push_back(job_row(row)); });
  return rows;
}

std::vector<JobSummary> JobStore::subjobs(std::int64_t number, std::int64_t first, std::int64_t limit) {
  std::vector<JobSummary> rows;
  database_.run(select_rows(" FROM jobs WHERE number = ? AND idx >= ? ORDER BY idx LIMIT ?"), {number, first, limit},
                [&](const Row& row) { rows.push_back(job_row(row)); });
  return rows;
}

std::vector<JobSummary> JobStore::unfinished_subjobs(std::int64_t number) {
  std::vector<JobSummary> rows;
  database_.run(
      select_rows(" FROM jobs INDEXED BY jobs_unfinished WHERE ended = 0 AND number = ? AND idx >= 0 ORDER BY idx"),
      {number}, [&](const Row& row) { rows.push_back(job_row(row)); });
  return rows;
}

std::int64_t JobStore::unfinished_count() {
  return database_.integer(
      "SELECT count(*) FROM jobs INDEXED BY jobs_unfinished WHERE ended = 0 AND idx < 0 AND number > 0");
}

bool JobStore::has_unfinished() { return database_.integer("SELECT 1 FROM jobs WHERE ended = 0 LIMIT 1") != 0; }

std::vector<JobId> JobStore::with_copies() { return ids("SELECT number, idx FROM jobs WHERE has_copies"); }

std::vector<JobId> JobStore::unfinished_up_to(std::int64_t number) {
  return ids("SELECT number, idx FROM jobs WHERE ended = 0 AND number <= ?", {number});
}

std::vector<JobId> JobStore::due(Seconds now) {
  return ids("SELECT number, idx FROM jobs WHERE wake_at != 0 AND wake_at <= ? LIMIT 1000", {now});
}

std::vector<JobId> JobStore::unsettled(std::int64_t limit, std::int64_t skipped) {
  // An array comes after its subjobs.
  return ids("SELECT number, idx FROM jobs WHERE unsettled ORDER BY ended, number, idx DESC LIMIT ? OFFSET ?",
             {limit, skipped});
}

std::vector<std::int64_t> JobStore::expired(Seconds time, std::int64_t limit) {
  std::vector<std::int64_t> numbers;
  database_.run(
      "SELECT number FROM jobs WHERE ended != 0 AND idx < 0 AND ended < ? AND number NOT IN "
      "(SELECT number FROM jobs WHERE has_copies UNION SELECT number FROM jobs WHERE unsettled) LIMIT ?",
      {time, limit}, [&](const Row& row) { numbers.push_back(row.integer(0)); });
  return numbers;
}

std::vector<std::string> JobStore::backlogs() {
  std::vector<std::string> names;
  // One index look-up per name, where DISTINCT would read every job.
  for (std::string name;
       !(name = database_.text("SELECT min(backlog) FROM jobs WHERE backlog != '' AND backlog > ?", {name})).empty();) {
    names.push_back(name);
  }
  return names;
}

std::vector<JobId> JobStore::backlog_head(const std::string& backlog, std::int64_t limit) {
  return ids(
      "SELECT number, idx FROM jobs WHERE backlog != '' AND backlog = ? ORDER BY priority DESC, number, idx LIMIT ?",
      {backlog, limit});
}

void JobStore::add_dependent(JobId parent, JobId child) {
  database_.run("REPLACE INTO dependents VALUES(?, ?, ?, ?)", {parent.number, parent.index, child.number, child.index});
}

std::vector<JobId> JobStore::dependents(JobId parent) {
  return ids("SELECT child_number, child_idx FROM dependents WHERE number = ? AND idx = ?",
             {parent.number, parent.index});
}

void JobStore::set_manifest(JobId id, int serial, const std::string& manifest) {
  // The jobs from one directory mostly share one text. The hash only narrows the search.
  const auto hash = static_cast<std::int64_t>(std::hash<std::string>{}(manifest));
  transaction([&] {
    drop_manifest(id, serial);
    std::int64_t text =
        database_.integer("SELECT id FROM manifest_texts WHERE hash = ? AND manifest = ?", {hash, manifest});
    if (text == 0)
      text = database_.integer("INSERT INTO manifest_texts VALUES(NULL, ?, ?) RETURNING id", {hash, manifest});
    database_.run("INSERT INTO manifests VALUES(?, ?, ?, ?)", {id.number, id.index, serial, text});
  });
}

std::string JobStore::manifest(JobId id, int serial) {
  return database_.text(
      "SELECT manifest FROM manifests JOIN manifest_texts ON id = text_id WHERE number = ? AND idx = ? AND serial = ?",
      {id.number, id.index, serial});
}

void JobStore::drop_manifest(JobId id, int serial) {
  database_.run("DELETE FROM manifests WHERE number = ? AND idx = ? AND serial = ?", {id.number, id.index, serial});
}

std::vector<std::string> JobStore::snapshots_and_manifests() {
  std::vector<std::string> texts;
  database_.run("SELECT snapshot FROM jobs WHERE snapshot != '' UNION ALL SELECT manifest FROM manifest_texts", {},
                [&](const Row& row) { texts.push_back(row.text(0)); });
  return texts;
}

void JobStore::add_past_copy(const std::string& token, const PastCopy& copy) {
  database_.run("REPLACE INTO past_copies VALUES(?, ?, ?, ?)", {token, copy.entry, copy.retired, copy.keep_until});
}

std::optional<PastCopy> JobStore::past_copy(const std::string& token) {
  std::optional<PastCopy> copy;
  database_.run("SELECT entry, retired, keep_until FROM past_copies WHERE token = ?", {token}, [&](const Row& row) {
    copy = {row.text(0), row.integer(1), row.integer(2)};
  });
  return copy;
}

StringMap JobStore::kept_copies() {
  StringMap entries;
  database_.run("SELECT token, entry FROM past_copies WHERE keep_until != 0", {},
                [&](const Row& row) { entries[row.text(0)] = row.text(1); });
  return entries;
}

void JobStore::forget_past_copies(const std::string& entry, Seconds time) {
  database_.run("DELETE FROM past_copies WHERE entry = ? AND max(retired, keep_until) < ?", {entry, time});
}

void JobStore::add_taken_request(const std::string& request, Seconds time) {
  database_.run("REPLACE INTO taken_requests VALUES(?, ?)", {request, time});
}

bool JobStore::has_taken_request(const std::string& request) {
  return database_.integer("SELECT 1 FROM taken_requests WHERE request = ?", {request}) != 0;
}

void JobStore::forget_taken_requests(Seconds time) { database_.run("DELETE FROM taken_requests WHERE at < ?", {time}); }

void JobStore::add_mail(const std::string& message) { database_.run("INSERT INTO mail VALUES(?)", {message}); }

std::optional<std::string> JobStore::take_mail() {
  std::string message = database_.text("SELECT message FROM mail ORDER BY rowid LIMIT 1");
  if (message.empty()) return std::nullopt;
  database_.run("DELETE FROM mail WHERE rowid = (SELECT min(rowid) FROM mail)");
  return message;
}

std::vector<JobId> JobStore::ids(std::string_view sql, Database::Values values) {
  std::vector<JobId> found;
  database_.run(sql, values, [&](const Row& row) { found.push_back({row.integer(0), row.integer(1)}); });
  return found;
}

}  // namespace cjs
