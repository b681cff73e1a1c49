#include "report/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "report/tables.hpp"

namespace cjs::report {
namespace {

constexpr std::size_t kMostLabels = 12;
constexpr std::size_t kMostNarrowLabels = 4;
constexpr double kSmallestStep = 0.01;

std::string tick_text(double value) {
  if (value >= 1e6) return fmt::format("{:g}M", value / 1e6);
  return value >= 1e3 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
}

// Counted back from the last, which is the one that a reader looks for. A narrow screen keeps some of a wide one's.
std::string label_at(const std::vector<std::string>& labels, std::size_t at) {
  const std::size_t narrow_every = (labels.size() + kMostNarrowLabels - 1) / kMostNarrowLabels;
  const std::size_t every = (labels.size() + kMostLabels - 1) / kMostLabels;
  const std::size_t back = labels.size() - 1 - at;
  if (back % every != 0) return "";
  const bool is_kept = back / every % ((narrow_every + every - 1) / every) == 0;
  return fmt::format(R"(<span class="{}">{}</span>)", is_kept ? "label" : "label wide", html_text(labels[at]));
}

std::string legend_of(const std::vector<Series>& series) {
  std::string html = R"(<ul class="legend">)";
  for (const Series& one : series) {
    if (std::ranges::max(one.values) > 0)
      html += fmt::format(R"(<li><i class="{}"></i>{}</li>)", one.colour, html_text(one.name));
  }
  return html + "</ul>\n";
}

}  // namespace

std::string html_text(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      html += letter;
    } else {
      html += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return html;
}

double axis_step(double highest) {
  const double least = std::max(highest / 5, kSmallestStep);
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1.0, 2.0, 5.0}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::string column_chart(const std::vector<std::string>& labels, const std::vector<Series>& series, bool counted) {
  std::vector<double> totals(labels.size());
  for (const Series& one : series) std::ranges::transform(totals, one.values, totals.begin(), std::plus{});
  const double highest = std::ranges::max(totals);
  const double step = std::max(axis_step(highest), counted ? 1.0 : 0.0);
  const int steps = std::max(1, static_cast<int>(std::ceil(highest / step)));
  const auto amount = [&](double value) { return counted ? grouped(std::llround(value)) : hours_text(value); };

  std::string html = legend_of(series) + R"(<div class="plot">)";
  for (int tick = 0; tick <= steps; ++tick) {
    html += fmt::format(R"(<div class="tick" style="bottom:{:.2f}%"><span>{}</span></div>)", 100.0 * tick / steps,
                        tick_text(tick * step));
  }
  for (std::size_t at = 0; at < labels.size(); ++at) {
    html += "\n<div class=\"column\">";
    for (const Series& one : series) {
      if (one.values[at] <= 0) continue;
      html += fmt::format(
          R"(<i class="{}" style="height:{:.2f}%" title="{}"></i>)", one.colour, 100 * one.values[at] / (steps * step),
          html_text(fmt::format("{}, {}: {} of {}", labels[at], one.name, amount(one.values[at]), amount(totals[at]))));
    }
    html += label_at(labels, at) + "</div>";
  }
  return html + "</div>\n";
}

std::string bar_chart(const std::vector<Bar>& bars) {
  std::string html = R"(<div class="bars">)";
  for (const Bar& bar : bars) {
    html += fmt::format(R"(<span class="name" title="{0}">{0}</span><span class="track">)"
                        R"(<i class="{1} pale" style="width:{2:.1f}%"></i><i class="{1}" style="width:{3:.1f}%"></i>)"
                        "</span><span class=\"figure\">{4}</span>\n",
                        html_text(bar.label), bar.colour, 100 * std::clamp(bar.pale_length, 0.0, 1.0),
                        100 * std::clamp(bar.length, 0.0, 1.0), html_text(bar.figure));
  }
  return html + "</div>\n";
}

std::string html_table(const Table& table) {
  const auto cell = [&](const char* tag, std::size_t column, const std::string& text) {
    const bool is_text = table.columns[column].type == Column::Type::text;
    return fmt::format("<{0}{1}>{2}</{0}>", tag, is_text ? R"( class="text")" : "", html_text(text));
  };
  std::string html = R"(<div class="scrolls" tabindex="0"><table><thead><tr>)";
  for (std::size_t at = 0; at < table.columns.size(); ++at) html += cell("th", at, table.columns[at].name);
  html += "</tr></thead><tbody>\n";
  for (const auto& row : table.rows) {
    html += "<tr>";
    for (std::size_t at = 0; at < row.size(); ++at) html += cell("td", at, row[at]);
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

}  // namespace cjs::report
