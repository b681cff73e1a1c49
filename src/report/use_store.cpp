#include "report/use_store.hpp"

namespace cjs::report {
namespace {

// `created` tells a job from one with the same number in a job store that has since been lost.
constexpr std::string_view kReportFormat1 = R"(
  CREATE TABLE uses(cluster, runs, ended, raced, cpus, gpus, seconds, outcome, wait, gate_seconds, cpu_used, cpu_asked,
                    memory_used, memory_asked, walltime_asked, number, idx, created,
                    PRIMARY KEY(number, idx, created, runs, cluster)) WITHOUT ROWID;
  CREATE TABLE caught_up(time);
  INSERT INTO caught_up VALUES(0)
)";

Use use_in(const Row& row) {
  return {.cluster = row.text(0),
          .runs = row.integer(1),
          .ended = row.integer(2),
          .raced = row.integer(3) != 0,
          .cpus = row.integer(4),
          .gpus = row.integer(5),
          .seconds = row.integer(6),
          .outcome = static_cast<Outcome>(row.integer(7)),
          .wait = row.integer(8),
          .gate_seconds = row.integer(9),
          .cpu_used = row.integer(10),
          .cpu_asked = row.integer(11),
          .memory_used_bytes = row.integer(12),
          .memory_asked_bytes = row.integer(13),
          .walltime_asked = row.integer(14)};
}

}  // namespace

UseStore::UseStore(const std::string& path) : database_(path, {kReportFormat1}) {
  database_.run("PRAGMA synchronous = NORMAL");
}

void UseStore::record(const JobDetails& job, bool has_tasks) {
  const JobId id = job.row.id;
  std::vector<Use> so_far;
  database_.run("SELECT * FROM uses WHERE number = ? AND idx = ? AND created = ?", {id.number, id.index, job.created},
                [&](const Row& row) { so_far.push_back(use_in(row)); });
  database_.transaction([&] {
    for (const Use& use : uses_of(job, has_tasks, so_far)) {
      database_.run(
          "REPLACE INTO uses VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {use.cluster, use.runs, use.ended, use.raced, use.cpus, use.gpus, use.seconds,
           static_cast<std::int64_t>(use.outcome), use.wait, use.gate_seconds, use.cpu_used, use.cpu_asked,
           use.memory_used_bytes, use.memory_asked_bytes, use.walltime_asked, id.number, id.index, job.created});
    }
  });
}

bool UseStore::has(const JobRow& row) {
  return database_.integer("SELECT 1 FROM uses WHERE number = ? AND idx = ? AND ended = ? LIMIT 1",
                           {row.id.number, row.id.index, row.ended}) != 0;
}

void UseStore::for_each(const std::function<void(const Use&)>& visit) {
  database_.run("SELECT * FROM uses", {}, [&](const Row& row) { visit(use_in(row)); });
}

Seconds UseStore::caught_up_to() { return database_.integer("SELECT time FROM caught_up"); }

void UseStore::set_caught_up_to(Seconds time) { database_.run("UPDATE caught_up SET time = ?", {time}); }

}  // namespace cjs::report
