#include "pbs/estimates.hpp"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "base/system.hpp"
#include "base/text.hpp"
#include "job/values.hpp"
#include "pbs/record.hpp"
#include "server_double.hpp"

namespace cjs::test {
namespace {

Seconds local_moment(const char* text) { return parse_date_time(text, kNow); }

TEST_CASE("an estimate is as precise as five columns allow") {
  const Seconds monday = local_moment("202703011200");
  CHECK(estimate_cell(0, monday) == "--");
  CHECK(estimate_cell(monday - 86400, monday) == "12:00");
  CHECK(estimate_cell(local_moment("202703012359"), monday) == "23:59");
  CHECK(estimate_cell(local_moment("202703020930"), monday) == "Tu 09");
  CHECK(estimate_cell(local_moment("202703081200"), monday) == "Mar");
  CHECK(estimate_cell(local_moment("203101010000"), monday) == "2031");
  CHECK(estimate_cell(local_moment("203201010000"), monday) == ">5yrs");
}

TEST_CASE("qstat -T orders jobs by their starts, and says what each estimate rests on") {
  const Seconds far = local_moment("209903021400");
  ServerDouble server;
  server.add({1}, 'Q').estimate = {.basis = "no job like it has waited yet"};
  server.add({2}, 'Q').estimate = {far + 60, "vector", "earlier waits"};
  server.add({3}, 'Q').estimate = {far, "hamel", "the site's own\nestimate"};
  server.add({4}, 'R').row.started = 1;
  JobDetails& array = server.add({5, JobId::kWholeArray}, 'B', {"-J", "1-2"});
  array.row.started = 2;
  array.array = ArrayProgress{.running = 2};

  std::vector<std::string> shown;
  for (const std::string& line : split(server.run("qstat", {"-T"}).out, '\n')) {
    const auto words = split_words(line);
    if (contains(line, ".mars")) shown.push_back(words.front() + " " + words.back());
    if (line.starts_with("   ") && line[3] != ' ') shown.push_back(line);
  }
  CHECK(shown == std::vector<std::string>{"4.mars --", "5[].mars --", "3.mars >5yrs",
                                          "   likeliest on hamel, at Mon Mar 02 14:00: the site's own?estimate",
                                          "2.mars >5yrs", "   likeliest on vector, at Mon Mar 02 14:01: earlier waits",
                                          "1.mars --", "   no estimate: no job like it has waited yet"});
  CHECK_THAT(server.run("qstat", {"-T1", "2"}).out, Catch::Contains("Q >5yrs    likeliest on vector"));

  const auto jobs = nlohmann::json::parse(server.run("qstat", {"-fFjson"}).out)["Jobs"];
  CHECK(jobs["3.mars"]["estimated"] == nlohmann::json{{"start_time", format_time(far)}, {"exec_cluster", "hamel"}});
  CHECK_FALSE(jobs["1.mars"].contains("estimated"));
}

}  // namespace
}  // namespace cjs::test
