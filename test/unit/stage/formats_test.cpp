#include "rig.hpp"
#include "stage/checksum.hpp"
#include "stage/ignore.hpp"
#include "stage/listing.hpp"
#include "stage/manifest.hpp"

namespace cjs::test {

TEST_CASE_METHOD(Rig, "checksums are those of cksum and sha256sum, however the bytes are divided") {
  for (const unsigned size : {0, 1, 15, 16, 17, 70'001}) {
    const std::string bytes = noise(size, size);
    put(top + "/file", bytes);
    Cksum sum;
    sum.add(bytes.substr(0, size / 3));
    sum.add(bytes.substr(size / 3));
    CHECK_THAT(shell_says("cd " + top + "; cksum <file; sha256sum <file"),
               Catch::StartsWith(sum.text() + "\n" + digest_of(bytes)));
  }
}

TEST_CASE_METHOD(Rig, "tar reads what tar_of writes") {
  const std::string tar = tar_of({{"a/b", "content", 0700}});
  CHECK(site.link->quick("cd " + top + "; take " + std::to_string(tar.size()) + " | tar xf -; cat a/b", tar).output ==
        "content");
}

TEST_CASE("ignore rules match as git's do") {
  const auto ignored = [](const char* rules, const char* path, bool directory = false) {
    return is_ignored(parse_ignore(rules, "", "file"), path, directory);
  };
  CHECK(ignored("*.o", "a/b/c.o"));
  CHECK_FALSE(ignored("/c.o", "a/c.o"));
  CHECK(ignored("./data", "data"));
  CHECK(ignored("a/**/z", "a/z"));
  CHECK(ignored("a/**/z", "a/b/z/c/z"));
  CHECK(ignored("a/**", "a/b"));
  CHECK_FALSE(ignored("a/**", "a", true));
  CHECK_FALSE(ignored("out/", "out"));
  CHECK(ignored("out/", "a/out", true));
  CHECK_FALSE(ignored("*.o\n!keep.o", "keep.o"));
  CHECK_FALSE(ignored("#x\n/\n!", "#x"));
  CHECK(is_ignored(parse_ignore("x", "odd[1]", "file"), "odd[1]/x", false));
  CHECK_THROWS_WITH(parse_ignore(std::string("\xff\xfe"
                                             "x\0",
                                             4),
                                 "", "file"),
                    Catch::Contains("UTF-16"));
}

TEST_CASE("a listing, however damaged, never names a path that leads upwards") {
  const std::string good = "81a4 12 100.000000005 7-1.000000000 ./files/a b\nc//\nmade//\nfailed//\n";
  const auto sections = parse_listing(good);
  REQUIRE(sections.size() == 2);
  CHECK(sections[0].files.at(0).path == "./files/a b\nc");
  CHECK(sections[0].files[0].modified_nanoseconds == 5);
  CHECK_FALSE(sections[1].complete);
  std::mt19937 random(5);
  const std::vector<std::string> scraps{"/", "..", "/../", "//\n", " ", "\n", "-", {'\0'}, "."};
  for (int round = 0; round < 3000; ++round) {
    std::string text = good;
    for (int edits = 0; edits < 2; ++edits)
      text.replace(random() % text.size(), random() % 3, scraps[random() % scraps.size()]);
    std::vector<ListingSection> parsed;
    try {
      parsed = parse_listing(text);
    } catch (const Error&) {
      continue;
    }
    for (const RemoteFile& file : parsed[0].files) {
      REQUIRE(file.size >= 0);
      REQUIRE_FALSE(contains("/" + file.path + "/", "/../"));
    }
  }
}

TEST_CASE("a manifest reads back, and a cut one never gains a fact") {
  const Manifest manifest{{{"/a\nb"}, {"/home"}, {}}, {{.cluster = "", .path = "/x"}}, {1, ~Fact{0} - 5}};
  const std::string text = format_manifest(manifest);
  const Manifest read = parse_manifest(text);
  CHECK(read.facts == manifest.facts);
  CHECK(read.scope.roots == manifest.scope.roots);
  CHECK(read.stage_out.at(0).path == "/x");
  for (std::size_t size = 0; size < text.size(); ++size) {
    try {
      for (const Fact fact : parse_manifest(text.substr(0, size)).facts) CHECK(manifest.facts.contains(fact));
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Catch::Contains("damaged"));
    }
  }
}

}  // namespace cjs::test
