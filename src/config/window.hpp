// Idle windows as users write them. open_for() is in config.hpp.
#pragma once

#include <optional>
#include <string>

#include "config/config.hpp"

namespace cjs {

// Hours, days and dates in any order: "18:00-08:00", "sat-sun all-day", "mon,wed 12:00-13:00 2027-01-10..2027-03-31".
// Throws Error with the cause.
Window parse_window(const std::string& text);
std::string to_string(const Window& window);

bool is_time_zone(const std::string& name);

// How long from `time` until the cluster is open: 0 if it is, nothing if that is over a year away.
std::optional<Seconds> opens_in(const ClusterConfig& cluster, Seconds time);

}  // namespace cjs
