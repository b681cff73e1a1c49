#include "base/text.hpp"

#include <catch2/catch.hpp>
#include <cstdio>
#include <random>

#include "base/system.hpp"
#include "cjs/error.hpp"

using namespace cjs;

TEST_CASE("a real shell reads any quoted text back unchanged") {
  std::mt19937 random(1);  // NOLINT
  const std::string awkward = "'\"\\$`(){}[]*?!~#&|;<>= \t\n-a\xed\x95\x9c\xff";
  std::vector<std::string> words{"", "-n", "$(exit 1)", "~"};
  while (words.size() < 500) {
    std::string& word = words.emplace_back(random() % 12, ' ');
    for (char& letter : word) letter = awkward[random() % awkward.size()];
  }
  FILE* shell = popen(("printf '%s\\0' " + sh_words(words)).c_str(), "r");
  REQUIRE(shell != nullptr);
  const std::string echoed = read_all(fileno(shell), "sh", 1 << 20);
  CHECK(pclose(shell) == 0);
  CHECK(echoed == join(words, std::string(1, '\0')) + '\0');
}

TEST_CASE("a NUL byte is refused, since no shell could carry it") {
  CHECK_THROWS_AS(sh_quote(std::string("a\0b", 3)), Error);
}

TEST_CASE("a path is within a directory only at a slash") {
  CHECK(is_within("/a/b", "/a"));
  CHECK(is_within("/a", "/a/"));
  CHECK(is_within("/a", "/"));
  CHECK_FALSE(is_within("/ab", "/a"));
}

TEST_CASE("splitting keeps empty parts") {
  CHECK(split(",a,", ',') == std::vector<std::string>{"", "a", ""});
  CHECK(split("", ',').empty());
  CHECK(split_words(" a\tb\n") == std::vector<std::string>{"a", "b"});
}

TEST_CASE("a word is found only where no name goes on") {
  CHECK(leading_name("a_1-b") == "a_1");
  CHECK(contains_word("srun", "srun"));
  CHECK(contains_word("mysrun; /bin/srun x", "srun"));
  CHECK_FALSE(contains_word("my_srun srun2", "srun"));
}

TEST_CASE("the nearest name is found whatever its case") {
  CHECK(nearest("SPOL", {"poll", "spool", "ssh"}) == "spool");
}
