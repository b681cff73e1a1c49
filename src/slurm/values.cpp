#include "slurm/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>

#include "base/calendar.hpp"
#include "base/text.hpp"

namespace cjs::slurm {
namespace {

constexpr Seconds kHour = 3600;
constexpr Seconds kDay = 24 * kHour;

std::string by_strftime(Seconds time, const char* format) {
  const std::tm parts = local_calendar(time);
  std::array<char, 256> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

const char* relative_format(Seconds time, Seconds now) {
  const auto day_of = [](Seconds when) { return (when + local_calendar(when).tm_gmtoff) / kDay; };
  const std::int64_t days = day_of(time) - day_of(now);
  if (days == 0) return "%H:%M:%S";
  if (days == -1) return "Ystday %H:%M";
  if (days == 1) return "Tomorr %H:%M";
  if (local_calendar(time).tm_year != local_calendar(now).tm_year) return "%-d %b %Y";
  return days < 0 || days > 6 ? "%-d %b %H:%M" : "%a %H:%M";
}

}  // namespace

std::string short_time_text(Seconds duration) {
  if (duration >= kDay) return long_time_text(duration);
  if (duration >= kHour) return fmt::format("{}:{:02}:{:02}", duration / kHour, duration / 60 % 60, duration % 60);
  return fmt::format("{}:{:02}", duration / 60, duration % 60);
}

std::string long_time_text(Seconds duration) {
  return fmt::format("{}{:02}:{:02}:{:02}", duration >= kDay ? std::to_string(duration / kDay) + "-" : "",
                     duration / kHour % 24, duration / 60 % 60, duration % 60);
}

std::string date_text(Seconds time, const std::string& format, Seconds now) {
  if (format == "relative") return by_strftime(time, relative_format(time, now));
  return by_strftime(time, contains(format, "%") ? format.c_str() : "%FT%T");
}

std::string heading_date_text(Seconds time) { return by_strftime(time, "%a %b %d %T %Y"); }

std::string memory_text(std::int64_t bytes, char unit) {
  constexpr std::string_view kUnits = "KMGTP";
  if (bytes == 0) return "0";
  const std::int64_t kilobytes = (bytes - 1) / 1024 + 1;
  auto amount = static_cast<double>(kilobytes);
  std::size_t at = 0;
  const auto goes_on = [&] {
    return unit != 0 ? kUnits[at] != unit : amount >= 1024 && static_cast<std::int64_t>(amount) % 512 == 0;
  };
  for (; at + 1 < kUnits.size() && goes_on(); ++at) amount /= 1024;
  const bool is_whole = amount == static_cast<double>(static_cast<std::int64_t>(amount));
  return fmt::format("{:.{}f}{}", amount, is_whole ? 0 : 2, kUnits[at]);
}

std::vector<IndexRange> runs_of(const std::vector<std::int64_t>& indices) {
  std::vector<IndexRange> runs;
  for (const std::int64_t index : indices) {
    if (runs.empty() || runs.back().last + 1 != index) runs.push_back({index, index});
    runs.back().last = index;
  }
  return runs;
}

std::string indices_text(const std::vector<std::int64_t>& indices) {
  if (indices.size() > 5 && indices.back() - indices.front() > 10) {
    const std::int64_t step = indices[1] - indices[0];
    const auto is_uneven = [&](std::int64_t index, std::int64_t next) { return next - index != step; };
    if (step > 1 && std::ranges::adjacent_find(indices, is_uneven) == indices.end())
      return fmt::format("{}-{}:{}", indices.front(), indices.back(), step);
  }
  std::vector<std::string> parts;
  for (const IndexRange& run : runs_of(indices))
    parts.push_back(run.first == run.last ? std::to_string(run.first) : fmt::format("{}-{}", run.first, run.last));
  return join(parts, ",");
}

bool equal_in_any_case(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other,
                            [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); });
}

bool abbreviates(std::string_view word, std::string_view whole, std::size_t least) {
  return word.size() >= least && equal_in_any_case(word, whole.substr(0, word.size()));
}

}  // namespace cjs::slurm
