#include <catch2/catch.hpp>
#include <random>

#include "cuda/crc32c.hpp"
#include "cuda/manifest.hpp"
#include "cuda/npy.hpp"
#include "cuda/options.hpp"
#include "cuda/server.hpp"

namespace matsum {
namespace {

using Catch::Contains;

std::string npy_with(const std::string& dict) { return "\x93NUMPY" + std::string{1, 0, char(dict.size()), 0} + dict; }

Manifest parse_manifest(std::string text) { return read_manifest(File(fmemopen(text.data(), text.size(), "r")).get()); }

TEST_CASE("CRC-32C has its check value, however the bytes are split") {
  CHECK(crc32c("123456789", 9) == 0xe3069283);
  std::mt19937 random(3);
  std::string bytes(100, 0);
  for (char& byte : bytes) byte = char(random());
  const std::uint32_t whole = crc32c_by_table(bytes.data(), bytes.size(), 0);
  for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
    REQUIRE(crc32c(bytes.data() + cut, bytes.size() - cut, crc32c(bytes.data(), cut)) == whole);
  }
}

TEST_CASE("a .npy header is read however its writer spelt the dict") {
  const NpyHeader header = parse_npy_header(npy_with(R"({"shape":(3L, 4L,),"fortran_order" : True, "descr":">f8"})"));
  CHECK(header.matrix.shape() == "3x4");
  CHECK(header.matrix.type == Type::float64);
  CHECK((header.column_major && header.big_endian));
  CHECK_THROWS_WITH(parse_npy_header(npy_with("{'descr':'<i4','fortran_order':False,'shape':(4294967296,4294967296)}")),
                    Contains("damaged"));
}

TEST_CASE("a .npy header that is cut or changed anywhere is read or refused, with no other exception") {
  const std::string good = npy_header({1'000'000'007, 12, Type::float32});
  CHECK(parse_npy_header(good).matrix.shape() == "1000000007x12");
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

TEST_CASE("a manifest is read back, and no cut or changed byte goes unnoticed") {
  const Manifest written{"0123456789abcdef", {5, 7, Type::float64}, 64, {"/a b", "ssh://h/p"}};
  const File file = scratch_file();
  write_manifest(file.get(), written, [](std::uint64_t block) { return 0xfffffff0 + block; });
  std::string text(ftello(file.get()), 0);
  read_at(file.get(), 0, text.data(), text.size(), "the manifest");

  std::rewind(file.get());
  const Manifest read = read_manifest(file.get());
  CHECK((read.run == written.run && read.servers == written.servers && read.matrix.shape() == "5x7"));
  CHECK((read.blocks() == 5 && read.bytes_on(0) == 152 && read.bytes_on(1) == 128));
  for (std::uint32_t block = 0; block < 5; ++block) CHECK(next_checksum(file.get()) == 0xfffffff0 + block);

  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    std::string changed = text;
    changed[at] ^= 1;
    REQUIRE_THROWS_AS(parse_manifest(changed), Failure);
    REQUIRE_THROWS_AS(parse_manifest(text.substr(0, at)), Failure);
  }
  CHECK_THROWS_WITH(parse_manifest("cjs-stripe 2\n"), "line 1: this cjs reads only version 1");
}

TEST_CASE("server addresses") {
  const auto parts = [](const std::string& text) {
    const Address address = parse_address(text);
    return address.host + "|" + address.port + "|" + address.directory;
  };
  CHECK(parts("/data/a b") == "||/data/a b");
  CHECK(parts("-x") == "||./-x");
  CHECK(parts("ssh://me@host:2222/data") == "me@host|2222|/data");
  CHECK(parts("ssh://[::1]/~/data") == "::1||.//data");
  CHECK(parts("ssh://me@[::1]:22/~") == "me@::1|22|./");
  for (const char* bad : {"", "a\nb", "ftp://h/p", "ssh://h", "ssh:///p", "ssh://h:/p", "ssh://h:x/p", "ssh://-v/p"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_address(bad), Failure);
  }
}

TEST_CASE("options") {
  const auto parse = [](std::vector<std::string> words) {
    words.insert(words.begin(), {"--size=2x3", "--server", "s"});
    return parse_options(words);
  };
  using Tiles = std::vector<std::uint32_t>;
  CHECK(parse({}).tiles == Tiles{0});
  CHECK(parse({"--clients", "3"}).tiles == Tiles{8});
  CHECK(parse({"--tile", "4,auto", "--clients", "3"}).tiles == Tiles{4, 0});
  CHECK_THROWS_WITH(parse({"--tile", "0"}), "--tile 0: expected a number from 1 to 65536");
  CHECK_THROWS_WITH(parse({"--size", "12"}), Contains("ROWSxCOLUMNS"));
  CHECK_THROWS_WITH(parse({"--size", "9999999999x9999999999"}), Contains("at most"));
  CHECK_THROWS_WITH(parse({"--name", "../c"}), Contains("bad name"));
  CHECK_THROWS_WITH(parse({"a.npy", "b.npy"}), Contains("either"));
  CHECK_THROWS_WITH(parse({"--block"}), "--block needs a value");
  CHECK_THROWS_WITH(parse({"--tiles=8"}), "unknown option --tiles=8");
}

}  // namespace
}  // namespace matsum
