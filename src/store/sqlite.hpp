// SQLite as cjs uses it: one owning process, durable commits, a versioned format. Not thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace cjs {

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  std::int64_t integer(int column) const;
  std::string text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

class Database {
 public:
  // Strings are stored as they are, whatever bytes they hold.
  using Values = std::initializer_list<std::variant<std::int64_t, std::string_view>>;

  // migrations[n] takes the format from version n to n + 1. A newer format is refused and left untouched.
  Database(const std::string& path, const std::vector<std::string_view>& migrations);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // One statement. `each` may run other statements, but not this one.
  void run(std::string_view sql, Values values = {}, const std::function<void(const Row&)>& each = {});
  // The first column of the last row, or `otherwise`.
  std::int64_t integer(std::string_view sql, Values values = {}, std::int64_t otherwise = 0);
  std::string text(std::string_view sql, Values values = {});
  // On disk when it returns; undone if anything throws. One inside another is part of the outer one.
  void transaction(const std::function<void()>& work);

  // For a process that is about to end: moves each open database's log into its main file, so that the file alone is a
  // whole backup. Any later use of them blocks for ever. Thread-safe.
  static void close_all();

 private:
  void execute(const std::string& sql);
  [[noreturn]] void fail() const;
  void close();

  std::string path_;
  sqlite3* handle_ = nullptr;
  std::map<std::string, sqlite3_stmt*, std::less<>> statements_;
};

}  // namespace cjs
