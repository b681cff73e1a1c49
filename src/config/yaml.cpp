#include "config/yaml.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

using Units = std::map<std::string, double>;

// Takes "1.5 unit" off the front of `text`.
std::optional<double> take_amount(std::string_view& text, const Units& units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(number) || number < 0) return std::nullopt;
  text = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  const auto length = std::min(text.find_first_of("0123456789 "), text.size());
  const auto unit = units.find(lower(text.substr(0, length)));
  text = trim(text.substr(length));
  if (unit == units.end()) return std::nullopt;
  return number * unit->second;
}

}  // namespace

std::optional<Seconds> parse_duration_text(std::string_view text) {
  static const Units units{{"s", 1},     {"sec", 1},      {"seconds", 1},  {"m", 60},      {"min", 60},
                           {"h", 3600},  {"minutes", 60}, {"hours", 3600}, {"hour", 3600}, {"day", 86400},
                           {"d", 86400}, {"days", 86400}, {"w", 7 * 86400}};
  std::string spelled(text);
  if (parse_integer(text)) spelled += "s";
  if (const auto parts = split(text, ':'); parts.size() == 3)
    spelled = parts[0] + "h" + parts[1] + "m" + parts[2] + "s";
  double total = 0;
  for (text = spelled; !text.empty();) {
    const auto amount = take_amount(text, units);
    if (!amount) return std::nullopt;
    total += *amount;
  }
  if (total > 1e10 || std::abs(total - std::round(total)) > 1e-6) return std::nullopt;
  return std::llround(total);
}

void Yaml::fail(const std::string& cause) const {
  throw Error(one_line(fmt::format("{}:{}: {}{}", file, line, key.empty() ? "" : key + ": ", cause)));
}

void Yaml::read(const Fields& fields) const {
  std::map<std::string, int> seen;
  for (const Yaml& entry : entries()) {
    const auto field = std::ranges::find(fields, lower(entry.key), &Fields::value_type::first);
    if (field == fields.end()) {
      std::vector<std::string> names;
      for (const auto& known : fields) names.push_back(known.first);
      entry.fail(fmt::format("no such key here; the nearest is '{}'", nearest(entry.key, names)));
    }
    const auto [first, is_new] = seen.emplace(field->first, entry.line);
    if (!is_new) entry.fail(fmt::format("given twice, first on line {}", first->second));
    field->second(entry);
  }
}

const Yaml* Yaml::find(std::string_view name) const {
  const std::string wanted = lower(name);
  const auto found = std::ranges::find_if(entries(), [&](const Yaml& entry) { return lower(entry.key) == wanted; });
  return found == entries().end() ? nullptr : &*found;
}

const Yaml& Yaml::require(std::string_view name) const {
  const Yaml* found = find(name);
  if (found == nullptr) fail(fmt::format("'{}' is missing", name));
  return *found;
}

const std::vector<Yaml>& Yaml::entries() const {
  if (kind != Kind::map && kind != Kind::empty) fail("expected lines of 'key: value', with a space after the colon");
  return children;
}

std::vector<Yaml> Yaml::items() const {
  if (kind == Kind::empty) return {};
  if (kind != Kind::list) return {*this};
  std::vector<Yaml> result = children;
  for (Yaml& item : result) item.key = key;
  return result;
}

std::string Yaml::lines() const {
  if (kind == Kind::list || kind == Kind::map) fail("expected one value; put text with [ ], { } or ': ' in quotes");
  if (trim(scalar).empty()) fail("needs a value; put text that starts with #, or a lone ~, in quotes");
  if (scalar.find('\0') != std::string::npos) fail("holds a NUL byte");
  return scalar;
}

std::string Yaml::text() const {
  std::string result = lines();
  if (result.ends_with('\n')) result.pop_back();
  if (one_line(result) != result) fail("expected one line without control characters; is a quote left open?");
  return result;
}

std::vector<std::string> Yaml::texts() const {
  std::vector<std::string> result;
  for (const Yaml& item : items()) result.push_back(item.text());
  return result;
}

StringMap Yaml::text_map() const {
  StringMap result;
  for (const Yaml& entry : entries()) {
    const bool blank = entry.kind == Kind::empty || (entry.kind == Kind::scalar && entry.scalar.empty());
    result[entry.key] = blank ? "" : entry.text();
  }
  return result;
}

std::size_t Yaml::choice(const std::vector<std::string>& words) const {
  const auto found = std::ranges::find(words, lower(text()));
  if (found == words.end()) {
    fail(fmt::format("'{}' is not one of {}; the nearest is '{}'", scalar, join(words, ", "), nearest(scalar, words)));
  }
  return static_cast<std::size_t>(found - words.begin());
}

bool Yaml::boolean() const { return choice({"true", "false", "yes", "no", "on", "off"}) % 2 == 0; }

std::int64_t Yaml::integer(std::int64_t least, std::int64_t most) const {
  const auto value = parse_integer(replace_all(text(), "_", ""));
  if (!value || *value < least || *value > most) {
    fail(fmt::format("'{}' is not a whole number from {} to {}", scalar, least, most));
  }
  return *value;
}

Seconds Yaml::duration(Seconds least) const {
  const auto value = parse_duration_text(text());
  if (!value) fail(fmt::format("'{}' is not a time in whole seconds, such as 90s, 5m, 12h, 7d or 01:30:00", scalar));
  if (*value < least) fail(fmt::format("must be at least {}s", least));
  return *value;
}

std::int64_t Yaml::bytes() const {
  static const Units units{{"", 1},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
                           {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40},
                           {"k", 1e3},   {"m", 1e6},      {"g", 1e9},      {"t", 1e12}};
  const std::string whole = text();
  std::string_view rest = whole;
  const auto amount = take_amount(rest, units);
  if (!amount || !rest.empty() || *amount > 1e18) fail(fmt::format("'{}' is not a size such as 500MB or 20GB", scalar));
  return std::llround(*amount);
}

}  // namespace cjs
