#include "bank/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cjs/error.hpp"

namespace cjs {

const std::string_view Ledger::kSchema = R"(
  CREATE TABLE entries (id INTEGER PRIMARY KEY, kind INTEGER, account TEXT, amount INTEGER, time INTEGER, user TEXT,
    store TEXT, number INTEGER, subjob INTEGER, cluster TEXT, seconds INTEGER, gate_seconds INTEGER, note TEXT,
    available_after INTEGER);
  CREATE INDEX entries_by_account ON entries (account);
  CREATE INDEX entries_by_job ON entries (number, subjob);
  CREATE TRIGGER entries_stay BEFORE UPDATE ON entries BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
  CREATE TRIGGER entries_last BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
  CREATE TABLE balances (account TEXT PRIMARY KEY, deposited INTEGER, available INTEGER, reserved INTEGER,
    spent INTEGER, gate_seconds INTEGER) WITHOUT ROWID;
  CREATE TABLE reservations (number INTEGER, user TEXT, store TEXT, account TEXT, price INTEGER, parts INTEGER,
    PRIMARY KEY (number, user, store, account)) WITHOUT ROWID;
  CREATE INDEX open_reservations ON reservations (user, store) WHERE parts > 0;
)";

// Kinds 3 and 4 are charges and refunds. An array's subjob that never ran has a charge with no cluster.
const std::string_view Ledger::kSchema2 = R"(
  ALTER TABLE reservations ADD COLUMN backs TEXT DEFAULT '';
  CREATE TABLE meters (user TEXT, store TEXT, number INTEGER, host TEXT, cpu_milliseconds INTEGER,
    PRIMARY KEY (user, store, number, host)) WITHOUT ROWID;
  CREATE TABLE payers (user TEXT, store TEXT, number INTEGER, account TEXT, PRIMARY KEY (user, store, number))
    WITHOUT ROWID;
  CREATE VIEW costs AS SELECT id, date(time, 'unixepoch', 'localtime') AS day, account,
    CASE kind WHEN 3 THEN user ELSE (SELECT user FROM entries AS other INDEXED BY entries_by_job
      WHERE number = this.number AND account = this.account AND kind = 3) END AS user,
    kind = 3 AND cluster != '' AND NOT EXISTS (SELECT 1 FROM entries AS other INDEXED BY entries_by_job
      WHERE number = this.number AND subjob = this.subjob AND id < this.id AND kind = 3 AND cluster != ''
        AND user = this.user AND store = this.store) AS jobs,
    (kind = 3) * amount AS charged, (kind = 4) * amount AS refunded
    FROM entries AS this WHERE kind IN (3, 4);
  CREATE TABLE totals (day TEXT, account TEXT, user TEXT, jobs INTEGER, charged INTEGER, refunded INTEGER,
    PRIMARY KEY (day, account, user)) WITHOUT ROWID;
  INSERT INTO totals SELECT day, account, user, sum(jobs), sum(charged), sum(refunded) FROM costs GROUP BY 1, 2, 3;
  CREATE TRIGGER entries_count AFTER INSERT ON entries WHEN new.kind IN (3, 4) BEGIN
    INSERT INTO totals SELECT day, account, user, jobs, charged, refunded FROM costs WHERE id = new.id
    ON CONFLICT (day, account, user) DO UPDATE SET jobs = jobs + excluded.jobs, charged = charged + excluded.charged,
      refunded = refunded + excluded.refunded;
  END;
)";

Balance after_entry(Balance balance, const Entry& entry) {
  const auto move = [&](Amount& from, Amount& to) {
    from -= entry.amount;
    to += entry.amount;
  };
  Amount funds = -balance.deposited;
  switch (entry.kind) {
    case EntryKind::deposit:
      move(funds, balance.available);
      break;
    case EntryKind::reserve:
      move(balance.available, balance.reserved);
      break;
    case EntryKind::release:
      move(balance.reserved, balance.available);
      break;
    case EntryKind::charge:
      move(balance.available, balance.spent);
      break;
    case EntryKind::refund:
      move(balance.spent, balance.available);
      break;
  }
  balance.deposited = -funds;
  balance.gate_seconds += entry.gate_seconds;
  return balance;
}

