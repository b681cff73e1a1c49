#include "config/window.hpp"

#include <catch2/catch.hpp>
#include <ctime>
#include <random>

#include "cjs/error.hpp"

using namespace cjs;

namespace {

constexpr Seconds kHour = 3600;

ClusterConfig pc_with(const std::vector<std::string>& windows, const std::string& zone = "UTC") {
  ClusterConfig pc{.time_zone = zone};
  for (const std::string& text : windows) pc.windows.push_back(parse_window(text));
  return pc;
}

Seconds utc(const char* text) {
  std::tm time{};
  strptime(text, "%F %R", &time);
  return timegm(&time);
}

}  // namespace

TEST_CASE("a night crosses midnight, and belongs to the day it starts on") {
  const ClusterConfig pc = pc_with({"Mon-Fri 18:00 - 8:00"});
  CHECK(open_for(pc, utc("2027-01-08 17:59")) == 0);  // a Friday
  CHECK(opens_in(pc, utc("2027-01-08 17:59")) == 60);
  CHECK(open_for(pc, utc("2027-01-08 18:00")) == 14 * kHour);
  CHECK(open_for(pc, utc("2027-01-09 07:00")) == kHour);
  CHECK(open_for(pc, utc("2027-01-09 08:00")) == 0);
  CHECK(opens_in(pc, utc("2027-01-09 08:00")) == 58 * kHour);
}

TEST_CASE("nights, weekends and holidays join up") {
  const ClusterConfig pc = pc_with({"18:00-08:00", "sat,sun all-day", "2027-01-18..2027-01-19"}, "Asia/Seoul");
  CHECK(open_for(pc, utc("2027-01-08 09:00")) == 62 * kHour);
  CHECK(open_for(pc, utc("2027-01-15 09:00")) == (62 + 48) * kHour);
}

TEST_CASE("some windows have no end, and some never open again") {
  CHECK(open_for(pc_with({}), 0) == std::nullopt);
  CHECK(open_for(pc_with({"08:00-20:00", "20:00-08:00"}), utc("2027-01-08 09:00")) == std::nullopt);
  CHECK(opens_in(pc_with({"..2026-12-31"}), utc("2027-01-01 00:00")) == std::nullopt);
}

TEST_CASE("windows follow the wall clock across daylight-saving changes") {
  const ClusterConfig night = pc_with({"18:00-08:00"}, "Europe/Berlin");
  CHECK(open_for(night, utc("2027-03-27 17:00")) == 13 * kHour);
  CHECK(open_for(night, utc("2027-10-30 16:00")) == 15 * kHour);
  const ClusterConfig short_night = pc_with({"00:00-02:30"}, "Europe/Berlin");
  CHECK(open_for(short_night, utc("2027-03-27 23:00")) == 2 * kHour);  // 02:30 is skipped
  CHECK(open_for(short_night, utc("2027-10-30 22:00")) == 9000);       // 02:30 comes twice
  CHECK(open_for(short_night, utc("2027-10-31 01:10")) == 0);
}

TEST_CASE("nonsense is no window") {
  for (const char* text : {"", "mon", "18-08", "25:00-08:00", "18:00", "18:0-8:00", "2027-02-30", "01/02/2027", "..",
                           "2027-02-02..2027-02-01", "mo all-day", "08:00-09:00 10:00-11:00", "6:00pm-8:00am"}) {
    CHECK_THROWS_AS(parse_window(text), Error);
  }
}

TEST_CASE("any window reads back as printed, and is open until the moment it says") {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    const Window window{static_cast<int>(random() % 1440), static_cast<int>(random() % 1441),
                        static_cast<unsigned>(1 + random() % 127)};
    REQUIRE(parse_window(to_string(window)) == window);
    const ClusterConfig pc{.windows = {window}, .time_zone = "America/New_York"};
    Seconds time = utc("2027-01-01 00:00") + static_cast<Seconds>(random() % (366 * 86400));
    time += opens_in(pc, time).value();
    const Seconds left = open_for(pc, time).value();
    CHECK(open_for(pc, time + left - 1) == 1);
    CHECK(open_for(pc, time + left) == 0);
  }
}
