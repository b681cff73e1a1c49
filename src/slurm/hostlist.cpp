#include "slurm/hostlist.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs::slurm {
namespace {

constexpr std::string_view kHostDigits = "0123456789";
constexpr std::size_t kMostHostDigits = 18;
constexpr std::size_t kLongestHostName = 255;

Error bad_hostlist(std::string_view text) { return Error("Invalid hostlist: " + one_line(text.substr(0, 100))); }

// What the inside of one pair of brackets stands for.
std::vector<std::string> bracketed_numbers(std::string_view inside, std::string_view whole) {
  std::vector<std::string> numbers;
  for (const std::string& range : split(inside, ',')) {
    const std::vector<std::string> ends = split(range, '-');
    const auto is_number = [](const std::string& end) {
      return !end.empty() && end.size() <= kMostHostDigits && end.find_first_not_of(kHostDigits) == std::string::npos;
    };
    if (ends.empty() || ends.size() > 2 || !std::ranges::all_of(ends, is_number)) throw bad_hostlist(whole);
    const std::int64_t first = std::stoll(ends.front());
    const std::int64_t last = std::stoll(ends.back());
    if (last < first || numbers.size() + static_cast<std::size_t>(last - first) >= kMaxHosts) throw bad_hostlist(whole);
    for (std::int64_t number = first; number <= last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
  }
  if (numbers.empty()) throw bad_hostlist(whole);
  return numbers;
}

std::vector<std::string> each_followed_by(const std::vector<std::string>& heads, const std::vector<std::string>& tails,
                                          std::string_view whole) {
  if (heads.size() * tails.size() > kMaxHosts || heads.back().size() + tails.back().size() > kLongestHostName)
    throw bad_hostlist(whole);
  std::vector<std::string> names;
  for (const std::string& head : heads) {
    for (const std::string& tail : tails) names.push_back(head + tail);
  }
  return names;
}

struct NumberedName {
  std::string prefix;
  std::string digits;  // empty if it does not end in a number
  std::int64_t number = -1;
};

NumberedName numbered(const std::string& name) {
  const std::size_t start = name.find_last_not_of(kHostDigits) + 1;
  if (start == name.size() || name.size() - start > kMostHostDigits) return {name};
  return {name.substr(0, start), name.substr(start), std::stoll(name.substr(start))};
}

// They have one prefix, and each a number.
std::string numbers_text(const std::vector<NumberedName>& names) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < names.size(); first = ++last) {
    const std::size_t width = names[first].digits.size();
    while (last + 1 < names.size() && names[last + 1].digits == fmt::format("{:0{}}", names[last].number + 1, width))
      ++last;
    runs.push_back(names[first].digits + (last > first ? "-" + names[last].digits : ""));
  }
  return names.size() == 1 ? runs.front() : "[" + join(runs, ",") + "]";
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view text) {
  constexpr std::string_view kSeparators = ", \t\n";
  std::vector<std::string> names;
  for (std::size_t at = text.find_first_not_of(kSeparators); at < text.size();
       at = text.find_first_not_of(kSeparators, at)) {
    std::vector<std::string> heads{""};
    while (at < text.size() && kSeparators.find(text[at]) == std::string_view::npos) {
      const bool opens = text[at] == '[';
      const std::size_t end = opens ? text.find(']', at) : std::min(text.find_first_of("[], \t\n", at), text.size());
      if (end == std::string_view::npos || end == at) throw bad_hostlist(text);
      const std::string_view part = text.substr(at, end - at);
      heads = each_followed_by(heads, opens ? bracketed_numbers(part.substr(1), text) : std::vector{std::string(part)},
                               text);
      at = opens ? end + 1 : end;
    }
    if (names.size() + heads.size() > kMaxHosts) throw bad_hostlist(text);
    names.insert(names.end(), heads.begin(), heads.end());
  }
  return names;
}

std::string compress_hostlist(const std::vector<std::string>& names) {
  std::vector<std::vector<NumberedName>> groups;
  for (const std::string& name : names) {
    NumberedName next = numbered(name);
    const bool joins = !groups.empty() && next.number >= 0 && groups.back().back().number >= 0 &&
                       groups.back().back().prefix == next.prefix;
    (joins ? groups.back() : groups.emplace_back()).push_back(std::move(next));
  }
  std::vector<std::string> parts;
  parts.reserve(groups.size());
  for (const auto& group : groups) parts.push_back(group.front().prefix + numbers_text(group));
  return join(parts, ",");
}

bool host_precedes(const std::string& name, const std::string& other) {
  const NumberedName one = numbered(name);
  const NumberedName two = numbered(other);
  return std::tie(one.prefix, one.number, one.digits) < std::tie(two.prefix, two.number, two.digits);
}

}  // namespace cjs::slurm
