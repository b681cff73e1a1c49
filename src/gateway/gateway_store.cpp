#include "gateway/gateway_store.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace cjs {
namespace {

constexpr std::string_view kListingSchema = R"(
  CREATE TABLE stores (id INTEGER PRIMARY KEY, user TEXT, store TEXT, revision INTEGER, seen INTEGER, jobs INTEGER,
    UNIQUE (user, store));
  CREATE TABLE jobs (source INTEGER, number INTEGER, subjob INTEGER, state TEXT, name TEXT, queue TEXT, nodes INTEGER,
    cpus INTEGER, memory_bytes INTEGER, walltime INTEGER, started INTEGER, ended INTEGER, cpu_used INTEGER,
    cluster TEXT, PRIMARY KEY (source, number, subjob)) WITHOUT ROWID;
  CREATE INDEX jobs_by_number ON jobs (number);
  CREATE INDEX unfinished_jobs ON jobs (number) WHERE state != 'F';
  CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN UPDATE stores SET jobs = jobs + 1 WHERE id = new.source; END;
  CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN UPDATE stores SET jobs = jobs - 1 WHERE id = old.source; END;
  CREATE TABLE nodes (cluster TEXT PRIMARY KEY, surveyed INTEGER, status BLOB);
)";

constexpr Seconds kStoreSilence = 30 * 86400;
constexpr std::int64_t kMaxStoresPerUser = 100;

// One user's words and figures end up on another's terminal.
std::string shown_text(std::string_view text) { return one_line(text.substr(0, kMaxListedText)); }
std::int64_t shown_count(std::int64_t value) { return std::clamp<std::int64_t>(value, 0, std::int64_t{1} << 36); }

void check_store(const std::string& store) {
  if (store.empty() || store.size() > 64) throw Error("that is not the id of a store");
}

}  // namespace

GatewayStore::GatewayStore(const std::string& directory)
    : leases_(directory + "/numbers.db", {NumberBook::kSchema}), listing_(directory + "/listing.db", {kListingSchema}) {
  listing_.run("PRAGMA synchronous = NORMAL");  // what a power cut takes back is published again
}

std::vector<NumberBlock> GatewayStore::lease(const std::string& user, const LeaseRequest& request) {
  check_store(request.store);
  const std::lock_guard lock(mutex_);
  return numbers_.lease(user, request);
}

void GatewayStore::forget_silent_stores(Seconds time) {
  listing_.run("DELETE FROM jobs WHERE source IN (SELECT id FROM stores WHERE seen < ?)", {time - kStoreSilence});
  listing_.run("DELETE FROM stores WHERE seen < ?", {time - kStoreSilence});
}

std::int64_t GatewayStore::publish(const std::string& user, std::uint32_t uid, const Publication& publication,
                                   Seconds time) {
  check_store(publication.store);
  const auto rows = decode<std::vector<JobRow>>(publication.rows);
  const std::lock_guard lock(mutex_);
  std::int64_t revision = 0;
  listing_.transaction([&] {
    forget_silent_stores(time);
    const std::int64_t known =
        listing_.integer("SELECT revision FROM stores WHERE user = ? AND store = ?", {user, publication.store});
    if (publication.base != 0 && publication.base != known) return;
    revision = known + 1;
    const std::int64_t source = listing_.integer(
        "INSERT INTO stores VALUES (NULL, ?1, ?2, ?3, ?4, 0) ON CONFLICT DO UPDATE SET revision = ?3, seen = ?4 "
        "RETURNING id",
        {user, publication.store, revision, time});
    const auto remove = [&](JobId id) {
      listing_.run("DELETE FROM jobs WHERE source = ? AND number = ? AND subjob = ?", {source, id.number, id.index});
    };
    if (publication.base == 0) listing_.run("DELETE FROM jobs WHERE source = ?", {source});
    std::ranges::for_each(publication.removed, remove);
    for (const JobRow& row : rows) {
      const std::string_view state(&row.state, 1);
      const bool own = first_number({private_numbers(uid)}, row.id.number) == row.id.number ||
                       numbers_.is_leased_to(user, row.id.number);
      if (!own || row.id.index < JobId::kPlain || !contains("QHWRBEFX", state)) continue;
      remove(row.id);
      listing_.run("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                   {source, row.id.number, row.id.index, state, shown_text(row.name), shown_text(row.queue),
                    shown_count(row.nodes), shown_count(row.cpus), std::max<std::int64_t>(row.memory_bytes, 0),
                    shown_count(row.walltime), shown_count(row.started), shown_count(row.ended),
                    shown_count(row.cpu_used), shown_text(row.cluster)});
    }
    if (listing_.integer("SELECT sum(jobs) > ? OR count(*) > ? FROM stores WHERE user = ?",
                         {kMaxListedJobsPerUser, kMaxStoresPerUser, user}) != 0) {
      throw Error("the gateway lists no more jobs of " + user);
    }
  });
  return revision;
}

std::vector<JobRow> GatewayStore::jobs(const std::string& user, const ListingRequest& request) {
  const std::string query = std::string("SELECT jobs.*, user FROM jobs CROSS JOIN stores ON id = source WHERE ") +
                            (request.number != 0 ? "number = ?3" : "number > ?3") +
                            (request.finished ? "" : " AND state != 'F'") + (request.subjobs ? "" : " AND subjob < 0") +
                            " AND NOT (user = ?1 AND store = ?2)";
  std::vector<JobRow> rows;
  std::unique_lock lock(mutex_);
  listing_.run(query, {user, request.store, request.number}, [&](const Row& row) {
    rows.push_back({JobId{row.integer(1), row.integer(2)}, row.text(3).at(0), row.text(14), row.text(4), row.text(5),
                    row.integer(6), row.integer(7), row.integer(8), row.integer(9), row.integer(10), row.integer(11),
                    row.integer(12), row.text(13)});
  });
  lock.unlock();
  std::ranges::sort(rows, {}, &JobRow::id);
  return rows;
}

void GatewayStore::share_nodes(const std::vector<ClusterView>& clusters) {
  const std::lock_guard lock(mutex_);
  for (const ClusterView& cluster : clusters) {
    const std::vector<ClusterView> status{
        {.name = cluster.name, .kind = cluster.kind, .survey = cluster.survey, .surveyed = cluster.surveyed}};
    listing_.run(
        "INSERT INTO nodes VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET surveyed = ?2, status = ?3 WHERE surveyed <= "
        "?2",
        {cluster.name, cluster.surveyed, encode(status)});
  }
}

std::vector<ClusterView> GatewayStore::nodes() {
  std::vector<ClusterView> clusters;
  const std::lock_guard lock(mutex_);
  listing_.run("SELECT status FROM nodes", {},
               [&](const Row& row) { clusters.push_back(decode<std::vector<ClusterView>>(row.text(0)).at(0)); });
  return clusters;
}

}  // namespace cjs
