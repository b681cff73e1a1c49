#include "stage/ledger.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/identity.hpp"

namespace cjs {
namespace {

constexpr std::string_view kSelectLanded =
    "SELECT sequence, name, place, stamp, mode, size, landed.cksum, verdict, inode, mark, note, start, "
    "additions.cksum, "
    "bytes FROM landed LEFT JOIN additions USING(sequence) WHERE ";

Landed landed_from(const Row& row) {
  return {row.integer(0),
          row.text(1).empty() ? row.text(2) : row.text(1),
          row.text(2),
          row.text(3),
          static_cast<unsigned>(row.integer(4)),
          row.integer(5),
          row.text(6),
          static_cast<Verdict>(row.integer(7)),
          static_cast<std::uint64_t>(row.integer(8)),
          static_cast<std::uint64_t>(row.integer(9)),
          row.text(10),
          row.integer(11),
          row.text(12),
          row.text(13)};
}

void write_row(Database& database, std::int64_t copy, const Landed& row) {
  database.run("REPLACE INTO landed VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               {row.sequence, copy, row.name == row.place ? std::string_view() : row.name, row.place, row.stamp,
                static_cast<std::int64_t>(row.verdict), row.mode, row.size, row.cksum,
                static_cast<std::int64_t>(row.inode), static_cast<std::int64_t>(row.mark), row.note});
}

void rewrite_row(Database& database, const Landed& row) {
  write_row(database, database.integer("SELECT copy FROM landed WHERE sequence = ?", {row.sequence}), row);
}

std::int64_t newest_sequence(Database& database) {
  return database.integer("SELECT seq FROM sqlite_sequence WHERE name = 'landed'");
}

void close_merge(Database& database, std::int64_t first, std::int64_t last) {
  database.run("DELETE FROM additions WHERE sequence BETWEEN ? AND ?", {first, last});
  database.run("DELETE FROM unfinished WHERE first = ?", {first});
}

// Completes an addition of which only the start was written.
void complete_addition(const Landed& row, std::int64_t size_here) {
  const std::int64_t written = size_here - row.addition_start;
  if (written <= 0 || written >= std::ssize(row.addition) ||
      cksum_at(row.place, written, row.addition_start) != cksum_of(row.addition.substr(0, written))) {
    return;
  }
  const Fd file(open(row.place.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC));
  if (!file && errno == EACCES) return;
  if (!file) throw_errno(row.place);
  write_all(file.get(), std::string_view(row.addition).substr(written), row.place);
  if (fsync(file.get()) != 0) throw_errno(row.place);
}

// Whatever is not found done is done again, which does no harm. The user may have added to the file meanwhile.
bool was_done(Landed& row) {
  struct stat here {};
  if (lstat(row.place.c_str(), &here) != 0) return row.verdict == Verdict::remove;
  if (row.inode == 0 || here.st_ino != row.inode) return false;
  if (row.addition_cksum.empty()) {
    if (mark_of(here) == row.mark) return true;
    return cksum_at(row.place, row.size) == row.cksum;
  }
  complete_addition(row, here.st_size);
  const std::int64_t length = parse_integer(row.addition_cksum.substr(row.addition_cksum.find(' ') + 1)).value_or(0);
  if (lstat(row.place.c_str(), &here) == 0 && here.st_size == row.addition_start + length) row.mark = mark_of(here);
  return cksum_at(row.place, length, row.addition_start) == row.addition_cksum;
}

}  // namespace

void Ledger::settle() {
  store_.use([&](Database& database) {
    std::map<std::int64_t, std::int64_t> merges;
    database.run("SELECT first, last FROM unfinished", {}, [&](const Row& row) {
      if (!under_way_.contains(row.integer(0))) merges[row.integer(0)] = row.integer(1);
    });
    for (const auto& merge : merges) {
      std::vector<Landed> rows;
      database.run(std::string(kSelectLanded) + "sequence BETWEEN ? AND ?", {merge.first, merge.second},
                   [&](const Row& row) { rows.push_back(landed_from(row)); });
      database.transaction([&] {
        for (Landed& row : rows) {
          was_done(row) ? rewrite_row(database, row)
                        : database.run("DELETE FROM landed WHERE sequence = ?", {row.sequence});
        }
        close_merge(database, merge.first, merge.second);
      });
    }
  });
}

