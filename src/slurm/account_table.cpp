#include "slurm/account_table.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "base/text.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

constexpr int kWidestAccountField = 1 << 16;

std::string fitted(std::string text, int signed_width, AccountField::Excess excess) {
  const auto width = static_cast<std::size_t>(std::abs(signed_width));
  if (text.size() > width && excess != AccountField::Excess::kept) {
    text.resize(width);
    if (excess == AccountField::Excess::marked) text.back() = '+';
  }
  const std::string padding(width - std::min(width, text.size()), ' ');
  return signed_width < 0 ? text + padding : padding + text;
}

}  // namespace

AccountTable::AccountTable(Call& call, const Options& options, const std::vector<AccountField>& fields,
                           const Words& chosen)
    : call_(call),
      has_titles_(!options.has("noheader")),
      is_parsable_(options.has("parsable") || options.has("parsable2")),
      ends_with_delimiter_(!options.has("parsable2")),
      delimiter_(is_parsable_ ? options.value("delimiter").value_or("|") : " ") {
  for (const std::string& item : chosen) {
    const std::size_t percent = std::min(item.find('%'), item.size());
    const std::string name(trim(item.substr(0, percent)));
    const std::int64_t width = percent == item.size() ? 0 : parse_integer(item.substr(percent + 1)).value_or(0);
    if (width > kWidestAccountField || width < -kWidestAccountField)
      throw Error(fmt::format("a field may be at most {} wide", kWidestAccountField));
    const bool means_all = lower(name) == "all";
    const std::size_t before = columns_.size();
    for (std::size_t at = 0; at < fields.size() && (means_all || columns_.size() == before); ++at) {
      if (!means_all && !abbreviates(name, fields[at].name)) continue;
      columns_.push_back({fields[at], at});
      if (width != 0) columns_.back().width = static_cast<int>(width);
    }
    if (columns_.size() == before && !name.empty())
      throw Error(fmt::format("Invalid field requested: \"{}\"", one_line(name)));
  }
}

void AccountTable::print_cells(const std::function<std::string(const Column&)>& cell) const {
  std::string line;
  for (const Column& column : columns_) {
    line += cell(column);
    if (ends_with_delimiter_ || &column != &columns_.back()) line += delimiter_;
  }
  call_.print_line(line);
}

void AccountTable::print_titles() const {
  if (!has_titles_) return;
  print_cells([&](const Column& column) {
    const std::string title(column.name);
    return is_parsable_ ? title : fitted(title, column.width, AccountField::Excess::cut);
  });
  if (is_parsable_) return;
  print_cells([](const Column& column) { return std::string(static_cast<std::size_t>(std::abs(column.width)), '-'); });
}

void AccountTable::print_row(const std::function<std::string(std::size_t)>& text) const {
  print_cells([&](const Column& column) {
    const std::string value = one_line(text(column.field));
    return is_parsable_ ? value : fitted(value, column.width, column.excess);
  });
}

}  // namespace cjs::slurm
