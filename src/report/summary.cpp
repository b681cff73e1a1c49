#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <numeric>

#include "base/calendar.hpp"
#include "base/text.hpp"

namespace cjs::report {
namespace {

constexpr int kBadUsage = 2;

Month parse_month(const std::string& text, std::string_view option, int month_of_a_year) {
  const auto parts = split(text, '-');
  const auto number = [&](std::size_t at) { return static_cast<int>(parse_integer(parts[at]).value_or(0)); };
  const bool has_form = parts[0].size() == 4 && (parts.size() == 1 || (parts.size() == 2 && parts[1].size() <= 2));
  const int month = has_form && parts.size() == 2 ? number(1) : month_of_a_year;
  if (!has_form || number(0) <= 0 || month < 1 || month > 12)
    throw Error(fmt::format("{} {}: write a month as 2026-03, or a year as 2026", option, one_line(text)), kBadUsage);
  return 12 * number(0) + month - 1;
}

double hours_of(std::int64_t count, Seconds seconds) {
  return static_cast<double>(count) * static_cast<double>(seconds) / 3600;
}

void add_to(Share& share, std::int64_t used, std::int64_t asked, Seconds weight = 1) {
  if (asked <= 0 || weight <= 0) return;
  share.used += static_cast<double>(used) * static_cast<double>(weight);
  share.asked += static_cast<double>(asked) * static_cast<double>(weight);
  ++share.jobs;
}

}  // namespace

Month month_of(Seconds time) {
  const std::tm parts = local_calendar(time);
  return 12 * (parts.tm_year + 1900) + parts.tm_mon;
}

std::string month_text(Month month) { return fmt::format("{:04}-{:02}", month / 12, month % 12 + 1); }

Period parse_period(const std::string& from, const std::string& until) {
  Period period;
  if (!from.empty()) period.first = parse_month(from, "--from", 1);
  if (!until.empty()) period.last = parse_month(until, "--until", 12);
  if (period.first > period.last) throw Error(fmt::format("--from {} is after --until {}", from, until), kBadUsage);
  return period;
}

void Tally::add(const Use& use) {
  const bool ended_here = use.outcome != Outcome::none;
  jobs += ended_here ? 1 : 0;
  failed += use.outcome == Outcome::failed ? 1 : 0;
  cancelled += use.outcome == Outcome::cancelled ? 1 : 0;
  races += use.raced ? 1 : 0;
  races_won += use.raced && ended_here ? 1 : 0;
  cpu_hours += hours_of(use.cpus, use.seconds);
  gpu_hours += hours_of(use.gpus, use.seconds);
  gate_cpu_hours += hours_of(use.cpus, use.gate_seconds);
  add_to(cpu, use.cpu_used, use.cpu_asked);
  add_to(memory, use.memory_used_bytes, use.memory_asked_bytes, use.seconds);
  add_to(walltime, use.seconds, use.walltime_asked);
  if (use.wait != Use::kUnseen) waits.push_back(use.wait);
}

std::optional<Seconds> Tally::wait_percentile(int percent) const {
  if (waits.empty()) return std::nullopt;
  std::vector<Seconds> ranked = waits;
  const auto wanted = ranked.begin() + (std::ssize(ranked) * percent + 99) / 100 - 1;
  std::ranges::nth_element(ranked, wanted);
  return *wanted;
}

std::optional<Seconds> Tally::mean_wait() const {
  if (waits.empty()) return std::nullopt;
  return (std::accumulate(waits.begin(), waits.end(), Seconds{0}) + std::ssize(waits) / 2) / std::ssize(waits);
}

void Summary::add(const Use& use, Month month) {
  cells[{month, use.cluster}].add(use);
  clusters[use.cluster].add(use);
  for (Tally* together : {&months[month], &all}) {
    together->add(use);
    together->races = together->races_won;
  }
}

}  // namespace cjs::report
