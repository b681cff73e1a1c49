#include "store/sqlite.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "cjs/error.hpp"

namespace cjs {
namespace {

std::mutex open_handles_mutex;
std::set<sqlite3*> open_handles;

}  // namespace

std::int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return bytes == nullptr ? "" : std::string(bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column)));
}

Database::Database(const std::string& path, const std::vector<std::string_view>& migrations) : path_(path) {
  try {
    if (sqlite3_open(path.c_str(), &handle_) != SQLITE_OK) fail();
    // With an exclusive lock the write-ahead log needs no shared memory, so it works on NFS.
    execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY");
    const auto found = static_cast<std::size_t>(integer("PRAGMA user_version"));
    if (found > migrations.size()) {
      throw Error(fmt::format("{}: format {} was written by a newer cjs; this one reads up to format {}", path, found,
                              migrations.size()));
    }
    execute("PRAGMA journal_mode = WAL");
    for (std::size_t version = found; version < migrations.size(); ++version) {
      transaction([&] { execute(fmt::format("{}; PRAGMA user_version = {}", migrations[version], version + 1)); });
    }
  } catch (...) {
    close();
    throw;
  }
  const std::lock_guard lock(open_handles_mutex);
  open_handles.insert(handle_);
}

void Database::close_all() {
  constexpr int kTries = 500;
  const std::lock_guard lock(open_handles_mutex);
  for (sqlite3* handle : open_handles) {
    sqlite3_mutex_enter(sqlite3_db_mutex(handle));
    // It is locked while another thread is in the middle of a transaction.
    for (int tries = 0; tries < kTries; ++tries) {
      if (sqlite3_wal_checkpoint_v2(handle, nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr) != SQLITE_LOCKED)
        break;
      sqlite3_mutex_leave(sqlite3_db_mutex(handle));
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      sqlite3_mutex_enter(sqlite3_db_mutex(handle));
    }
  }
}

Database::~Database() { close(); }

void Database::close() {
  const std::lock_guard lock(open_handles_mutex);
  open_handles.erase(handle_);
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

void Database::run(std::string_view sql, Values values, const std::function<void(const Row&)>& each) {
  auto prepared = statements_.find(sql);
  if (prepared == statements_.end()) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(handle_, sql.data(), static_cast<int>(sql.size()), &statement, nullptr) != SQLITE_OK) fail();
    prepared = statements_.emplace(sql, statement).first;
  }
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(prepared->second, sqlite3_reset);
  int position = 0;
  for (const auto& value : values) {
    const auto* text = std::get_if<std::string_view>(&value);
    const int bound = text == nullptr
                          ? sqlite3_bind_int64(statement.get(), ++position, std::get<std::int64_t>(value))
                          : sqlite3_bind_text64(statement.get(), ++position, text->empty() ? "" : text->data(),
                                                text->size(), SQLITE_STATIC, SQLITE_UTF8);
    if (bound != SQLITE_OK) fail();
  }
  for (int result = sqlite3_step(statement.get()); result != SQLITE_DONE; result = sqlite3_step(statement.get())) {
    if (result != SQLITE_ROW) fail();
    if (each) each(Row(statement.get()));
  }
}

std::int64_t Database::integer(std::string_view sql, Values values, std::int64_t otherwise) {
  run(sql, values, [&](const Row& row) { otherwise = row.integer(0); });
  return otherwise;
}

std::string Database::text(std::string_view sql, Values values) {
  std::string result;
  run(sql, values, [&](const Row& row) { result = row.text(0); });
  return result;
}

void Database::transaction(const std::function<void()>& work) {
  if (sqlite3_get_autocommit(handle_) == 0) return work();
  run("BEGIN IMMEDIATE");
  try {
    work();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_, "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::execute(const std::string& sql) {
  if (sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

void Database::fail() const { throw Error(path_ + ": " + sqlite3_errmsg(handle_)); }

}  // namespace cjs
