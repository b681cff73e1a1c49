#include "race/standing.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace cjs::race {
namespace {

// "At once" is within a minute, or a twentieth of the walltime.
constexpr std::int64_t kAtOnceSeconds = 60;
constexpr std::int64_t kAtOnceShare = 20;
constexpr std::int64_t kConfirmedForSeconds = 3600;
// Of calling a sound cluster bad, where some of the jobs fail wherever they run.
constexpr double kAcceptedChance = 0.005;

// A run that lasts longer is not failing as those did.
std::int64_t patience_of(const Standing::Row& row) { return 2 * row.longest_seconds + 5; }

// One that began well before the failures says nothing of them: something may have broken since.
void vouch(Standings& standings, const std::string& cluster, std::int64_t began, std::int64_t lasted) {
  for (auto& [name, standing] : standings) {
    Standing::Row& row = standing.row;
    if (row.count == 0 || began < row.first_at - patience_of(row) || lasted <= patience_of(row)) continue;
    row.is_confirmed = true;
    if (name != cluster) continue;
    row = {};
    standing.passes = std::max<std::int64_t>(standing.passes, 1);
  }
}

// How often such jobs fail of themselves: where they do best, or else there before the row began.
double usual_failure_rate(const Standings& standings, const Standing& judged) {
  const auto rate = [](std::int64_t failures, std::int64_t passes) {
    // A standard deviation more, since few runs may have been lucky.
    const double likely = static_cast<double>(failures) + std::sqrt(static_cast<double>(failures));
    return likely / (likely + static_cast<double>(passes + 1));
  };
  std::optional<double> best;
  for (const auto& [name, other] : standings) {
    if (&other != &judged && other.passes > 0) best = std::min(best.value_or(1), rate(other.failures, other.passes));
  }
  return best.value_or(rate(judged.failures - judged.row.count, judged.passes));
}

bool is_too_long_for_chance(const Standings& standings, const Standing& standing) {
  const double chance_of_row = std::pow(usual_failure_rate(standings, standing), standing.row.count);
  return standing.row.count >= (standing.passes == 0 ? 2 : 3) &&
         chance_of_row * static_cast<double>(standing.passes + 1) <= kAcceptedChance;
}

}  // namespace

void count_run(Standings& standings, const EndedRun& run, std::int64_t now) {
  Standing& standing = standings[run.cluster];
  if (run.status == 0 || run.seconds > std::max(kAtOnceSeconds, run.walltime / kAtOnceShare)) {
    ++standing.passes;
    return vouch(standings, run.cluster, run.began, INT64_MAX);
  }
  ++standing.failures;
  Standing::Row& row = standing.row;
  if (row.count++ == 0) row.first_at = now;
  row.last_at = now;
  row.longest_seconds = std::max(row.longest_seconds, run.seconds);
  row.last_status = run.status;
  row.is_excused = false;
}

void judge(Standings& standings, const std::vector<LiveCopy>& live, std::int64_t now) {
  for (const LiveCopy& copy : live) {
    if (copy.began != 0) vouch(standings, copy.cluster, copy.began, now - copy.began);
  }
  for (auto& [name, standing] : standings) {
    std::int64_t copies = 0;
    std::int64_t running = 0;
    for (const LiveCopy& copy : live) {
      copies += copy.cluster == name ? 1 : 0;
      running += copy.cluster == name && copy.began != 0 ? 1 : 0;
    }
    // Of a wave, those that fail of themselves end first.
    const bool is_much_of_its_wave = 2 * standing.row.count > running;
    standing.trust = standing.row.count == 0 || standing.row.is_excused                   ? Trust::good
                     : is_much_of_its_wave && is_too_long_for_chance(standings, standing) ? Trust::bad
                     : standing.passes == 0 && copies > 0                                 ? Trust::doubted
                                                                                          : Trust::good;
  }
}

void give_another_chance(Standings& standings, bool has_unfinished_jobs, std::int64_t now) {
  for (auto& [name, standing] : standings) {
    Standing::Row& row = standing.row;
    if (row.count == 0 || (row.last_at > now - kConfirmedForSeconds && (row.is_confirmed || has_unfinished_jobs)))
      continue;
    row.is_excused = true;
    standing.trust = Trust::good;
  }
}

bool has_failures(const Standings& standings) {
  return std::ranges::any_of(standings, [](const auto& one) { return one.second.row.count > 0; });
}

}  // namespace cjs::race
