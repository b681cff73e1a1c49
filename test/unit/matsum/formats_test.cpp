#include <catch2/catch.hpp>
#include <random>

#include "cuda/npy.hpp"
#include "cuda/options.hpp"

namespace matsum {
namespace {

using Catch::Contains;

std::string npy_with(const std::string& dict) { return "\x93NUMPY" + std::string{1, 0, char(dict.size()), 0} + dict; }

TEST_CASE("a .npy header is read however its writer spelt the dict") {
  const NpyHeader header = parse_npy_header(npy_with(R"({"shape":(3L, 4L,),"fortran_order" : True, "descr":">f8"})"));
  CHECK(header.array.text() == "3x4 float64");
  CHECK((header.column_major && header.big_endian));
  CHECK_THROWS_WITH(parse_npy_header(npy_with("{'descr':'<i4','fortran_order':False,'shape':(4294967296,4294967296)}")),
                    Contains("damaged"));
}

TEST_CASE("a .npy header that is cut or changed anywhere is read or refused, with no other exception") {
  const std::string good = npy_header({{1'000'000'007, 12}, {'f', 4}});
  CHECK(parse_npy_header(good).array.shape_text() == "1000000007x12");
  for (std::size_t cut = 0; cut < good.size(); ++cut) {
    REQUIRE_THROWS_WITH(parse_npy_header(good.substr(0, cut)), Contains("cut off"));
  }
  std::mt19937 random(4);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string changed = good;
    for (int i = 0; i < 2; ++i) changed[random() % 90] = "',:(){}9L \xff"[random() % 12];
    try {
      const NpyHeader header = parse_npy_header(changed);
      REQUIRE(header.bytes <= changed.size());
    } catch (const Failure&) {
      ++refused;
    }
  }
  CHECK(refused > 2000);
}

TEST_CASE("options") {
  const auto parse = [](std::vector<std::string> words) {
    words.insert(words.begin(), {"--size=2x3", "--server", "s"});
    return parse_options(words, nullptr);
  };
  using Tiles = std::vector<std::uint32_t>;
  CHECK(parse({}).tiles == Tiles{0});
  CHECK(parse({"--clients", "3"}).tiles == Tiles{8});
  CHECK(parse({"--tile", "4,auto", "--clients", "3"}).tiles == Tiles{4, 0});
  CHECK_THROWS_WITH(parse({"--tile", "0"}), "--tile 0: expected a number from 1 to 65536");
  CHECK_THROWS_WITH(parse({"--size", "12x"}), Contains("ROWSxCOLUMNS"));
  CHECK_THROWS_WITH(parse({"--size", "9999999999x9999999999"}), Contains("at most"));
  CHECK_THROWS_WITH(parse({"--name", "../c"}), Contains("bad name"));
  CHECK_THROWS_WITH(parse({"a.npy", "b.npy"}), Contains("either"));
  CHECK_THROWS_WITH(parse({"--block"}), "--block needs a value");
  CHECK_THROWS_WITH(parse({"--tiles=8"}), "unknown option --tiles=8");
}

}  // namespace
}  // namespace matsum