std::map<std::string, Landed> Ledger::rows_of(const std::string& directory) {
  std::map<std::string, Landed> rows;
  if (!store_.exists()) return rows;
  settle();
  store_.use([&](Database& database) {
    database.run(std::string(kSelectLanded) + "copy = (SELECT id FROM copies WHERE directory = ?) ORDER BY sequence",
                 {directory}, [&](const Row& row) {
                   Landed landed = landed_from(row);
                   rows[landed.name] = landed;
                 });
  });
  return rows;
}

std::string Ledger::job_id_of(const std::string& directory) {
  if (!store_.exists()) return "";
  return store_.use(
      [&](Database& database) { return database.text("SELECT job_id FROM copies WHERE directory = ?", {directory}); });
}

std::optional<Maker> Ledger::maker_of(const std::string& place) {
  std::optional<Maker> maker;
  store_.use([&](Database& database) {
    database.run(
        "SELECT sequence, directory, number, job_id, deleted_at, mark FROM landed JOIN copies ON id = copy "
        "WHERE place = ? AND mark != 0 ORDER BY sequence DESC LIMIT 1",
        {place}, [&](const Row& row) {
          maker = {row.integer(0), row.text(1),    row.integer(2),
                   row.text(3),    row.integer(4), static_cast<std::uint64_t>(row.integer(5))};
        });
  });
  return maker;
}

std::set<std::string> Ledger::contested_since(std::int64_t sequence) {
  std::set<std::string> paths;
  store_.use([&](Database& database) {
    database.run("SELECT path FROM contests WHERE sequence > ?", {sequence},
                 [&](const Row& row) { paths.insert(row.text(0)); });
  });
  return paths;
}

std::int64_t Ledger::last_sequence() {
  return store_.use(
      [&](Database& database) { return under_way_.empty() ? newest_sequence(database) : *under_way_.begin() - 1; });
}

void Ledger::begin(const CollectRequest& request, const std::vector<Landed*>& rows,
                   const std::function<void(Database&)>& more) {
  store_.use([&](Database& database) {
    database.transaction([&] {
      database.run(
          "INSERT INTO copies VALUES(NULL, ?1, ?2, ?3, ?4, ?5) ON CONFLICT(directory) DO UPDATE SET deleted_at = ?4, "
          "at = ?5",
          {request.directory, request.job.number, request.job_id, request.deleted_at, now()});
      const std::int64_t copy = database.integer("SELECT id FROM copies WHERE directory = ?", {request.directory});
      std::int64_t sequence = newest_sequence(database);
      for (Landed* row : rows) {
        row->sequence = ++sequence;
        write_row(database, copy, *row);
        if (row->addition_cksum.empty()) continue;
        database.run("INSERT INTO additions VALUES(?, ?, ?, ?)",
                     {sequence, row->addition_start, row->addition_cksum, row->addition});
      }
      database.run("INSERT INTO unfinished VALUES(?, ?)", {rows.front()->sequence, sequence});
      more(database);
    });
    under_way_.insert(rows.front()->sequence);
  });
}

void Ledger::finish(const std::vector<Landed*>& rows, const std::vector<const Landed*>& amended,
                    const std::vector<std::int64_t>& replaced, const std::map<std::int64_t, std::string>& moved) {
  store_.change([&](Database& database) {
    under_way_.erase(rows.front()->sequence);
    for (const Landed* row : amended) rewrite_row(database, *row);
    for (const std::int64_t sequence : replaced) database.run("DELETE FROM landed WHERE sequence = ?", {sequence});
    for (const auto& [sequence, place] : moved) {
      database.run("UPDATE landed SET name = iif(name = '', place, name), place = ? WHERE sequence = ?",
                   {place, sequence});
    }
    close_merge(database, rows.front()->sequence, rows.back()->sequence);
  });
}

void Ledger::abandon(const std::vector<Landed*>& rows) {
  store_.use([&](Database&) { under_way_.erase(rows.front()->sequence); });
}

void Ledger::forget_before(Seconds time) {
  store_.change([&](Database& database) {
    database.run("DELETE FROM landed WHERE copy IN (SELECT id FROM copies WHERE at < ?)", {time});
    database.run("DELETE FROM copies WHERE at < ?", {time});
    database.run("DELETE FROM contests WHERE at < ?", {time});
  });
}

}  // namespace cjs
