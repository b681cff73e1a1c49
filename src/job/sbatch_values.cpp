#include "job/sbatch_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

// Slurm's own indices end at 4,000,000.
constexpr std::int64_t kIndicesPerNumber = 10'000'000;

std::vector<IndexRange> ranges_of_indices(std::vector<std::int64_t> indices) {
  std::ranges::sort(indices);
  std::vector<IndexRange> ranges;
  for (const std::int64_t index : indices) {
    IndexRange* last = ranges.empty() ? nullptr : &ranges.back();
    if (last != nullptr && index == last->last) continue;
    if (last != nullptr && last->first == last->last) last->step = index - last->first;
    if (last != nullptr && index == last->last + last->step) {
      last->last = index;
    } else {
      ranges.push_back({index, index});
    }
  }
  return ranges;
}

// NUMBER[_INDEX][+MINUTES]
Dependency slurm_dependency(Dependency::Kind kind, std::string_view text) {
  Dependency dependency{.kind = kind, .counts_any_end = true};
  if (const auto plus = text.find('+'); plus != text.npos) {
    if (kind != Dependency::Kind::after) throw BadValue("only after takes a delay");
    dependency.delay = parse_slurm_time(text.substr(plus + 1));
    text = text.substr(0, plus);
  }
  const auto mark = text.find('_');
  dependency.job.number = parse_count(text.substr(0, mark), std::numeric_limits<std::int64_t>::max());
  if (mark == text.npos) return dependency;
  const std::string_view index = text.substr(mark + 1);
  dependency.job.index = index == "*" ? JobId::kWholeArray : parse_count(index, std::numeric_limits<int>::max());
  return dependency;
}

Dependency::Kind slurm_dependency_kind(const std::string& name) {
  constexpr std::array kKinds{"after", "afterok", "afternotok", "afterany", "aftercorr"};
  const auto* found = std::ranges::find(kKinds, lower(name));
  if (found != kKinds.end()) return static_cast<Dependency::Kind>(found - kKinds.begin());
  throw BadValue(fmt::format(
      "cjs has no '{}' dependency; it has after, afterok, afternotok, afterany, aftercorr and singleton", name));
}

// `value(letter, width)` gives what a pattern stands for, or nothing to leave it.
template <class Value>
std::string with_patterns_filled(std::string_view text, Value value) {
  constexpr std::int64_t kWidest = 10;
  std::string result;
  for (auto mark = text.find('%'); mark != text.npos; mark = text.find('%')) {
    const auto letter = text.find_first_not_of("0123456789", mark + 1);
    if (letter == text.npos) break;
    const std::string_view digits = text.substr(mark + 1, letter - mark - 1);
    const std::int64_t width =
        digits.empty() ? 1 : std::clamp<std::int64_t>(parse_integer(digits).value_or(kWidest), 1, kWidest);
    const std::optional<std::string> filled = value(text[letter], width);
    result.append(text.substr(0, mark)).append(filled ? *filled : text.substr(mark, letter + 1 - mark));
    text.remove_prefix(letter + 1);
  }
  return result.append(text);
}

}  // namespace

Seconds parse_slurm_time(std::string_view text) {
  constexpr Seconds kLongest = 60LL * 365 * 24 * 3600;
  if (text == "-1" || lower(text) == "infinite" || lower(text) == "unlimited") return 0;
  const auto dash = text.find('-');
  const auto parts = split(dash == text.npos ? text : text.substr(dash + 1), ':');
  if (text.empty() || dash == 0 || parts.size() > 3 || text.find_first_not_of("0123456789:-") != text.npos)
    throw BadValue("write a time as MINUTES, MINUTES:SECONDS, HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]");
  Seconds total = dash == text.npos ? 0 : parse_count(text.substr(0, dash), kLongest) * 24 * 3600;
  Seconds unit = dash != text.npos || parts.size() == 3 ? 3600 : 60;
  for (const std::string& part : parts) {
    total += parse_count(part, kLongest) * unit;
    unit /= 60;
  }
  if (total > kLongest) throw BadValue("that is over 60 years");
  return (total + 59) / 60 * 60;
}

