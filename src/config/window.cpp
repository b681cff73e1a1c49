#include "config/window.hpp"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

constexpr int kDayMinutes = 24 * 60;
constexpr int kHorizonDays = 400;  // a window that outlasts this has no end
constexpr std::array<std::string_view, 7> kDayNames{"sunday",   "monday", "tuesday", "wednesday",
                                                    "thursday", "friday", "saturday"};

int parse_minute(const std::string& text) {
  const auto parts = split(text, ':');
  const auto hour = parts.size() == 2 ? parse_integer(parts[0]).value_or(-1) : -1;
  const auto minute = parts.size() == 2 && parts[1].size() == 2 ? parse_integer(parts[1]).value_or(-1) : -1;
  if (hour < 0 || hour > 24 || minute < 0 || minute > 59 || hour * 60 + minute > kDayMinutes) {
    throw Error(fmt::format("'{}' is not a time of day from 00:00 to 24:00", text));
  }
  return static_cast<int>(hour * 60 + minute);
}

void read_hours(const std::string& word, Window& window) {
  if (word == "all-day") return;
  const auto ends = split(word, '-');
  if (ends.size() != 2) throw Error(fmt::format("'{}' is not a range of hours such as 18:00-08:00", word));
  window.from_minute = parse_minute(ends[0]);
  window.to_minute = parse_minute(ends[1]);
  if (window.from_minute == kDayMinutes) throw Error("a window starts at 00:00, not at 24:00");
}

unsigned parse_weekday(const std::string& name) {
  for (unsigned day = 0; day < kDayNames.size(); ++day) {
    if (name.size() >= 3 && kDayNames.at(day).starts_with(name)) return day;
  }
  throw Error(fmt::format("'{}' is not a day (mon-fri), hours (18:00-08:00) or dates (2027-01-10..2027-03-31)", name));
}

unsigned parse_weekdays(const std::string& word) {
  const auto dash = word.find('-');
  unsigned day = parse_weekday(word.substr(0, dash));
  const unsigned last = dash == std::string::npos ? day : parse_weekday(word.substr(dash + 1));
  unsigned days = 1U << last;
  for (; day != last; day = (day + 1) % 7) days |= 1U << day;
  return days;
}

std::string date_text(absl::CivilDay day) {
  return fmt::format("{:04}-{:02}-{:02}", day.year(), day.month(), day.day());
}

std::string checked_date(const std::string& text) {
  const auto parts = split(text, '-');
  const auto number = [&](std::size_t i) { return parse_integer(parts[i]).value_or(0); };
  const bool shaped = text.size() == 10 && parts.size() == 3;
  if (text.empty() || (shaped && date_text(absl::CivilDay(number(0), number(1), number(2))) == text)) return text;
  throw Error(fmt::format("'{}' is not a date as YYYY-MM-DD", text));
}

void read_dates(const std::string& word, Window& window) {
  const auto dots = word.find("..");
  window.first_date = checked_date(word.substr(0, dots));
  window.last_date = dots == std::string::npos ? window.first_date : checked_date(word.substr(dots + 2));
  if (window.first_date.empty() && window.last_date.empty()) throw Error("a range of dates needs a date");
  if (!window.last_date.empty() && window.last_date < window.first_date) {
    throw Error(fmt::format("'{}' ends before it starts", word));
  }
}

// A cluster's windows as spans of real time, one day after another from the day before `time`.
class Calendar {
 public:
  Calendar(const ClusterConfig& cluster, Seconds time) : windows_(cluster.windows) {
    if (cluster.time_zone.empty()) {
      zone_ = absl::LocalTimeZone();
    } else if (!absl::LoadTimeZone(cluster.time_zone, &zone_)) {
      throw Error("unknown time zone " + cluster.time_zone);
    }
    day_ = absl::ToCivilDay(absl::FromUnixSeconds(time), zone_) - 1;
    last_day_ = day_ + kHorizonDays;
  }

  bool ended() const { return day_ > last_day_; }
  Seconds midnight() const { return instant(0); }

