#include "browse/client/follower.hpp"

#include <catch2/catch.hpp>
#include <random>

namespace cjs {
namespace {

struct GrowingFile {
  std::optional<std::string> text;
  JobStage stage = JobStage::running;
  std::string run = "first";

  Follower follower(Follower::Kind kind) {
    return {[this](std::int64_t offset, std::int64_t count) {
              FilePiece piece{stage, stage == JobStage::running ? run : ""};
              if (text) piece.size = std::ssize(*text);
              if (text && offset < std::ssize(*text)) piece.bytes = text->substr(offset, count);
              return piece;
            },
            kind};
  }
};

std::string news_of(Follower& follower) {
  std::string text;
  for (bool has_more = true; has_more;) {
    const Follower::News news = follower.next();
    text += news.was_cut ? "<cut>" : news.piece.bytes;
    has_more = news.has_more;
  }
  return text;
}

TEST_CASE("the last lines, and those from a line on, are tail's") {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<std::string> lines(random() % 12);
    for (std::string& line : lines)
      line = std::string(random() % 4 == 0 ? random() % 150'000 : random() % 3, 'x') + "\n";
    if (round % 2 == 0) lines.emplace_back("unfinished");
    const auto from = [&](std::size_t first) {
      std::string text;
      for (; first < lines.size(); ++first) text += lines[first];
      return text;
    };
    GrowingFile file{from(0)};
    const std::size_t count = random() % 14;
    Follower last = file.follower(Follower::Kind::file);
    last.go_to_last_lines(static_cast<std::int64_t>(count));
    REQUIRE(news_of(last) == from(lines.size() - std::min(count, lines.size())));
    Follower rest = file.follower(Follower::Kind::file);
    rest.skip_lines(static_cast<std::int64_t>(count));
    REQUIRE(news_of(rest) == from(count));
  }
}

TEST_CASE("a file is followed as it appears, grows, is rewritten longer, is cut short and comes home") {
  GrowingFile file;
  Follower follower = file.follower(Follower::Kind::file);
  follower.go_to_last_lines(1);
  for (const auto& [text, news] : {std::pair{"a\nb\n", "a\nb\n"},
                                   {"a\nb\nc", "c"},
                                   {"longer than it was", "<cut>longer than it was"},
                                   {"z", "<cut>z"}}) {
    file.text = text;
    CHECK(news_of(follower) == news);
  }
  file.text.reset();
  CHECK(news_of(follower).empty());
  file = {"z end", JobStage::ended};
  CHECK(news_of(follower) == " end");
}

TEST_CASE("output starts again with a rerun, and goes on at home behind other text") {
  GrowingFile file{"one\n"};
  Follower follower = file.follower(Follower::Kind::output);
  CHECK(news_of(follower) == "one\n");
  file = {"one\ntwo\n", JobStage::running, "second"};
  CHECK(news_of(follower) == "one\ntwo\n");
  file.text = "";
  CHECK(news_of(follower).empty());
  file = {std::string(kMaxPieceBytes - 3, 'p') + "one\ntwo\nthree\n", JobStage::ended};
  CHECK(news_of(follower) == "three\n");
}

}  // namespace
}  // namespace cjs
