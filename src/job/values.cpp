#include "job/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "base/calendar.hpp"
#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/submission.hpp"

namespace cjs {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kSizePrefixes = "kmgtp";
constexpr std::int64_t kWordBytes = 8;
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 60;
constexpr std::int64_t kMaxIndex = 2'147'483'647;
constexpr Seconds kMaxDuration = 100LL * 365 * 24 * 3600;

bool all_digits(std::string_view text) { return !text.empty() && text.find_first_not_of(kDigits) == text.npos; }

// Nothing if there is no such day.
std::optional<Seconds> local_time(std::tm parts) {
  const int day = parts.tm_mday;
  parts.tm_isdst = -1;
  const std::time_t time = std::mktime(&parts);
  return parts.tm_mday == day ? std::optional<Seconds>(time) : std::nullopt;
}

IndexRange parse_index_range(std::string_view text) {
  const auto colon = text.find(':');
  const std::string_view ends = text.substr(0, colon);
  const auto dash = ends.find('-');
  IndexRange range;
  range.first = parse_count(ends.substr(0, dash), kMaxIndex);
  range.last = dash == ends.npos ? range.first : parse_count(ends.substr(dash + 1), kMaxIndex);
  if (colon != text.npos) range.step = parse_count(text.substr(colon + 1), kMaxIndex);
  if (range.last < range.first) throw BadValue("the first index is above the last");
  if (range.step == 0) throw BadValue("the step must be at least 1");
  range.last -= (range.last - range.first) % range.step;
  return range;
}

// Where the quoted value that opens at `open` closes: at the same quote before a comma or the end.
std::size_t closing_quote(std::string_view text, std::size_t open) {
  const char quote = text[open];
  const auto close = text.find(quote, open + 1);
  return close != text.npos && (close + 1 == text.size() || text[close + 1] == ',') ? close : text.npos;
}

}  // namespace

std::int64_t parse_count(std::string_view text, std::int64_t limit) {
  if (!all_digits(text)) throw BadValue(fmt::format("'{}' is not a whole number", text));
  const auto number = parse_integer(text);
  if (!number || *number > limit) throw BadValue(fmt::format("{} is above the limit of {}", text, limit));
  return *number;
}

Seconds parse_duration(std::string_view text) {
  const auto dot = text.find('.');
  const std::string_view fraction = dot == text.npos ? "0" : text.substr(dot + 1);
  const auto parts = split(text.substr(0, dot), ':');
  if (parts.empty() || parts.size() > 3 || !std::ranges::all_of(parts, all_digits) || !all_digits(fraction)) {
    throw BadValue("write a time as [[hours:]minutes:]seconds, such as 48:00:00");
  }
  Seconds total = 0;
  for (const std::string& part : parts) total = total * 60 + parse_count(part, kMaxDuration);
  if (total > kMaxDuration) throw BadValue("that is over 100 years");
  return total + (fraction[0] >= '5' ? 1 : 0);
}

std::string format_duration(Seconds duration) {
  return fmt::format("{:02}:{:02}:{:02}", duration / 3600, duration / 60 % 60, duration % 60);
}

Seconds parse_date_time(std::string_view text, Seconds now, Missing missing) {
  const auto dot = text.find('.');
  const std::string_view digits = text.substr(0, dot);
  const std::string_view second = dot == text.npos ? "00" : text.substr(dot + 1);
  const std::size_t pairs = digits.size() / 2;
  if (!all_digits(digits) || digits.size() % 2 != 0 || pairs < 2 || pairs > 6 || second.size() != 2) {
    throw BadValue("write a time as [[[[CC]YY]MM]DD]hhmm[.SS], such as 2330 or 203501021530");
  }
  const auto from_end = [&](std::size_t pair, int limit) {
    return static_cast<int>(parse_count(digits.substr(digits.size() - 2 * pair, 2), limit));
  };
  std::tm parts = local_calendar(now);
  parts.tm_sec = static_cast<int>(parse_count(second, 59));
  parts.tm_min = from_end(1, 59);
  parts.tm_hour = from_end(2, 23);
  if (pairs >= 3) parts.tm_mday = from_end(3, 31);
  if (pairs >= 4) parts.tm_mon = from_end(4, 12) - 1;
  if (pairs == 5) parts.tm_year = from_end(5, 99) + (from_end(5, 99) < 69 ? 100 : 0);
  if (pairs == 6) parts.tm_year = from_end(6, 99) * 100 + from_end(5, 99) - 1900;

  const bool may_advance = pairs < 5 && missing == Missing::next_such_time;
  constexpr int kMostSteps = 9;  // years from one 29 February to the next
  for (int step = 0; step < kMostSteps && parts.tm_mon >= 0; ++step) {
    const auto time = local_time(parts);
    if (time && (*time >= now || !may_advance)) return *time;
    if (!may_advance) break;
    ++(pairs == 2 ? parts.tm_mday : pairs == 3 ? parts.tm_mon : parts.tm_year);
    if (pairs == 2 && !local_time(parts)) {
      parts.tm_mday = 1;
      ++parts.tm_mon;
    }
  }
  throw BadValue("there is no such date");
}

