// The formats of squeue and sinfo: -o with letters, and -O with names.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "slurm/call.hpp"

namespace cjs::slurm {

struct FieldName {
  char letter = 0;         // 0: -o has none for it
  std::string_view names;  // in lower case, with blanks between
  std::string_view title;
  bool is_cut = true;  // to its width
};

template <class Subject>
struct Field : FieldName {
  std::function<std::string(const Subject&)> text;
};

class Columns {
 public:
  struct Format {
    std::string text;
    bool has_names = false;  // -O
  };

  // Like Slurm, it complains of a field that it does not know, and goes on.
  template <class Fields>
  Columns(Call& call, const Format& format, const Fields& fields) : fields_(fields.begin(), fields.end()) {
    format.has_names ? read_names(call, format.text) : read_letters(call, format.text);
  }

  std::string titles() const;
  // `text` is given the place of a field among all that there are.
  std::string line(const std::function<std::string(std::size_t)>& text) const;
  std::vector<std::size_t> fields_shown() const;

 private:
  struct Column {
    std::optional<std::size_t> field;
    std::size_t width = 0;  // 0: what the text needs
    bool is_right_aligned = false;
    std::string suffix;
  };
  std::string laid_out(const std::function<std::string(std::size_t)>& text, bool cuts_all) const;
  static Column read_shape(std::string_view text);
  void read_letters(Call& call, const std::string& format);
  void read_names(Call& call, const std::string& format);

  std::vector<FieldName> fields_;
  std::vector<Column> columns_;
};

// What --sort orders by: a number, then a text.
using SortKey = std::pair<std::int64_t, std::string>;

// Stable. `order` has letters, each perhaps after + or -.
template <class Item, class KeyOf>
void sort_by_letters(std::vector<Item>& items, std::string_view order, const KeyOf& key_of) {
  for (std::size_t at = order.size(); at-- > 0;) {
    if (std::string_view(",+-#").find(order[at]) != std::string_view::npos) continue;
    std::vector<std::pair<SortKey, std::size_t>> keys;
    keys.reserve(items.size());
    for (const Item& item : items) keys.emplace_back(key_of(item, order[at]), keys.size());
    const bool descends = at > 0 && order[at - 1] == '-';
    const auto precedes = [&](const auto& a, const auto& b) {
      return descends ? b.first < a.first : a.first < b.first;
    };
    if (std::ranges::is_sorted(keys, precedes)) continue;
    std::ranges::stable_sort(keys, precedes);
    std::vector<Item> sorted;
    sorted.reserve(items.size());
    for (const auto& key : keys) sorted.push_back(std::move(items[key.second]));
    items = std::move(sorted);
  }
}

}  // namespace cjs::slurm