Balance Ledger::balance(const std::string& account) {
  Balance found;
  database_.run("SELECT deposited, available, reserved, spent, gate_seconds FROM balances WHERE account = ?", {account},
                [&](const Row& row) {
                  found = {row.integer(0), row.integer(1), row.integer(2), row.integer(3), row.integer(4)};
                });
  return found;
}

void Ledger::post(const Entry& entry) {
  const Balance next = after_entry(balance(entry.account), entry);
  if (std::max({next.deposited, next.spent, next.gate_seconds}) > kMaxAmount) {
    throw Error(fmt::format("account {} cannot count beyond {} CPU-seconds", entry.account, grouped(kMaxAmount)));
  }
  database_.run("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {static_cast<std::int64_t>(entry.kind), entry.account, entry.amount, entry.time, entry.user,
                 entry.store, entry.job.number, entry.job.index, entry.cluster, entry.seconds, entry.gate_seconds,
                 entry.note, next.available});
  database_.run("REPLACE INTO balances VALUES (?, ?, ?, ?, ?, ?)",
                {entry.account, next.deposited, next.available, next.reserved, next.spent, next.gate_seconds});
}

std::vector<Reservation> Ledger::reservations(std::int64_t number) {
  std::vector<Reservation> found;
  database_.run(
      "SELECT user, store, account, price, parts, backs FROM reservations WHERE number = ?", {number},
      [&](const Row& row) {
        found.push_back({row.text(0), row.text(1), number, row.text(2), row.integer(3), row.integer(4), row.text(5)});
      });
  return found;
}

std::vector<std::int64_t> Ledger::reserved_jobs(const std::string& user, const std::string& store) {
  std::vector<std::int64_t> numbers;
  database_.run("SELECT number FROM reservations WHERE user = ? AND store = ? AND parts > 0", {user, store},
                [&](const Row& row) { numbers.push_back(row.integer(0)); });
  return numbers;
}

void Ledger::set_reservation(const Reservation& wanted, Entry cause) {
  const Amount before = database_.integer(
      "SELECT price * parts FROM reservations WHERE number = ? AND user = ? AND store = ? AND account = ?",
      {wanted.number, wanted.user, wanted.store, wanted.account});
  database_.run("REPLACE INTO reservations VALUES (?, ?, ?, ?, ?, ?, ?)",
                {wanted.number, wanted.user, wanted.store, wanted.account, wanted.price, wanted.parts, wanted.backs});
  if (wanted.amount() == before) return;
  cause.kind = wanted.amount() > before ? EntryKind::reserve : EntryKind::release;
  cause.account = wanted.account;
  cause.amount = std::abs(wanted.amount() - before);
  post(cause);
}

Ledger::Paid Ledger::paid(const std::string& user, const std::string& store, JobId job) {
  Paid sum;
  database_.run(
      "SELECT count(*), sum(seconds), sum(gate_seconds) FROM entries "
      "WHERE number = ? AND subjob = ? AND user = ? AND store = ? AND kind = ?",
      {job.number, job.index, user, store, static_cast<std::int64_t>(EntryKind::charge)}, [&](const Row& row) {
        sum = {row.integer(0) > 0, row.integer(1), row.integer(2)};
      });
  return sum;
}

Amount Ledger::refundable(const std::string& account, JobId job) {
  const auto net = [&](std::int64_t subjob) {
    return database_.integer(
        "SELECT sum(CASE kind WHEN ?4 THEN amount WHEN ?5 THEN -amount END) FROM entries INDEXED BY entries_by_job "
        "WHERE number = ?1 AND account = ?2 AND (?3 < 0 OR subjob = ?3)",
        {job.number, account, subjob, static_cast<std::int64_t>(EntryKind::charge),
         static_cast<std::int64_t>(EntryKind::refund)});
  };
  return std::min(net(job.index), net(JobId::kWholeArray));  // the array may have been refunded as a whole
}

