#include <catch2/catch.hpp>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "base/text.hpp"
#include "jobs.hpp"
#include "report/charts.hpp"
#include "report/page.hpp"
#include "report/tables.hpp"

namespace cjs::test {
namespace {

using namespace report;
using Catch::Contains;

constexpr Month kMarch = 12 * 2026 + 2;

Summary two_months() {
  Summary summary;
  for (const Use& use : uses_of(finished_job(), false, {})) summary.add(use, kMarch);
  summary.add({.cluster = "vector", .cpus = 128, .seconds = 36'000, .outcome = Outcome::failed}, kMarch + 2);
  return summary;
}

TEST_CASE("the table has a line for each month and cluster, and totals") {
  CHECK(report_text(two_months(), Grouping::month_and_cluster) ==
        "MONTH    CLUSTER  JOBS  FAILED  CPU-H  GPU-H  WAIT  RACES WON  CPU  MEMORY\n"
        "2026-03  hamel       1       0    4.0    2.0    1m     1 of 1  50%     25%\n"
        "2026-03  vector      0       0      0      0     -     0 of 1    -       -\n"
        "2026-05  vector      1       1  1,280      0     -          -    -       -\n"
        "all      hamel       1       0    4.0    2.0    1m     1 of 1  50%     25%\n"
        "all      vector      1       1  1,280      0     -     0 of 1    -       -\n"
        "all      all         2       1  1,284    2.0    1m          1  50%     25%\n"
        "\nWAIT is the median. CPU and MEMORY are what was used of what was asked for.\n"
        "1 job was raced. The copies that lost held nodes for 0.01 CPU-hours.\n");
}

TEST_CASE("programs get null for what was not measured, and no totals") {
  const auto rows = nlohmann::json::parse(table_json(exact_table(two_months(), Grouping::month)));
  REQUIRE(rows.size() == 2);
  CHECK((rows[0]["month"] == "2026-03" && rows[0]["wait_median"] == 100 && rows[0]["races"] == 1));
  CHECK((rows[1]["cpu_hours"] == 1280 && rows[1]["cpu_percent"].is_null() && !rows[1].contains("cluster")));
}

TEST_CASE("a percentile is a wait that some job had") {
  Tally tally;
  CHECK_FALSE(tally.wait_percentile(50));
  tally.waits = {10, 1, 9, 2, 8, 3, 7, 4, 6, 1000};
  CHECK((tally.wait_percentile(50) == 6 && tally.wait_percentile(90) == 10 && tally.wait_percentile(100) == 1000));
  CHECK(tally.mean_wait() == 105);
}

TEST_CASE("a period is months or years, and nothing else") {
  CHECK(month_text(parse_period("2026-3", "").first) == "2026-03");
  CHECK(month_text(parse_period("2026", "2026").first) == "2026-01");
  CHECK(month_text(parse_period("2026", "2026").last) == "2026-12");
  for (const char* bad : {"2026-13", "2026-0", "2026-", "-", "26-03", "2026-03-01", "March", "0000", "2026--1"})
    CHECK_THROWS_WITH(parse_period(bad, ""), Contains("write a month as"));
  CHECK_THROWS_WITH(parse_period("2026-04", "2026-03"), Contains("is after"));
}

TEST_CASE("an axis reaches the highest value in two to five steps") {
  std::mt19937 random(5);
  for (int round = 0; round < 1000; ++round) {
    const double highest = static_cast<double>(1 + random() % 1000) * std::pow(10, random() % 9) / 10;
    const double steps = highest / axis_step(highest);
    REQUIRE((steps > 1.99 && steps < 5.01));
  }
}

TEST_CASE("names stay text in the page, and no figure is undefined") {
  const std::string name = R"("'><script>&)";
  Summary summary;
  for (int count = 0; count < 12; ++count) {
    summary.add({.cluster = name + std::to_string(count), .raced = true, .outcome = Outcome::failed, .wait = 0}, count);
    const std::string page = report_page(summary, name);
    REQUIRE_THAT(page, Contains("&#34;&#39;&#62;&#60;script&#62;&#38;0") && !Contains("<script"));
    REQUIRE_THAT(page, !Contains("nan%") && !Contains("inf%"));
  }
  CHECK_THAT(report_page({}, "me"), Contains(std::string(kNothingToReport)));
  CHECK_THAT(report_page(two_months(), "me"), Contains("2026-04") && Contains("2026-05, vector: 1,280 of 1,280"));
}

}  // namespace
}  // namespace cjs::test
