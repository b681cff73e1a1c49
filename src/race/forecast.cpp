#include "race/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace cjs::race {
namespace {

constexpr std::size_t kEnoughWaits = 3;
constexpr std::int64_t kAlikeWithin = 4;  // times the CPUs or the walltime

struct Sample {
  double value;
  bool is_lower_bound;
  auto operator<=>(const Sample&) const = default;
};

// Kaplan and Meier's estimate. Most copies lose, and the winners' waits alone would flatter every cluster.
std::optional<double> median_of(std::vector<Sample> samples) {
  if (samples.size() < kEnoughWaits) return std::nullopt;
  std::ranges::sort(samples);
  double still_waiting = 1;
  auto at_risk = static_cast<double>(samples.size());
  for (const Sample& sample : samples) {
    if (!sample.is_lower_bound) still_waiting *= 1 - 1 / at_risk;
    if (still_waiting <= 0.5 + 1e-9) return sample.value;
    --at_risk;
  }
  return std::nullopt;
}

bool is_alike(const Wait& one, const Wait& other) {
  const auto is_near = [](std::int64_t a, std::int64_t b) { return std::max(a, b) / kAlikeWithin <= std::min(a, b); };
  return is_near(one.cpus, other.cpus) && is_near(one.walltime, other.walltime);
}

std::optional<Forecast> from_past(const Wait& so_far, const std::vector<Wait>& past, bool only_alike) {
  std::vector<Sample> rests;
  for (const Wait& wait : past) {
    if (wait.waited >= so_far.waited && (!only_alike || is_alike(wait, so_far)))
      rests.push_back({static_cast<double>(wait.waited - so_far.waited), !wait.started});
  }
  const auto rest = median_of(rests);
  return rest ? std::optional(Forecast{std::llround(*rest), false, rests.size()}) : std::nullopt;
}

}  // namespace

Forecast forecast_from_site(const Wait& so_far, Seconds site_says, const std::vector<Wait>& past) {
  std::vector<Sample> ratios;
  for (const Wait& wait : past) {
    if (wait.started && wait.foretold > 0 && wait.waited >= so_far.waited)
      ratios.push_back({static_cast<double>(wait.waited) / static_cast<double>(wait.foretold), false});
  }
  const double ratio = median_of(ratios).value_or(1);
  if (ratio >= 1) return {site_says, true};
  return {std::llround(static_cast<double>(site_says) * ratio), true, ratios.size()};
}

std::optional<Forecast> forecast_from_past(const Wait& so_far, const std::vector<Wait>& past) {
  const auto like_this = from_past(so_far, past, true);
  return like_this ? like_this : from_past(so_far, past, false);
}

bool is_clearly_sooner(Seconds other, Seconds holder) { return other + 60 < holder - holder / 4; }

std::string format_waits(const std::vector<Wait>& waits) {
  std::ostringstream text;
  for (const auto& [cpus, walltime, waited, foretold, started] : waits)
    text << cpus << ' ' << walltime << ' ' << waited << ' ' << foretold << ' ' << started << '\n';
  return text.str();
}

std::vector<Wait> parse_waits(const std::string& text) {
  std::istringstream lines(text);
  std::vector<Wait> waits;
  for (Wait wait; lines >> wait.cpus >> wait.walltime >> wait.waited >> wait.foretold >> wait.started;)
    waits.push_back(wait);
  return waits;
}

}  // namespace cjs::race
