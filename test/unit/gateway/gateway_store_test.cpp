#include "gateway/gateway_store.hpp"

#include <unistd.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <random>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "gateway/number_lease.hpp"

namespace cjs {
namespace {

struct BoardPlace {
  std::string directory = std::filesystem::temp_directory_path() / ("cjs-board-" + random_hex(8));
  BoardPlace() { std::filesystem::create_directory(directory); }
  ~BoardPlace() { std::filesystem::remove_all(directory); }
};

struct TestBoard : BoardPlace {
  GatewayStore board{directory};
  std::int64_t publish(std::int64_t base, const std::vector<JobRow>& rows, const std::vector<JobId>& removed = {}) {
    return board.publish("ann", 1000, {"s", base, encode(rows), removed}, 0);
  }
  std::string listed(const ListingRequest& request = {}) {
    std::string text;
    for (const JobRow& row : board.jobs("bob", request)) text += to_string(row.id, row.owner) + row.state + " ";
    return text;
  }
};

}  // namespace

TEST_CASE("leases never overlap, and always leave a block in hand") {
  Database database(":memory:", {NumberBook::kSchema});
  NumberBook book(database);
  std::mt19937 random(4);
  std::vector<std::int64_t> next{1, 1, 1, 1, 70'000};
  std::set<std::int64_t> taken;
  for (int turn = 0; turn < 100; ++turn) {
    const std::size_t user = random() % next.size();
    const auto blocks = book.lease(std::to_string(user), {"s", next[user]});
    REQUIRE(numbers_left(blocks, next[user]) >= kNumbersPerBlock);
    REQUIRE(book.lease(std::to_string(user), {"s", next[user]}) == blocks);
    for (auto count = 1 + random() % 900; count > 0; --count) {
      const std::int64_t number = first_number(blocks, next[user]).value_or(0);
      if (number < next[user] || !taken.insert(number).second) FAIL(number);
      next[user] = number + 1;
    }
    CHECK(book.is_leased_to(std::to_string(user), next[user] - 1));
    CHECK_FALSE(book.is_leased_to("other", next[user] - 1));
  }
  CHECK(book.lease("greedy", {"s", kEndOfLeasedNumbers - 5000}).empty());
  CHECK(book.lease("greedy", {"s", INT64_MAX}).empty());
}

TEST_CASE_METHOD(BoardPlace, "with no lease and no gateway, numbers come from a range that is the user's alone") {
  NumberLease number_lease(directory + "/lease", "s");
  const NumberBlock own = private_numbers(geteuid());
  CHECK(number_lease.take_number(directory + "/socket", 1) == own.first);
  CHECK(number_lease.take_number(directory + "/socket", 1) == own.first + 1);
  CHECK(private_numbers(0).first > kEndOfLeasedNumbers);
  CHECK(private_numbers(UINT32_MAX - 1).end <= private_numbers(UINT32_MAX).first);
}

TEST_CASE_METHOD(TestBoard, "the listing follows changes, and asks for everything again when it has missed one") {
  board.lease("ann", {"s"});
  const std::int64_t first = publish(0, {{{1}, 'F'}, {{2}, 'R'}, {{3, JobId::kWholeArray}, 'B'}, {{3, 0}, 'X'}});
  CHECK(listed() == "2.annR 3[].annB ");
  CHECK(listed({.finished = true, .subjobs = true}) == "1.annF 2.annR 3[].annB 3[0].annX ");
  CHECK(listed({.number = 2}) == "2.annR ");
  CHECK(board.jobs("ann", {"s"}).empty());
  CHECK(publish(first, {{{2}, 'Q'}}, {{3, JobId::kWholeArray}}) == first + 1);
  CHECK(publish(first, {{{2}, 'H'}}) == 0);
  CHECK(listed() == "2.annQ ");
  publish(0, {{{4}}});
  CHECK(listed({.finished = true}) == "4.annQ ");
  board.publish("bob", 1001, {"t", 0, encode(std::vector<JobRow>{})}, 31 * 86400);
  CHECK(listed().empty());
}

TEST_CASE_METHOD(TestBoard, "a line cannot pass for another user's, or send escapes to their terminal") {
  board.lease("ann", {"s"});
  const std::int64_t bobs = board.lease("bob", {"t"}).at(0).first;
  publish(0, {{{1}, 'R', "root", "\x1b[2J"},
              {{2}, '\x1b'},
              {{bobs}},
              {{private_numbers(1001).first}},
              {{private_numbers(1000).first}}});
  CHECK(listed() == "1.annR 11000000001.annQ ");
  CHECK(board.jobs("bob", {}).at(0).name == "?[2J");
}

TEST_CASE_METHOD(TestBoard, "a poll that could not reach a cluster does not wipe its last survey") {
  board.share_nodes({{.name = "a", .state = "ssh: secret", .survey = {.nodes = {{"n1"}}}, .surveyed = 10}});
  board.share_nodes({{.name = "a"}, {.name = "b", .surveyed = 20}});
  const auto clusters = board.nodes();
  REQUIRE(clusters.size() == 2);
  CHECK(clusters[0].survey.nodes.at(0).name == "n1");
  CHECK(clusters[0].state.empty());
}

}  // namespace cjs
