#include "race/packing.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

namespace cjs::race {
namespace {

// A directory costs about a tenth of a second.
constexpr std::int64_t kBundleMs = 4000;
constexpr std::int64_t kLastBundlesMs = 500;
// Work that is worth a submission.
constexpr std::int64_t kWorthRunnerMs = 4000;
constexpr std::int64_t kWorthWideningMs = 120'000;
constexpr std::int64_t kSlotsBeforeWidening = 8;
constexpr std::int64_t kFirstRunners = 8;
constexpr std::int64_t kExpectedSlots = 16;
constexpr std::int64_t kMostOfferedJobs = 1024;
constexpr std::int64_t kOfferedMs = 2000;
constexpr std::int64_t kMostJobsAhead = 8;

std::int64_t divided_up(std::int64_t amount, std::int64_t by) { return (amount + by - 1) / by; }

// A cluster without runners needs one offer, to get any.
std::int64_t offers_to_keep_busy(const Share& share) { return share.slots > 0 ? share.slots : share.coming_slots > 0; }

// An offer takes several round trips to replace, and quick jobs would leave their slots idle for that long.
bool has_enough_offers(const Share& share) {
  const std::int64_t ahead = share.pace_ms == 0 ? 0 : std::min(kOfferedMs / share.pace_ms, kMostJobsAhead);
  if (share.offered_jobs >= kMostOfferedJobs && share.offers > share.slots / 2) return true;
  return share.offers >= share.slots + share.coming_slots && share.offered_jobs >= ahead * share.slots;
}

}  // namespace

// They shrink towards the end, so that all slots finish together.
std::int64_t bundle_size(const Workload& work, std::int64_t waiting, std::int64_t most) {
  if (work.pace_ms == 0) return 1;
  const std::int64_t fair =
      std::max(divided_up(waiting, 2 * std::max<std::int64_t>(work.slots, 1)), kLastBundlesMs / work.pace_ms);
  return std::clamp<std::int64_t>(std::min(kBundleMs / work.pace_ms, fair), 1, most);
}

std::int64_t runners_of_use(const Workload& work) {
  const std::int64_t jobs = work.unstarted - work.idle_slots;
  if (work.pace_ms == 0 || work.pace_ms >= kWorthRunnerMs) return std::max<std::int64_t>(jobs, 0);
  return std::max<std::int64_t>(jobs * work.pace_ms / kWorthRunnerMs - work.slots, 0);
}

std::int64_t most_waiting_runners(std::int64_t slots, std::int64_t seconds_waited) {
  return kFirstRunners * (1 + seconds_waited / 2) + slots;
}

std::int64_t spare_seconds(const Workload& work, std::int64_t job_walltime, bool is_short) {
  const std::int64_t each_ms = work.pace_ms > 0 ? 2 * work.pace_ms : 1000 * job_walltime;
  const std::int64_t share = work.unstarted / std::max(work.slots, kExpectedSlots) * each_ms / 1000;
  return is_short ? kShortSpareSeconds : std::clamp(share, kShortSpareSeconds, kMostSpareSeconds);
}

std::int64_t runner_slots(const Workload& work, const Share& share) {
  const auto earned =
      static_cast<std::uint64_t>(std::clamp<std::int64_t>(share.slots / kSlotsBeforeWidening, 1, kMostSlots));
  const auto slots = static_cast<std::int64_t>(std::bit_floor(earned));
  const std::int64_t all = work.slots + share.coming_slots + slots;
  return work.unstarted >= 4 * all && work.unstarted * work.pace_ms >= kWorthWideningMs * all ? slots : 1;
}

std::optional<std::size_t> next_to_feed(const std::vector<Share>& shares, bool takes_all) {
  const auto urgency = [&](const Share& share) {
    const double turns = static_cast<double>(takes_all ? share.offered_jobs : share.offers) /
                         static_cast<double>(std::max<std::int64_t>(share.slots, 1));
    return std::tuple(share.offers < share.idle_slots(), share.offers < share.slots, -turns);
  };
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const Share& share = shares[i];
    if (!share.is_open || (has_enough_offers(share) && !takes_all)) continue;
    if (!best || urgency(share) > urgency(shares[*best])) best = i;
  }
  return best;
}

std::vector<std::int64_t> offers_to_move(std::vector<Share> shares, std::int64_t spare) {
  std::vector<std::int64_t> moved(shares.size());
  const auto level = [&](const auto& needs, const auto& keeps) {
    for (Share& taker : shares) {
      while (taker.is_open && taker.offers < needs(taker)) {
        const auto giver =
            std::ranges::max_element(shares, {}, [&](const Share& one) { return one.offers - keeps(one); });
        if (spare-- <= 0) {
          if (giver->offers <= keeps(*giver)) return;
          --giver->offers;
          ++moved[giver - shares.begin()];
        }
        ++taker.offers;
      }
    }
  };
  const auto idle = [](const Share& share) { return share.idle_slots(); };
  const auto slots = [](const Share& share) { return share.slots; };
  level(idle, idle);
  level(slots, slots);
  level(offers_to_keep_busy, offers_to_keep_busy);
  return moved;
}

}  // namespace cjs::race
