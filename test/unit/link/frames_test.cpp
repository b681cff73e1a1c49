#include "link/frames.hpp"

#include "sandbox.hpp"

namespace cjs::test {

TEST_CASE("replies are the same however the stream is cut") {
  // Near misses of the marker are the likeliest to confuse.
  const std::vector<std::string> bits{"\n",      "\nWOR", "WORD", "\nWORD", "x", "\nWORD\n", std::string(1, '\0'),
                                      noise(300)};
  std::minstd_rand random(7);
  for (int round = 0; round < 500; ++round) {
    std::vector<std::pair<int, std::string>> sent(random() % 5);
    std::string stream;
    for (auto& [status, output] : sent) {
      status = static_cast<int>(random() % 300);
      for (auto count = random() % 6; count > 0; --count) output += bits[random() % bits.size()];
      stream += output + "\nWORD " + std::to_string(status) + "\n";
    }
    ReplyParser parser("WORD");
    std::vector<std::pair<int, std::string>> received;
    const std::size_t longest = round % 2 == 0 ? 9 : 2000;
    for (std::size_t at = 0, size = 0; at < stream.size(); at += size) {
      size = random() % longest;
      for (const Reply& reply : parser.feed(stream.substr(at, size))) received.emplace_back(reply.status, reply.output);
    }
    REQUIRE(received == sent);
  }
}

TEST_CASE("a reply with a bad status or past the limit is an error") {
  for (const char* text : {"\nW \n", "\nW x\n", "\nW -1\n", "\nW 1000\n", "\nW 00000"}) {
    CHECK_THROWS_AS(ReplyParser("W").feed(text), LinkError);
  }
  CHECK(ReplyParser("W", 4).feed("1234\nW 0\n1234\nW 0\n").size() == 2);
  CHECK_THROWS_WITH(ReplyParser("W", 4).feed("12345\nW 0\n"), Catch::Contains("larger than"));
  CHECK_THROWS_WITH(ReplyParser("W", 4).feed("never ending"), Catch::Contains("larger than"));
}

TEST_CASE("a request is one line, and then its payload") {
  using Parts = std::vector<std::string>;
  CHECK(frame_request("W", KeptTexts().quote("a\nb"), "") == Parts{"W 0 'a'\"$cjs_nl\"'b'\n"});
  CHECK(frame_request("W", KeptTexts().quote("cat"), "x\ny") == Parts{"W 3 cat\n", "x\ny", "W\n"});
}

}  // namespace cjs::test
