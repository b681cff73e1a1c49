// Charts and tables in plain HTML, styled by page.css. Boxes rather than SVG, so that words keep their size on a narrow
// screen. All strings that are passed in are text, not markup.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/table.hpp"

namespace cjs::report {

// The only way that text enters the page.
std::string html_text(std::string_view text);

struct Series {
  std::string name;
  std::string colour;          // a class in page.css
  std::vector<double> values;  // one for each label
};
// A stack of the series above each label. `counted`: the values are whole numbers.
std::string column_chart(const std::vector<std::string>& labels, const std::vector<Series>& series, bool counted);

struct Bar {
  std::string label;
  std::string colour;
  double length = 0;       // from 0 to 1
  double pale_length = 0;  // of a second bar behind it
  std::string figure;
};
std::string bar_chart(const std::vector<Bar>& bars);

std::string html_table(const Table& table);

// The least of 1, 2, 5, 10, 20 and so on, and of their tenths, of which five reach `highest`.
double axis_step(double highest);

}  // namespace cjs::report
