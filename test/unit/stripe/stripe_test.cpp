#include <catch2/catch.hpp>
#include <random>

#include "stripe/catalog.hpp"
#include "stripe/crc32c.hpp"

namespace cjs::stripe {
namespace {

using Places = std::vector<std::optional<std::size_t>>;
const std::string old_run(16, 'a');
const std::string new_run(16, 'b');

Manifest parse_manifest(std::string text) { return read_manifest(File(fmemopen(text.data(), text.size(), "r")).get()); }

Manifest on(const std::vector<std::string>& servers, const std::string& run = old_run, bool parity = false) {
  return {{4, servers, parity}, run, run == old_run ? 1U : 2U, 100, std::nullopt};
}

struct Servers {
  Servers& add(const std::string& address, const std::optional<Manifest>& manifest = {}, const std::string& kept = "") {
    Holding& holding = holdings.emplace_back();
    holding.address = address;
    holding.manifest = manifest;
    holding.named_run = manifest ? manifest->run : "";
    if (manifest) holding.sizes["stripe"] = manifest->bytes_on(0);
    if (!kept.empty()) holding.sizes[kept + ".stripe.old"] = 0;
    return *this;
  }
  Places places() const { return locate(holdings).value_or(Location{}).places; }
  std::string run() const { return holdings[locate(holdings).value_or(Location{}).source].named_run; }

  std::vector<Holding> holdings;
};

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

TEST_CASE("a manifest is read back, and no cut or changed byte goes unnoticed") {
  const bool is_array = GENERATE(true, false);
  Manifest written{{64, {"/a b", "ssh://h/p", "c"}, true}, "0123456789abcdef", 99, 280, std::nullopt};
  if (is_array) written.array = Array{{5, 1, 7}, {'f', 8}};
  const File file = scratch_file();
  std::uint32_t crc = 0xfffffff0;
  write_manifest(file.get(), written, [&](std::size_t) { return crc++; });
  std::string text(ftello(file.get()), 0);
  read_at(file.get(), 0, text.data(), text.size(), "the manifest");

  std::rewind(file.get());
  const Manifest read = read_manifest(file.get());
  CHECK((read.run == written.run && read.servers == written.servers && read.stored == 99));
  CHECK(read.contents() == (is_array ? "5x1x7 float64" : "280 bytes"));
  CHECK((read.blocks() == 8 && read.bytes_on(0) == 152 && read.bytes_on(1) == 128 && read.bytes_on(2) == 152));
  for (std::uint32_t block = 0; block < 8; ++block) CHECK(next_checksum(file.get()) == 0xfffffff0 + block);

  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    std::string changed = text;
    changed[at] ^= 1;
    REQUIRE_THROWS_AS(parse_manifest(changed), Failure);
    REQUIRE_THROWS_AS(parse_manifest(text.substr(0, at)), Failure);
  }
  CHECK_THROWS_WITH(parse_manifest("cjs-stripe 3\n"), "line 1: this cjs reads only versions 1 and 2");
}

TEST_CASE("the servers' shares are those of dealing byte by byte") {
  std::mt19937 random(5);
  for (int turn = 0; turn < 500; ++turn) {
    Manifest manifest{{random() % 9 + 1, std::vector<std::string>(random() % 4 + 2), turn % 2 == 0}};
    manifest.bytes = random() % 100;
    std::vector<std::uint64_t> dealt(manifest.servers.size());
    for (std::uint64_t at = 0; at < manifest.bytes; ++at) ++dealt[at / manifest.block_bytes % manifest.data_servers()];
    if (manifest.parity) dealt.back() = dealt[0];
    std::vector<std::uint64_t> in_blocks(dealt.size());
    std::uint64_t blocks = 0;
    for (std::uint64_t round = 0; round < manifest.rounds(); ++round) {
      for (std::size_t server = 0; server < dealt.size(); ++server) {
        in_blocks[server] += manifest.block_length(round, server);
        blocks += manifest.block_length(round, server) > 0 ? 1 : 0;
      }
    }
    REQUIRE((in_blocks == dealt && blocks == manifest.blocks()));
  }
}

TEST_CASE("a result's servers are found in any order, among others, and at other addresses") {
  const Manifest two = on({"a", "b"});
  CHECK(Servers().add("b", two).add("x").add("a", two).places() == Places{2, 0});
  CHECK(Servers().add("x").add("alias-a", two).add("alias-b", two).places() == Places{1, 2});
  CHECK(Servers().add("a", two).add("new").add("x").places() == Places{0, 1});
  CHECK(Servers().add("b", two).places() == Places{std::nullopt, 0});
  CHECK(!locate(Servers().add("a").holdings));
}

TEST_CASE("of two runs, the last that was finished is read") {
  const Manifest earlier = on({"a", "b", "c"}, old_run, true);
  const Manifest later = on({"a", "b", "c"}, new_run, true);
  CHECK(Servers().add("a", earlier, old_run).add("b", later, old_run).add("c", later, old_run).run() == old_run);
  // Server a has come back from a backup.
  CHECK(Servers().add("a", earlier).add("b", later).add("c", later).run() == new_run);
  CHECK(Servers().add("a", on({"a"})).add("b", on({"b"}, new_run)).run() == new_run);
  // Server c is down, which is no reason to go back.
  CHECK(Servers().add("a", on({"a"})).add("b", on({"b", "c"}, new_run)).add("c").run() == new_run);
  // A run on more servers than the earlier was cut short.
  CHECK(Servers().add("a", on({"a", "b"}), old_run).add("b", later, old_run).add("c", later).run() == old_run);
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

}  // namespace
}  // namespace cjs::stripe
