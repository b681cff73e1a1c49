#include "slurm/columns.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

constexpr std::int64_t kWidestColumn = 1 << 16;
constexpr std::size_t kUsualColumnWidth = 20;

}  // namespace

// [.][WIDTH], and the rest as its suffix.
Columns::Column Columns::read_shape(std::string_view text) {
  const bool has_dot = text.starts_with('.');
  text.remove_prefix(has_dot ? 1 : 0);
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::int64_t width = digits == 0 ? 0 : parse_integer(text.substr(0, digits)).value_or(INT64_MAX);
  if (width > kWidestColumn) throw Error(fmt::format("a field may be at most {} wide", kWidestColumn));
  return {std::nullopt, static_cast<std::size_t>(width), has_dot, std::string(text.substr(digits))};
}

void Columns::read_letters(Call& call, const std::string& format) {
  if (lower(format) == "%all") {
    for (std::size_t at = 0; at < fields_.size(); ++at) {
      if (fields_[at].letter != 0) columns_.push_back({.field = at, .suffix = "|"});
    }
    columns_.back().suffix.clear();
    return;
  }
  const std::size_t start = std::min(format.find('%'), format.size());
  columns_.push_back({.suffix = format.substr(0, start)});
  for (const std::string& item : split(format.substr(start), '%')) {
    if (item.empty()) continue;
    Column column = read_shape(item);
    const std::string letter = column.suffix.substr(0, 1);
    const auto field = std::ranges::find(fields_, letter[0], &FieldName::letter);
    if (letter[0] == 0 || field == fields_.end()) {
      call.warn("Invalid job format specification: " + one_line(letter));
      columns_.push_back({.suffix = "%" + item});
    } else {
      column.field = field - fields_.begin();
      column.suffix.erase(0, 1);
      columns_.push_back(std::move(column));
    }
  }
}

void Columns::read_names(Call& call, const std::string& format) {
  for (const std::string& item : split(format, ',')) {
    if (item.empty()) continue;
    const std::size_t colon = item.find(':');
    const std::string name = item.substr(0, colon);
    Column column =
        colon == std::string::npos ? Column{.width = kUsualColumnWidth} : read_shape(item.substr(colon + 1));
    const std::string wanted = " " + lower(name) + " ";
    const auto field = std::ranges::find_if(
        fields_, [&](const FieldName& known) { return contains(fmt::format(" {} ", known.names), wanted); });
    if (field == fields_.end()) {
      call.warn("Invalid job format specification: " + one_line(name));
    } else {
      column.field = field - fields_.begin();
    }
    columns_.push_back(std::move(column));
  }
}

std::string Columns::laid_out(const std::function<std::string(std::size_t)>& text, bool cuts_all) const {
  std::string line;
  for (const Column& column : columns_) {
    if (column.field) {
      std::string cell = one_line(text(*column.field));
      if (column.width != 0 && cell.size() > column.width && (cuts_all || fields_[*column.field].is_cut))
        cell.resize(column.width);
      const std::size_t padding = column.width - std::min(column.width, cell.size());
      column.is_right_aligned ? line.append(padding, ' ').append(cell) : line.append(cell).append(padding, ' ');
    }
    line += column.suffix;
  }
  return line;
}

std::string Columns::titles() const {
  return laid_out([&](std::size_t field) { return std::string(fields_[field].title); }, true);
}

std::string Columns::line(const std::function<std::string(std::size_t)>& text) const { return laid_out(text, false); }

std::vector<std::size_t> Columns::fields_shown() const {
  std::vector<std::size_t> shown;
  for (const Column& column : columns_) {
    if (column.field) shown.push_back(*column.field);
  }
  return shown;
}

}  // namespace cjs::slurm
