#include "adapters/replies.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/values.hpp"

namespace cjs::adapters {
namespace {

constexpr std::int64_t kLargestCount = std::int64_t{1} << 40;
constexpr std::size_t kLongestWords = 200;

std::string sequence_number(const std::string& id) { return id.substr(0, id.find_first_of(".;*")); }

}  // namespace

Words lines_of(std::string_view text) {
  Words lines;
  for (const std::string& line : split(text, '\n')) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  return lines;
}

bool mentions(std::string_view text, Phrases phrases) {
  const std::string lowered = lower(text);
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return contains(lowered, phrase); });
}

bool is_number(std::string_view word) { return !word.empty() && word.find_first_not_of("0123456789") == word.npos; }

bool is_job_id(std::string_view word) {
  const auto in_host_name = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '.' || letter == '-' || letter == '_';
  };
  return is_number(word.substr(0, word.find('.'))) && !word.ends_with('.') && std::ranges::all_of(word, in_host_name);
}

std::int64_t count_in(std::string_view word) {
  return std::clamp<std::int64_t>(parse_integer(word).value_or(0), 0, kLargestCount);
}

std::int64_t bytes_in(std::string_view word) {
  try {
    return word.empty() ? 0 : parse_size(word).bytes;
  } catch (const BadValue&) {
    return 0;
  }
}

Seconds seconds_in(std::string_view word) {
  try {
    return word.empty() ? 0 : parse_duration(word);
  } catch (const BadValue&) {
    return 0;
  }
}

std::string_view section(std::string_view output, std::string_view name) {
  const std::string marker = fmt::format("cjs-section {}\n", name);
  const auto start = output.find(marker);
  if (start == output.npos) return {};
  output.remove_prefix(start + marker.size());
  return output.substr(0, output.find("cjs-section "));
}

bool fits(const std::string& line, Phrases patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), line.c_str(), FNM_CASEFOLD) == 0;
  });
}

bool has_line(std::string_view text, Phrases patterns) {
  return std::ranges::any_of(lines_of(text), [&](const std::string& line) { return fits(line, patterns); });
}

ListedJob job_named(const std::string& id, const std::string& name, bool whole) {
  return {.id = id, .name = whole ? name : "", .may_be_ours = name.starts_with("cjs-")};
}

std::string short_line(std::string_view text) { return one_line(text.substr(0, kLongestWords)); }

std::optional<Jobs> answer_about(const Words& ids, const Jobs& described, const Words& unknown,
                                 const std::function<bool(const std::string&, const std::string&)>& same) {
  std::multimap<std::string, const ListedJob*> by_number;
  for (const ListedJob& job : described) by_number.emplace(sequence_number(job.id), &job);
  Jobs jobs;
  bool answered = ids.empty();
  for (const std::string& id : ids) {
    const auto [first, last] = by_number.equal_range(sequence_number(id));
    const auto found = std::find_if(first, last, [&](const auto& job) { return same(job.second->id, id); });
    if (found != last) {
      jobs.emplace_back(*found->second).id = id;
    } else if (std::ranges::none_of(unknown, [&](const std::string& gone) { return same(gone, id); })) {
      jobs.push_back({.id = id});
      continue;
    }
    answered = true;
  }
  return answered ? std::optional(jobs) : std::nullopt;
}

}  // namespace cjs::adapters
