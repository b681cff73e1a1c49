#include "adapters/replies.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/values.hpp"

namespace cjs::adapters {
namespace {

constexpr int kNotFound = 127;
constexpr std::int64_t kLargestCount = std::int64_t{1} << 40;
constexpr std::size_t kLongestComplaint = 2000;

// Checked first, because these replies repeat the user's own words.
bool names_a_mistake(std::string_view text) {
  return mentions(text, {"unknown resource", "unknown queue", "invalid partition", "illegal", "invalid syntax"});
}

bool is_passing_limit(std::string_view text) {
  return mentions(text, {kTryLater, "maximum number of jobs", "would exceed", "too many", "queue is not enabled",
                         "maxsubmitjob", "grpsubmitjob", "partition not available", "temporarily", "try again",
                         "no space left", "disk quota exceeded"});
}

bool leaves_doubt(const Reply& reply) {
  const bool killed = reply.status == 128 + 1 || reply.status == 128 + 9 || reply.status == 128 + 15;
  return killed || reply.status == 0 || trim(reply.output).empty() ||
         mentions(reply.output, {"connect", "communicat", "unable to contact", "timed out", "time out", "timeout",
                                 "zero bytes", "end of file", "protocol", "system error", "internal server error",
                                 "munge", "shutting down", "segmentation fault"});
}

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

bool is_one_of(std::string_view word, Phrases choices) { return std::ranges::find(choices, word) != choices.end(); }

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

SubmitResult judge_submission(const Reply& reply, const std::string& id) {
  using Kind = SubmitResult::Kind;
  if (reply.status == 0 && !id.empty()) return {Kind::accepted, id};

  Words lines = lines_of(reply.output);
  lines.erase(std::ranges::find_if(lines, [](const std::string& line) { return line.starts_with("usage:"); }),
              lines.end());
  std::string words = join(lines, "\n").substr(0, kLongestComplaint);
  if (words.empty()) words = fmt::format("no job id, and exit status {}", reply.status);

  if (!id.empty()) return {Kind::unknown, words};
  if (reply.status == kNotFound && mentions(words, {"not found"})) {
    return {Kind::refused, words + " (the cluster's `path` says where its commands are)"};
  }
  if (reply.status != 0 && names_a_mistake(words)) return {Kind::refused, words};
  if (leaves_doubt(reply)) return {Kind::unknown, words};
  return {is_passing_limit(words) ? Kind::later : Kind::refused, words};
}

bool succeeded_or_gone(const Reply& reply, Phrases gone) {
  const Words lines = lines_of(reply.output);
  return reply.status == 0 ||
         (!lines.empty() && std::ranges::all_of(lines, [&](const std::string& line) { return mentions(line, gone); }));
}

}  // namespace cjs::adapters