std::int64_t parse_slurm_memory(std::string_view text) {
  constexpr std::int64_t kMebibyte = 1 << 20;
  constexpr std::int64_t kLargest = std::int64_t{1} << 56;
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const std::string suffix = text.size() == digits.size() ? "m" : lower(text.substr(digits.size()));
  const auto prefix = std::string_view("kmgt").find(suffix[0]);
  if (digits.empty() || prefix == text.npos || (suffix.size() > 1 && suffix.substr(1) != "b"))
    throw BadValue("write a size as a whole number and K, M, G or T, such as 1536M");
  const std::int64_t unit = std::int64_t{1024} << (10 * prefix);
  return (parse_count(digits, kLargest / unit) * unit + kMebibyte - 1) / kMebibyte * kMebibyte;
}

int priority_for_nice(std::string_view text) {
  constexpr std::int64_t kUsualNice = 100;
  constexpr std::int64_t kLowest = 1024;
  const auto nice = text.empty() ? kUsualNice : parse_integer(text.substr(text.starts_with('+') ? 1 : 0));
  if (!nice) throw BadValue("use a whole number");
  return -static_cast<int>(std::clamp<std::int64_t>(*nice, 0, kLowest));
}

SlurmSignal parse_slurm_signal(std::string_view text) {
  constexpr std::int64_t kLastSignal = 64;
  constexpr Seconds kEarliest = 65535;
  const auto names = split_words(kLinuxSignals);
  SlurmSignal signal;
  if (const auto colon = text.find(':'); colon != text.npos) {
    const std::string flags = lower(text.substr(0, colon));
    if (flags.find_first_not_of("br") != text.npos) throw BadValue("write it as [B:]SIGNAL[@SECONDS]");
    signal.batch_only = contains(flags, "b");
    signal.for_reservation = contains(flags, "r");
    text.remove_prefix(colon + 1);
  }
  const auto at = text.find('@');
  if (at != text.npos) signal.seconds = parse_count(text.substr(at + 1), kEarliest);
  for (const unsigned char letter : text.substr(0, at)) signal.name += static_cast<char>(std::toupper(letter));
  if (signal.name.starts_with("SIG")) signal.name.erase(0, 3);
  const auto number = parse_integer(signal.name).value_or(0);
  if (number >= 1 && number <= std::ssize(names)) signal.name = names[static_cast<std::size_t>(number - 1)];
  if ((number < 1 || number > kLastSignal) && std::ranges::count(names, signal.name) == 0)
    throw BadValue("there is no such signal; the nearest is " + nearest(signal.name.substr(0, kLastSignal), names));
  return signal;
}

ArraySpec parse_slurm_array(std::string_view text) {
  const auto percent = text.find('%');
  ArraySpec array{.text = std::string(text.substr(0, percent))};
  std::erase_if(array.text, [](char letter) { return letter == '[' || letter == ']' || letter == ' '; });
  if (percent != text.npos) array.max_running = parse_count(text.substr(percent + 1), kIndicesPerNumber);
  if (array.max_running == 0) array.max_running.reset();
  std::int64_t count = 0;
  for (const std::string& part : split(array.text, ',')) {
    if (part.empty()) continue;
    const auto range = parse_index_ranges(part);
    count += count_indices(range);
    if (count > kMaxSubjobs) throw BadValue(fmt::format("the limit is {} subjobs", kMaxSubjobs));
    if (range[0].last >= kIndicesPerNumber) throw BadValue(fmt::format("an index is below {}", kIndicesPerNumber));
    array.ranges.push_back(range[0]);
  }
  if (count == 0) throw BadValue("no indices are given");
  if (array.ranges.size() == 1) return array;
  std::vector<std::int64_t> indices;
  for (const IndexRange& range : array.ranges) {
    for (std::int64_t index = range.first; index <= range.last; index += range.step) indices.push_back(index);
  }
  array.ranges = ranges_of_indices(std::move(indices));
  return array;
}

