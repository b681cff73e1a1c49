#include "report/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "embedded/report_style.hpp"
#include "report/charts.hpp"
#include "report/tables.hpp"

namespace cjs::report {
namespace {

constexpr std::size_t kColours = 7;
constexpr std::size_t kMostBars = 10;

std::string section(std::string_view title, std::string_view remark, const std::string& html) {
  return fmt::format("<section><h2>{}</h2>\n<p>{}</p>\n{}</section>\n", html_text(title), html_text(remark), html);
}

std::string side_by_side(const std::string& sections) { return "<div class=\"panels\">\n" + sections + "</div>\n"; }

std::string jobs_text(std::int64_t jobs) { return grouped(jobs) + (jobs == 1 ? " job" : " jobs"); }

// Of a summary that is not empty.
class PageWriter {
 public:
  explicit PageWriter(const Summary& summary) : summary_(summary), first_(summary.months.begin()->first) {
    for (Month month = first_; month <= summary.months.rbegin()->first; ++month) months_.push_back(month_text(month));
    for (const auto& [name, tally] : summary.clusters) clusters_.push_back({name, &tally});
    std::ranges::stable_sort(clusters_, std::greater{}, [&](const Cluster& one) {
      const auto part = [&](double Tally::*hours) { return one.tally->*hours / std::max(summary.all.*hours, 1e-9); };
      return part(&Tally::cpu_hours) + part(&Tally::gpu_hours);
    });
    for (std::size_t rank = 0; rank < std::min(clusters_.size(), kColours); ++rank)
      clusters_[rank].colour = fmt::format("c{}", rank);
  }

  std::string period() const { return months_.size() == 1 ? months_[0] : months_.front() + " to " + months_.back(); }

  std::string body() const {
    constexpr std::string_view kHeld =
        "What jobs asked for, times how long they ran; by the month in which they ended.";
    std::string html = headline() + section("CPU-hours", kHeld, hours_chart(&Tally::cpu_hours));
    if (summary_.all.gpu_hours > 0) html += section("GPU-hours", kHeld, hours_chart(&Tally::gpu_hours));
    html += section("Jobs", "Those that started, with each subjob as one.", jobs_chart());
    html += side_by_side(waits() + races());
    html += side_by_side(share("CPU used", "CPU time, of the CPUs asked for", &Tally::cpu) +
                         share("Memory used", "Peak memory, of that asked for", &Tally::memory) +
                         share("Walltime used", "Run time, of the limit asked for", &Tally::walltime));
    constexpr std::string_view kKey = "The wait is the median. CPU and memory are what was used of what was asked for.";
    html += section("By cluster", kKey, html_table(readable_table(summary_, Grouping::cluster)));
    if (months_.size() == 1) return html;
    return html + "<details><summary>By month and cluster</summary>\n" +
           html_table(readable_table(summary_, Grouping::month_and_cluster)) + "</details>\n";
  }

 private:
  struct Cluster {
    std::string name;
    const Tally* tally;
    std::string colour = "other";
  };

  std::string headline() const {
    const Tally& all = summary_.all;
    std::string html = R"(<dl class="headline">)";
    const auto add = [&](std::string_view name, const std::string& figure) {
      html += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", name, html_text(figure));
    };
    add("Jobs", grouped(all.jobs));
    add("Failed", grouped(all.failed));
    add("CPU-hours", hours_text(all.cpu_hours));
    add("GPU-hours", hours_text(all.gpu_hours));
    add("Median wait", wait_text(all.wait_percentile(50)));
    add("CPU used", percent_text(all.cpu));
    return html + "</dl>\n";
  }

  std::size_t place_of(Month month) const { return static_cast<std::size_t>(month - first_); }
  Series blank_series(std::string name, std::string colour) const {
    return {std::move(name), std::move(colour), std::vector<double>(months_.size())};
  }

  std::string hours_chart(double Tally::*hours) const {
    std::vector<Series> series;
    std::map<std::string, std::size_t> series_of;
    for (const Cluster& cluster : clusters_) {
      const std::size_t left = clusters_.size() - kColours;
      if (series.size() <= kColours) {
        const bool is_rest = series.size() == kColours && left > 1;
        series.push_back(blank_series(is_rest ? fmt::format("{} others", left) : cluster.name, cluster.colour));
      }
      series_of[cluster.name] = series.size() - 1;
    }
    for (const auto& [key, tally] : summary_.cells)
      series[series_of.at(key.second)].values[place_of(key.first)] += tally.*hours;
    return column_chart(months_, series, false);
  }

