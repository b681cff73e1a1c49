// Slurm's dates: any of a day and a time of day, or a time from now.
#include <algorithm>
#include <ctime>

#include "base/calendar.hpp"
#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/sbatch_values.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

class SlurmDate {
 public:
  SlurmDate(std::string_view text, Seconds now) : text_(lower(trim(text))), rest_(text_), now_(now) {
    parts_ = local_calendar(now);
    parts_.tm_hour = parts_.tm_min = parts_.tm_sec = 0;
  }

  Seconds read(bool is_past) {
    if (take("uts")) return parse_count(rest_, kLatest);
    if (take("now")) return from_now();
    while (!rest_.empty()) read_part();
    if (!has_day_ && !has_time_) fail();
    if (!has_year_ && !is_past && moment() <= now_) ++(has_day_ ? parts_.tm_year : parts_.tm_mday);
    if (!has_year_ && is_past && has_day_ && moment() > now_) --parts_.tm_year;
    return moment();
  }

 private:
  static constexpr Seconds kLatest = 253'402'300'799;  // the end of 9999

  [[noreturn]] static void fail() {
    throw BadValue("write a time as now+2hours, 16:00, tomorrow, 2035-01-20 or 2035-01-20T12:34");
  }

  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::size_t digits() const { return std::min(rest_.find_first_not_of("0123456789"), rest_.size()); }

  int take_number(std::size_t most_digits, int least, int most) {
    const std::size_t length = std::min(digits(), most_digits);
    const auto number = parse_integer(rest_.substr(0, length));
    if (!number || *number < least || *number > most) fail();
    rest_.remove_prefix(length);
    return static_cast<int>(*number);
  }

  Seconds from_now() {
    constexpr std::pair<std::string_view, Seconds> kUnits[] = {{"", 1},        {"second", 1},  {"minute", 60},
                                                               {"hour", 3600}, {"day", 86400}, {"week", 604800}};
    rest_ = trim(rest_);
    if (rest_.empty()) return now_;
    const int sign = take("+") ? 1 : take("-") ? -1 : 0;
    rest_ = trim(rest_);
    const Seconds count = take_number(9, 0, 999'999'999);
    rest_ = trim(rest_);
    if (rest_.size() > 1 && rest_.ends_with('s')) rest_.remove_suffix(1);
    for (const auto& [name, unit] : kUnits) {
      if (sign != 0 && rest_ == name) return std::clamp<Seconds>(now_ + sign * count * unit, 0, kLatest);
    }
    fail();
  }

  void read_part() {
    constexpr std::pair<std::string_view, int> kHours[] = {
        {"midnight", 0}, {"elevenses", 11}, {"noon", 12}, {"fika", 15}, {"teatime", 16}};
    for (const auto& [name, hour] : kHours) {
      if (!take(name)) continue;
      parts_.tm_hour = hour;
      has_time_ = true;
      return;
    }
    if (const bool today = take("today"); today || take("tomorrow")) {
      parts_.tm_mday += today ? 0 : 1;
      has_day_ = has_year_ = true;
    } else if (!take(" ") && !take("-") && !take("t")) {
      digits() <= 2 && rest_.substr(digits()).starts_with(':') ? read_time() : read_day();
    }
  }

  void read_time() {
    parts_.tm_hour = take_number(2, 0, 23);
    take(":");
    parts_.tm_min = take_number(2, 0, 59);
    if (take(":")) parts_.tm_sec = take_number(2, 0, 59);
    rest_ = trim(rest_);
    if (const bool after_noon = take("pm"); after_noon || take("am")) {
      if (parts_.tm_hour > 12) fail();
      parts_.tm_hour = parts_.tm_hour % 12 + (after_noon ? 12 : 0);
    }
    has_time_ = true;
  }

  // YYYY-MM-DD, or MM/DD[/YY] with slashes, dots or nothing between.
  void read_day() {
    has_day_ = true;
    has_year_ = digits() == 4 && rest_.substr(4).starts_with('-') && rest_.substr(5).find('-') <= 2;
    if (has_year_) parts_.tm_year = take_number(4, 1970, 9999) - 1900;
    const auto take_separator = [&] { return has_year_ ? take("-") : take("/") || take("."); };
    take_separator();
    parts_.tm_mon = take_number(2, 1, 12) - 1;
    take_separator();
    parts_.tm_mday = take_number(2, 1, 31);
    if (has_year_ || (!take_separator() && digits() == 0)) return;
    parts_.tm_year = take_number(2, 0, 99) + 100;
    has_year_ = true;
  }

  Seconds moment() const {
    std::tm parts = parts_;
    parts.tm_isdst = -1;
    return std::mktime(&parts);
  }

  std::string text_;
  std::string_view rest_;
  Seconds now_;
  std::tm parts_{};
  bool has_day_ = false;
  bool has_year_ = false;
  bool has_time_ = false;
};

}  // namespace

Seconds parse_slurm_date(std::string_view text, Seconds now, bool is_past) {
  return SlurmDate(text, now).read(is_past);
}

}  // namespace cjs