std::vector<Dependency> parse_slurm_dependencies(std::string_view text) {
  const bool any = contains(text, "?");
  std::vector<Dependency> dependencies;
  if (text == "0") return dependencies;
  // After a list of ids, Slurm takes a bare one too: afterok:1,2. It waits for that one with afterany.
  for (const std::string& item : split(replace_all(text, "?", ","), ',')) {
    auto parts = split(item, ':');
    if (parts.empty()) continue;
    if (lower(item) == "singleton") {
      dependencies.push_back({.kind = Dependency::Kind::singleton, .counts_any_end = true});
      continue;
    }
    const bool is_bare = parts.size() == 1 && item.find_first_of("0123456789") == 0;
    const auto kind = is_bare ? Dependency::Kind::afterany : slurm_dependency_kind(parts[0]);
    if (!is_bare) parts.erase(parts.begin());
    if (parts.empty()) throw BadValue("write it as afterok:ID[:ID...]");
    for (const std::string& id : parts) dependencies.push_back(slurm_dependency(kind, id));
  }
  if (any && contains(text, ",")) throw BadValue("join dependencies with , for all of them or ? for any, not both");
  for (Dependency& dependency : dependencies) dependency.is_alternative = any;
  return dependencies;
}

std::int64_t slurm_job_number(JobId id) {
  return id.is_subjob() ? id.number * kIndicesPerNumber + id.index : id.number;
}

std::optional<JobId> subjob_numbered(std::int64_t number) {
  if (number < kIndicesPerNumber) return std::nullopt;
  return JobId{number / kIndicesPerNumber, number % kIndicesPerNumber};
}

std::string settle_file_pattern(std::string_view pattern, const std::string& job_name, const std::string& user) {
  const auto literal = [](std::string_view text) { return replace_all(text, "%", "%%"); };
  // One backslash anywhere turns all patterns off.
  if (contains(pattern, "\\")) {
    std::string plain;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] != '\\' || (++at < pattern.size())) plain += pattern[at];
    }
    return literal(plain);
  }
  return with_patterns_filled(pattern, [&](char letter, std::int64_t width) -> std::optional<std::string> {
    if (letter == 'x' || letter == 'u') return literal(letter == 'x' ? job_name : user);
    if (letter == 'n' || letter == 't' || letter == 'r') return fmt::format("{:0{}}", 0, width);
    return letter == 's' ? std::optional<std::string>("batch") : std::nullopt;
  });
}

std::string expand_file_pattern(std::string_view path, const JobSpec& job, JobId id, const std::string& node) {
  constexpr std::int64_t kNoIndex = 4'294'967'294;  // as Slurm has it
  // The submit directory's own name is not the user's pattern.
  const std::size_t fixed = is_within(path, job.workdir) ? std::min(job.workdir.size(), path.size()) : 0;
  const auto value = [&](char letter, std::int64_t width) -> std::optional<std::string> {
    const auto padded = [&](std::int64_t number) { return fmt::format("{:0{}}", number, width); };
    const std::int64_t index = id.is_subjob() ? id.index : kNoIndex;
    if (letter == '%') return "%";
    if (letter == 'A') return padded(id.number);
    if (letter == 'N' && !node.empty()) return node.substr(0, node.find_first_of("./"));
    if (id.is_array()) return std::nullopt;
    if (letter == 'j' || letter == 'J') return padded(slurm_job_number(id));
    if (letter == 'a' || letter == 'b') return padded(letter == 'a' ? index : index % 10);
    return std::nullopt;
  };
  return std::string(path.substr(0, fixed)) + with_patterns_filled(path.substr(fixed), value);
}

bool names_job_number(const std::string& path, const JobSpec& job) {
  return path.ends_with('/') || expand_file_pattern(path, job, {1, 0}) != expand_file_pattern(path, job, {2, 0});
}

bool appends_to_output(const JobSpec& job) {
  const auto mode = job.sbatch_options.find("open-mode");
  if (mode == job.sbatch_options.end() || mode->second != "append") return false;
  // A name with the job's number is new, and a job that runs again adds to its output in any case.
  const auto may_be_old = [&](const std::string& path) {
    return !path.empty() && path != "/dev/null" && !names_job_number(path, job);
  };
  return may_be_old(job.stdout_path) || may_be_old(job.stderr_path);
}

}  // namespace cjs
