// When a waiting copy will start, from its site's own estimate and from what earlier copies met there. Pure.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs::race {

// A copy's time in a site's queue.
struct Wait {
  std::int64_t cpus = 1;
  Seconds walltime = 0;
  Seconds waited = 0;
  Seconds foretold = 0;  // the whole wait, as the site first estimated it; 0: it gave none
  bool started = false;  // false: it lost, or still waits, so its whole wait is only known to be longer
  bool operator==(const Wait&) const = default;
};

inline constexpr std::size_t kWaitsKept = 100;

struct Forecast {
  Seconds in = 0;
  bool from_site = false;
  std::size_t past_waits = 0;  // that it rests on
};

// From in how long its site now expects to start it, and the waits on all the job's clusters. Sites count on every job
// using its whole walltime, and know nothing of the other copies, so what they foretell is long.
Forecast forecast_from_site(const Wait& so_far, Seconds site_says, const std::vector<Wait>& past);
// From the waits on its own cluster alone. Nothing if they are too few.
std::optional<Forecast> forecast_from_past(const Wait& so_far, const std::vector<Wait>& past);

// Whether a copy that is expected in `other` seconds should take the holder's place. Estimates are rough, and for a
// moment of the change no copy can start unattended, so it must be clearly sooner.
bool is_clearly_sooner(Seconds other, Seconds holder);

// For the store: a line of numbers for each.
std::string format_waits(const std::vector<Wait>& waits);
std::vector<Wait> parse_waits(const std::string& text);

}  // namespace cjs::race