  std::string jobs_chart() const {
    std::vector<Series> series{blank_series("succeeded", "succeeded"), blank_series("failed", "failed"),
                               blank_series("cancelled", "cancelled")};
    for (const auto& [month, tally] : summary_.months) {
      series[0].values[place_of(month)] = static_cast<double>(tally.jobs - tally.failed - tally.cancelled);
      series[1].values[place_of(month)] = static_cast<double>(tally.failed);
      series[2].values[place_of(month)] = static_cast<double>(tally.cancelled);
    }
    return column_chart(months_, series, true);
  }

  // `bar_of` gives nothing for a cluster that has no such figure.
  std::vector<Bar> bars(const std::function<std::optional<Bar>(const Tally&)>& bar_of) const {
    std::vector<Bar> found;
    for (const Cluster& cluster : clusters_) {
      if (auto bar = bar_of(*cluster.tally))
        found.push_back({cluster.name, cluster.colour, bar->length, bar->pale_length, std::move(bar->figure)});
    }
    return found;
  }

  // The longest bar fills the width, unless all are shorter than `full`.
  static std::string drawn(std::vector<Bar> all, double full) {
    const std::size_t left_out = all.size() - std::min(all.size(), kMostBars);
    all.resize(all.size() - left_out);
    for (const Bar& bar : all) full = std::max({full, bar.length, bar.pale_length});
    for (Bar& bar : all) {
      bar.length /= full;
      bar.pale_length /= full;
    }
    return bar_chart(all) + (left_out == 0 ? "" : fmt::format("<p>And {} that were used less.</p>", left_out));
  }

  std::string waits() const {
    const auto found = bars([](const Tally& tally) -> std::optional<Bar> {
      const auto median = tally.wait_percentile(50);
      const auto most = tally.wait_percentile(90);
      if (!median || !most) return std::nullopt;
      return Bar{.length = static_cast<double>(*median),
                 .pale_length = static_cast<double>(*most),
                 .figure = wait_text(median) + " / " + wait_text(most)};
    });
    if (found.empty()) return section("Waits", "None was measured.", "");
    return section("Waits", "Half of the jobs started within the first time, and nine in ten within the second.",
                   drawn(found, 1));
  }

  std::string races() const {
    const auto found = bars([](const Tally& tally) -> std::optional<Bar> {
      if (tally.races == 0) return std::nullopt;
      return Bar{.length = static_cast<double>(tally.races_won),
                 .pale_length = static_cast<double>(tally.races),
                 .figure = grouped(tally.races_won) + " of " + grouped(tally.races)};
    });
    if (found.empty()) return section("Races won", "No job had copies on two clusters.", "");
    return section("Races won", racing_words(summary_.all), drawn(found, 1));
  }

  std::string share(std::string_view title, std::string_view meaning, Share Tally::*which) const {
    const auto found = bars([&](const Tally& tally) -> std::optional<Bar> {
      const auto percent = (tally.*which).percent();
      if (!percent) return std::nullopt;
      return Bar{.length = *percent, .pale_length = 100, .figure = percent_text(tally.*which)};
    });
    if (found.empty()) return section(title, fmt::format("{}: not known for any job.", meaning), "");
    return section(title, fmt::format("{}; known for {}.", meaning, jobs_text((summary_.all.*which).jobs)),
                   drawn(found, 100));
  }

  const Summary& summary_;
  Month first_;
  std::vector<std::string> months_;  // with those between that had no job
  std::vector<Cluster> clusters_;    // by their parts of the CPU- and GPU-hours, largest first
};

}  // namespace

std::string report_page(const Summary& summary, const std::string& whose) {
  std::string subject = whose;
  std::string body = fmt::format("<section>{}</section>\n", kNothingToReport);
  if (!summary.cells.empty()) {
    const PageWriter writer(summary);
    subject += ", " + writer.period();
    body = writer.body();
  }
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Cluster use: {0}</title>
<style>
{1}</style>
</head>
<body>
<header><h1>Cluster use</h1><p>{0}</p></header>
{2}</body>
</html>
)",
                     html_text(subject), embedded::report_style, body);
}

}  // namespace cjs::report