std::vector<std::string> Ledger::payees(const std::string& account, std::int64_t number) {
  std::vector<std::string> users;
  database_.run(
      "SELECT DISTINCT user FROM entries INDEXED BY entries_by_job WHERE number = ? AND account = ? AND kind = ?",
      {number, account, static_cast<std::int64_t>(EntryKind::charge)},
      [&](const Row& row) { users.push_back(row.text(0)); });
  return users;
}

std::int64_t Ledger::read_meter(const Entry& run, const std::string& host, std::int64_t cpu_milliseconds) {
  const std::int64_t before =
      database_.integer("SELECT cpu_milliseconds FROM meters WHERE user = ? AND store = ? AND number = ? AND host = ?",
                        {run.user, run.store, run.job.number, host});
  if (cpu_milliseconds > before)
    database_.run("REPLACE INTO meters VALUES (?, ?, ?, ?, ?)",
                  {run.user, run.store, run.job.number, host, cpu_milliseconds});
  return before;
}

std::string Ledger::payer(const Entry& run) {
  return database_.text("SELECT account FROM payers WHERE user = ? AND store = ? AND number = ?",
                        {run.user, run.store, run.job.number});
}

void Ledger::set_payer(const Entry& run, const std::string& account) {
  database_.run("REPLACE INTO payers VALUES (?, ?, ?, ?)", {run.user, run.store, run.job.number, account});
}

std::vector<Ledger::Total> Ledger::totals(const Date& from, const Date& until) {
  std::vector<Total> found;
  database_.run(
      "SELECT account, user, substr(day, 1, 7), sum(jobs), sum(charged), sum(refunded) FROM totals "
      "WHERE day BETWEEN ? AND ? GROUP BY 1, 2, 3",
      {from, until}, [&](const Row& row) {
        found.push_back({row.text(0), row.text(1), row.text(2), row.integer(3), row.integer(4), row.integer(5)});
      });
  return found;
}

void Ledger::read(const std::string& account, std::int64_t after_id, std::int64_t limit, const Reader& each) {
  database_.run("SELECT * FROM entries WHERE account = ? AND id > ? ORDER BY id LIMIT ?", {account, after_id, limit},
                [&](const Row& row) {
                  each(row.integer(0),
                       {static_cast<EntryKind>(row.integer(1)), row.text(2), row.integer(3), row.integer(4),
                        row.text(5), row.text(6), JobId{row.integer(7), row.integer(8)}, row.text(9), row.integer(10),
                        row.integer(11), row.text(12)},
                       row.integer(13));
                });
}

Ledger::Audit Ledger::audit() {
  Audit audit;
  std::map<std::string, Balance> sums;
  database_.run("SELECT account FROM balances", {}, [&](const Row& row) { sums[row.text(0)]; });
  database_.run("SELECT kind, account, amount, gate_seconds FROM entries", {}, [&](const Row& row) {
    Balance& sum = sums[row.text(1)];
    sum = after_entry(
        sum,
        {.kind = static_cast<EntryKind>(row.integer(0)), .amount = row.integer(2), .gate_seconds = row.integer(3)});
    ++audit.entries;
  });
  std::map<std::string, Amount> held;
  database_.run("SELECT account, price * parts FROM reservations WHERE parts > 0", {},
                [&](const Row& row) { held[row.text(0)] += row.integer(1); });
  std::map<std::string, Amount> spent;
  for (const Total& total : totals("", "9")) spent[total.account] += total.charged - total.refunded;
  for (const auto& [account, sum] : sums) {
    if (sum.spent != spent[account]) audit.faults.push_back(account + ": its users' totals are not what it has spent");
    if (sum != balance(account)) audit.faults.push_back(account + ": its totals are not the sum of its entries");
    if (sum.reserved != held[account]) audit.faults.push_back(account + ": its jobs do not hold what is reserved");
  }
  return audit;
}

}  // namespace cjs