Size parse_size(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  std::string suffix = lower(text.substr(digits.size()));
  Size size;
  if (const auto prefix = suffix.empty() ? text.npos : kSizePrefixes.find(suffix[0]); prefix != text.npos) {
    size.unit <<= 10 * static_cast<int>(prefix + 1);
    suffix.erase(0, 1);
  }
  if (digits.empty() || !(suffix.empty() || suffix == "b" || suffix == "w")) {
    throw BadValue("write a size as a whole number and b, kb, mb, gb or tb, such as 1536mb");
  }
  if (suffix == "w") size.unit *= kWordBytes;
  size.bytes = parse_count(digits, kMaxBytes / size.unit) * size.unit;
  return size;
}

std::string format_size(Size size) {
  std::string suffix;
  std::int64_t rest = size.unit;
  for (std::size_t prefix = 0; rest >= 1024; rest /= 1024) suffix = kSizePrefixes.substr(prefix++, 1);
  return fmt::format("{}{}{}", (size.bytes + size.unit - 1) / size.unit, suffix, rest == kWordBytes ? 'w' : 'b');
}

Size exact_size(std::int64_t bytes) {
  constexpr std::int64_t kTerabyte = std::int64_t{1} << 40;
  Size size{bytes, 1};
  while (bytes > 0 && size.unit < kTerabyte && bytes % (size.unit * 1024) == 0) size.unit *= 1024;
  return size;
}

std::vector<IndexRange> parse_index_ranges(std::string_view text) {
  std::vector<IndexRange> ranges;
  for (const std::string& part : split(text, ',')) ranges.push_back(parse_index_range(part));
  if (ranges.empty()) throw BadValue("no indices are given");
  std::ranges::sort(ranges, {}, &IndexRange::first);
  const auto overlap = [](const IndexRange& low, const IndexRange& high) { return high.first <= low.last; };
  if (std::ranges::adjacent_find(ranges, overlap) != ranges.end()) throw BadValue("the ranges overlap");
  return ranges;
}

std::int64_t count_indices(const std::vector<IndexRange>& ranges) {
  std::int64_t count = 0;
  for (const IndexRange& range : ranges) count += (range.last - range.first) / range.step + 1;
  return count;
}

bool has_index(const std::vector<IndexRange>& ranges, std::int64_t index) {
  const auto range = std::ranges::lower_bound(ranges, index, {}, &IndexRange::last);
  return range != ranges.end() && index >= range->first && (index - range->first) % range->step == 0;
}

std::vector<std::string> split_list(std::string_view text) {
  if (text.empty()) return {};
  std::vector<std::string> items(1);
  bool in_value = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view next = text.substr(at + 1, 1);
    if (text[at] == ',') {
      items.emplace_back();
      in_value = false;
      continue;
    }
    if (text[at] == '\\' && next == ",") ++at;
    items.back() += text[at];
    if (text[at] != '=' || std::exchange(in_value, true) || (next != "'" && next != "\"")) continue;
    if (const auto close = closing_quote(text, at + 1); close != text.npos) {
      items.back() += text.substr(at + 2, close - at - 2);
      at = close;
    }
  }
  return items;
}

std::optional<TypedId> split_job_id(std::string_view text) {
  TypedId id;
  id.number = text.substr(0, text.find_first_not_of(kDigits));
  if (id.number.empty()) return std::nullopt;
  text.remove_prefix(id.number.size());
  if (text.starts_with('[')) {
    const auto close = text.find(']');
    if (close == text.npos) return std::nullopt;
    id.indices = text.substr(1, close - 1);
    text.remove_prefix(close + 1);
  }
  if (const auto at = text.find('@'); at != text.npos) {
    id.at_server = text.substr(at + 1);
    text = text.substr(0, at);
  }
  if (text.empty()) return id;
  if (text[0] != '.' || text.size() == 1) return std::nullopt;
  id.server = text.substr(1);
  return id;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !all_digits(text.substr(0, 1)) && leading_name(text) == text;
}

bool same_host(std::string_view name, std::string_view other) {
  const std::string one = lower(name) + ".";
  const std::string two = lower(other) + ".";
  return one.starts_with(two) || two.starts_with(one);
}

}  // namespace cjs
