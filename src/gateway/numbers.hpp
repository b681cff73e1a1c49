// Job numbers that are unique across users, whether or not the gateway is up.
//
// The gateway leases blocks to each store well ahead of need, so no qsub waits for a number. A core that has none
// left and cannot get more falls back on a range that follows from its user id and is never leased.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bank/client/messages.hpp"
#include "store/sqlite.hpp"

namespace cjs {

inline constexpr std::int64_t kNumbersPerBlock = 1000;
inline constexpr std::int64_t kEndOfLeasedNumbers = 1'000'000'000;

NumberBlock private_numbers(std::uint32_t uid);
std::optional<std::int64_t> first_number(const std::vector<NumberBlock>& blocks, std::int64_t least);
std::int64_t numbers_left(const std::vector<NumberBlock>& blocks, std::int64_t least);

// The gateway's record of leases.
class NumberBook {
 public:
  static const std::string_view kSchema;
  explicit NumberBook(Database& database) : database_(database) {}

  // The store's blocks that reach `least`, topped up to a block's worth at least.
  std::vector<NumberBlock> lease(const std::string& user, const LeaseRequest& request);
  bool is_leased_to(const std::string& user, std::int64_t number);

 private:
  Database& database_;
};

}  // namespace cjs
