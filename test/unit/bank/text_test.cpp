#include <fmt/format.h>

#include <random>

#include "fixture.hpp"

namespace cjs {

TEST_CASE("hours and dates are read exactly, or refused") {
  CHECK(parse_hours("100000") == 360'000'000);
  CHECK(parse_hours("1.5") == 5400);
  CHECK(parse_hours("-0.01") == -36);
  for (const char* text : {"", "-", "1,000", "1.500", "1e3", "1.", ".5", "1.-5", "--1", "1.2.3", "9999999999999999"}) {
    CHECK_THROWS_AS(parse_hours(text), Error);
  }
  CHECK(parse_date("2028-02-29") == "2028-02-29");
  for (const char* text : {"", "2027-02-29", "01/02/2027", "2027-1-2", "2027-13-01", "0027-01-01", "2027-01-1x"}) {
    CHECK_THROWS_AS(parse_date(text), Error);
  }
}

TEST_CASE("what is printed is read back, and noise is read or refused") {
  std::mt19937_64 random(9);
  for (int i = 0; i < 2000; ++i) {
    const auto number = static_cast<std::int64_t>(random() % 1'000'000'000);
    CHECK(parse_hours(fmt::format("{}.{:02}", number / 100, number % 100)) == number * 36);
    CHECK(parse_job_label(to_string(JobId{number, i}, "mars")) == JobId{number, i});
    CHECK(replace_all(grouped(-number), ",", "") == std::to_string(-number));
    std::string noise(random() % 12, ' ');
    for (char& letter : noise) letter = "0129-.[]"[random() % 8];
    try {
      i % 2 == 0 ? void(parse_hours(noise)) : void(parse_job_label(noise));
    } catch (const Error&) {
      // Anything else fails the test.
    }
  }
}

TEST_CASE("no CSV cell is a formula, while numbers stay numbers") {
  const auto line = [](const std::string& note) {
    return split(table_csv({{{"note"}, {"amount", Column::Type::number}}, {{note, "-5"}}}), '\n').at(1);
  };
  CHECK(line("plain - text") == "plain - text,-5");
  CHECK(line("=1+1") == "'=1+1,-5");
  CHECK(line(" @x") == " '@x,-5");
  CHECK(line("\t+x\r\n") == "?+x??,-5");
  CHECK(line("a;-2,\"b\"") == R"("a;'-2,""b""",-5)");
}

TEST_CASE("tables are aligned for people and typed for programs") {
  const Table table{
      {{"id"}, {"left", Column::Type::number}, {"on", Column::Type::flag}, {"who", Column::Type::list, true}},
      {{"a\xff", "-1234567", "yes", "x\ny"}, {"long", "100", "", ""}}};
  CHECK(table_text(table) == "ID          LEFT  ON\na\xff    -1,234,567  yes\nlong         100  -\n");
  CHECK(table_json(table) ==
        "[\n  {\"id\":\"a\uFFFD\",\"left\":-1234567,\"on\":true,\"who\":[\"x\",\"y\"]},\n"
        "  {\"id\":\"long\",\"left\":100,\"on\":false,\"who\":[]}\n]\n");
  CHECK(table_json({}) == "[]\n");
}

}  // namespace cjs
