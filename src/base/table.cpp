#include "base/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/calendar.hpp"
#include "base/text.hpp"

namespace cjs {
namespace {

std::string local_time(const std::string& seconds, const char* format) {
  const std::tm local = local_calendar(parse_integer(seconds).value_or(0));
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), format, &local);
  return text.data();
}

std::string readable_cell(const Column& column, const std::string& cell) {
  if (column.type == Column::Type::time) return local_time(cell, "%F %T");
  return one_line(column.type == Column::Type::list ? replace_all(cell, "\n", " ") : cell);
}

std::string terminal_cell(const Column& column, const std::string& cell) {
  const auto number = column.type == Column::Type::number ? parse_integer(cell) : std::nullopt;
  return number ? grouped(*number) : cell.empty() ? "-" : readable_cell(column, cell);
}

nlohmann::ordered_json json_cell(const Column& column, const std::string& cell) {
  switch (column.type) {
    case Column::Type::number:
      return cell.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json::parse(cell);
    case Column::Type::time:
      return local_time(cell, "%FT%T%z");
    case Column::Type::flag:
      return !cell.empty();
    case Column::Type::list:
      return split(cell, '\n');
    default:
      return cell;
  }
}

// Where the list separator is a semicolon, a spreadsheet starts a new cell after one, even inside our quotes.
std::string csv_text(std::string_view text) {
  std::string safe;
  bool at_start = true;
  for (const char letter : text) {
    if (at_start && contains("=+-@", {&letter, 1})) safe += '\'';
    at_start = letter == ';' || (at_start && (letter == ' ' || letter == '"'));
    safe += letter;
  }
  return safe.find_first_of(",;\"") == std::string::npos ? safe : '"' + replace_all(safe, "\"", "\"\"") + '"';
}

}  // namespace

std::string table_text(const Table& table) {
  std::vector<std::string> lines(table.rows.size() + 1);
  for (std::size_t at = 0; at < table.columns.size(); ++at) {
    const Column& column = table.columns[at];
    if (column.detail) continue;
    std::vector<std::string> cells{column.name};
    for (char& letter : cells[0]) letter = static_cast<char>(std::toupper(letter));
    for (const auto& row : table.rows) cells.push_back(terminal_cell(column, row.at(at)));
    const std::size_t width = std::ranges::max_element(cells, {}, &std::string::size)->size();
    for (std::size_t line = 0; line < lines.size(); ++line) {
      const std::string padding(width - cells[line].size(), ' ');
      lines[line] += (column.type == Column::Type::number ? padding + cells[line] : cells[line] + padding) + "  ";
    }
  }
  std::string text;
  for (const std::string& line : lines) text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  return text;
}

std::string table_records(const Table& table) {
  std::string text;
  for (const auto& row : table.rows) {
    for (std::size_t at = 0; at < table.columns.size(); ++at) {
      text += fmt::format("{:<14}{}\n", table.columns[at].name, terminal_cell(table.columns[at], row.at(at)));
    }
  }
  return text;
}

std::string table_json(const Table& table) {
  std::string text;
  for (const auto& row : table.rows) {
    nlohmann::ordered_json object;
    for (std::size_t at = 0; at < table.columns.size(); ++at) {
      object[table.columns[at].name] = json_cell(table.columns[at], row.at(at));
    }
    text += (text.empty() ? "\n  " : ",\n  ") + object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  return "[" + text + (text.empty() ? "]\n" : "\n]\n");
}

std::string table_csv(const Table& table) {
  std::vector<std::string> cells(table.columns.size());
  std::ranges::transform(table.columns, cells.begin(), &Column::name);
  std::string text = join(cells, ",") + "\n";
  for (const auto& row : table.rows) {
    for (std::size_t at = 0; at < cells.size(); ++at) {
      const Column& column = table.columns[at];
      cells[at] = column.type == Column::Type::number ? row.at(at) : csv_text(readable_cell(column, row.at(at)));
    }
    text += join(cells, ",") + "\n";
  }
  return text;
}

std::string grouped(std::int64_t number) {
  std::string text = std::to_string(number);
  for (std::size_t at = text.size(); at > (number < 0 ? 4U : 3U);) text.insert(at -= 3, ",");
  return text;
}

std::string short_duration(std::int64_t duration) {
  if (duration < 100) return fmt::format("{}s", std::max<std::int64_t>(duration, 0));
  if (duration < 3600) return fmt::format("{}m", duration / 60);
  if (duration < 3 * 86400) return fmt::format("{}h{:02}m", duration / 3600, duration / 60 % 60);
  return fmt::format("{}d", duration / 86400);
}

}  // namespace cjs
