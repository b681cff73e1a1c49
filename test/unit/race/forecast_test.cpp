#include "race/forecast.hpp"

#include <catch2/catch.hpp>

namespace cjs::race {
namespace {

Wait won_after(Seconds waited, std::int64_t cpus = 1) { return {.cpus = cpus, .waited = waited, .started = true}; }
Wait lost_after(Seconds waited) { return {.waited = waited}; }
Seconds expected(const Wait& so_far, const std::vector<Wait>& past) {
  return forecast_from_past(so_far, past).value_or(Forecast{-1}).in;
}

}  // namespace

TEST_CASE("without a site's word, past waits are the only basis") {
  const std::vector past{won_after(100), won_after(200), won_after(300), won_after(1000), won_after(5000)};
  CHECK(expected({}, {won_after(100), won_after(100)}) == -1);
  CHECK(expected({}, past) == 300);
  CHECK(expected({.waited = 250}, past) == 750);
  CHECK(expected({.waited = 6000}, past) == -1);
}

TEST_CASE("copies that lost count as having waited at least so long") {
  CHECK(expected({}, {won_after(10), lost_after(500), lost_after(500), won_after(900)}) == 900);
  CHECK(expected({}, {won_after(10), lost_after(500), lost_after(500)}) == -1);
}

TEST_CASE("waits of jobs of a like size come first") {
  std::vector past(5, won_after(10));
  CHECK(expected({.cpus = 64}, past) == 10);
  past.insert(past.end(), 3, won_after(7000, 128));
  CHECK(expected({.cpus = 64}, past) == 7000);
}

TEST_CASE("a site's estimate is corrected by how its earlier ones turned out") {
  CHECK(forecast_from_site({}, 800, {}).in == 800);
  const std::vector past(3, Wait{.waited = 100, .foretold = 400, .started = true});
  CHECK(forecast_from_site({}, 800, past).in == 200);
  CHECK(forecast_from_site({.waited = 150}, 800, past).in == 800);
  CHECK(parse_waits(format_waits(past)) == past);
}

}  // namespace cjs::race