  // Those that open on this day, earliest first; then on to the next day.
  std::vector<std::pair<Seconds, Seconds>> take_day() {
    const std::string date = date_text(day_);
    const unsigned weekday = (static_cast<unsigned>(absl::GetWeekday(day_)) + 1) % 7;  // Abseil starts on Monday
    std::vector<std::pair<Seconds, Seconds>> spans;
    for (const Window& window : windows_) {
      const bool in_dates = date >= window.first_date && (window.last_date.empty() || date <= window.last_date);
      if (!in_dates || (window.weekdays & (1U << weekday)) == 0) continue;
      const int overnight = window.to_minute <= window.from_minute ? kDayMinutes : 0;
      spans.emplace_back(instant(window.from_minute), instant(window.to_minute + overnight));
    }
    std::ranges::sort(spans);
    ++day_;
    return spans;
  }

 private:
  // A time that the clocks skip is the moment of the change; one that they repeat is its first coming.
  Seconds instant(int minute) const {
    return absl::ToUnixSeconds(absl::FromCivil(absl::CivilMinute(day_) + minute, zone_));
  }

  const std::vector<Window>& windows_;
  absl::TimeZone zone_;
  absl::CivilDay day_;
  absl::CivilDay last_day_;
};

}  // namespace

Window parse_window(const std::string& text) {
  Window window;
  unsigned days = 0;
  int hour_ranges = 0;
  int date_ranges = 0;
  const std::string dashed = replace_all(replace_all(lower(text), "\u2013", "-"), " - ", "-");
  for (const std::string& word : split_words(replace_all(dashed, ",", " "))) {
    if (word == "all-day" || contains(word, ":")) {
      read_hours(word, window);
      ++hour_ranges;
    } else if (word.find_first_of("0123456789.") == 0) {
      read_dates(word, window);
      ++date_ranges;
    } else {
      days |= parse_weekdays(word);
    }
  }
  if (hour_ranges > 1 || date_ranges > 1)
    throw Error("a window has one range of hours and one of dates; list more windows");
  // In YAML, [mon,wed 18:00-08:00] is two items. The first must not come to mean the whole of Monday.
  if (hour_ranges + date_ranges == 0)
    throw Error(fmt::format("'{}' needs hours, such as 18:00-08:00 or all-day", text));
  if (days != 0) window.weekdays = days;
  return window;
}

std::string to_string(const Window& window) {
  std::vector<std::string> runs;
  const auto has = [&](unsigned day) { return day >= 1 && day <= 7 && (window.weekdays & (1U << (day % 7))) != 0; };
  for (unsigned day = 1; day <= 7 && window.weekdays != Window{}.weekdays; ++day) {
    const std::string name(kDayNames.at(day % 7).substr(0, 3));
    if (has(day) && !has(day - 1)) runs.push_back(name);
    if (has(day) && has(day - 1) && !has(day + 1)) runs.back() += "-" + name;
  }
  std::string text = runs.empty() ? "" : join(runs, ",") + " ";
  text += window.from_minute == 0 && window.to_minute == kDayMinutes
              ? "all-day"
              : fmt::format("{:02}:{:02}-{:02}:{:02}", window.from_minute / 60, window.from_minute % 60,
                            window.to_minute / 60, window.to_minute % 60);
  if (!window.first_date.empty() || !window.last_date.empty())
    text += " " + window.first_date + ".." + window.last_date;
  return text;
}

bool is_time_zone(const std::string& name) {
  absl::TimeZone zone;
  return absl::LoadTimeZone(name, &zone);
}

std::optional<Seconds> open_for(const ClusterConfig& cluster, Seconds time) {
  if (cluster.windows.empty()) return std::nullopt;
  Seconds closes = time;
  for (Calendar calendar(cluster, time); !calendar.ended();) {
    if (calendar.midnight() > closes) return closes - time;
    for (const auto& [from, to] : calendar.take_day()) {
      if (from <= closes) closes = std::max(closes, to);
    }
  }
  return std::nullopt;
}

std::optional<Seconds> opens_in(const ClusterConfig& cluster, Seconds time) {
  if (cluster.windows.empty()) return 0;
  for (Calendar calendar(cluster, time); !calendar.ended();) {
    for (const auto& [from, to] : calendar.take_day()) {
      if (to > std::max(from, time)) return std::max<Seconds>(from - time, 0);
    }
  }
  return std::nullopt;
}

}  // namespace cjs
