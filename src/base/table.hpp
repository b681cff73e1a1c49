// A table as a value, the ways to print one, and short forms for its cells.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cjs {

struct Column {
  enum class Type {
    text,
    number,
    time,  // seconds since the epoch, printed in the reader's time zone
    flag,  // "yes" or empty
    list,  // an item a line
  };
  std::string name;
  Type type = Type::text;
  bool detail = false;  // left out of a terminal's table, which would be too wide
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
};

std::string table_text(const Table& table);
// A line for every column of every row.
std::string table_records(const Table& table);
std::string table_json(const Table& table);
// No text in it can be taken for a formula by a spreadsheet.
std::string table_csv(const Table& table);

// "359,980,256"
std::string grouped(std::int64_t number);
// Seconds as "45s", "12m", "3h20m" or "4d".
std::string short_duration(std::int64_t duration);

}  // namespace cjs
