// PBS's spellings of numbers, times, sizes, lists and ids. The parse_ functions throw BadValue.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

// Digits only, and at most `limit`.
std::int64_t parse_count(std::string_view text, std::int64_t limit);

inline std::int64_t divide_up(std::int64_t amount, std::int64_t parts) { return (amount + parts - 1) / parts; }

// [[hours:]minutes:]seconds[.fraction]
Seconds parse_duration(std::string_view text);

// What the parts left out of a date mean.
enum class Missing { next_such_time, from_today };
// [[[[CC]YY]MM]DD]hhmm[.SS] in local time.
Seconds parse_date_time(std::string_view text, Seconds now, Missing missing = Missing::next_such_time);

// An amount of memory, and the unit it was given in.
struct Size {
  std::int64_t bytes = 0;
  std::int64_t unit = 1;  // bytes in one b, kb, ..., or w, kw, ...
};
Size parse_size(std::string_view text);
std::string format_size(Size size);
// In the largest unit that loses nothing.
Size exact_size(std::int64_t bytes);

// "1-10:2", "5" or "1-3,7-8", as ascending and disjoint ranges.
std::vector<IndexRange> parse_index_ranges(std::string_view text);
std::int64_t count_indices(const std::vector<IndexRange>& ranges);
bool has_index(const std::vector<IndexRange>& ranges, std::int64_t index);

// Splits at commas, but for "\," and those in a NAME='value' or NAME="value". The quotes and backslash are dropped.
std::vector<std::string> split_list(std::string_view text);

// NUMBER[[INDICES]][.SERVER][@SERVER], taken apart.
struct TypedId {
  std::string number;
  std::optional<std::string> indices;  // between the brackets
  std::string server;
  std::string at_server;
};
std::optional<TypedId> split_job_id(std::string_view text);

bool is_identifier(std::string_view text);
// Whether the two names are equal, or one is the other with a domain.
bool same_host(std::string_view name, std::string_view other);

}  // namespace cjs
