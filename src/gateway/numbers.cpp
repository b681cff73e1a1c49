#include "gateway/numbers.hpp"

#include <algorithm>

namespace cjs {
namespace {

constexpr std::int64_t kPrivateNumbers = 10'000'000;

}  // namespace

NumberBlock private_numbers(std::uint32_t uid) {
  const std::int64_t start = kEndOfLeasedNumbers + uid * kPrivateNumbers;
  return {start + 1, start + kPrivateNumbers};
}

std::optional<std::int64_t> first_number(const std::vector<NumberBlock>& blocks, std::int64_t least) {
  const auto block = std::ranges::find_if(blocks, [&](NumberBlock one) { return one.end > least; });
  return block == blocks.end() ? std::nullopt : std::optional(std::max(least, block->first));
}

std::int64_t numbers_left(const std::vector<NumberBlock>& blocks, std::int64_t least) {
  std::int64_t left = 0;
  for (const NumberBlock& block : blocks) left += block.end - std::clamp(least, block.first, block.end);
  return left;
}

const std::string_view NumberBook::kSchema = R"(
  CREATE TABLE leases (first INTEGER PRIMARY KEY, end INTEGER, user TEXT, store TEXT);
  CREATE INDEX leases_by_store ON leases (user, store, end);
)";

std::vector<NumberBlock> NumberBook::lease(const std::string& user, const LeaseRequest& request) {
  std::vector<NumberBlock> blocks;
  database_.transaction([&] {
    database_.run("SELECT first, end FROM leases WHERE user = ? AND store = ? AND end > ? ORDER BY end",
                  {user, request.store, request.least}, [&](const Row& row) {
                    blocks.push_back({row.integer(0), row.integer(1)});
                  });
    if (numbers_left(blocks, request.least) >= kNumbersPerBlock) return;
    const std::int64_t unused = database_.integer("SELECT end FROM leases ORDER BY first DESC LIMIT 1", {}, 1);
    // A store that was used without a gateway may ask to start above its own last number. The jump is limited, so that
    // no one can use up everyone's numbers.
    const std::int64_t first = std::max(unused, request.least);
    if (first > std::max(unused, kPrivateNumbers) || first + 2 * kNumbersPerBlock > kEndOfLeasedNumbers) return;
    blocks.push_back({first, first + 2 * kNumbersPerBlock});
    database_.run("INSERT INTO leases VALUES (?, ?, ?, ?)", {first, blocks.back().end, user, request.store});
  });
  return blocks;
}

bool NumberBook::is_leased_to(const std::string& user, std::int64_t number) {
  return database_.integer("SELECT user = ?1 AND end > ?2 FROM leases WHERE first <= ?2 ORDER BY first DESC LIMIT 1",
                           {user, number}) != 0;
}

}  // namespace cjs
