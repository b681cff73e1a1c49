#pragma once

#include <cstdint>
#include <ctime>

namespace cjs {

// Seconds since the Unix epoch, as a date and time in this process's time zone.
inline std::tm local_calendar(std::int64_t seconds) {
  const std::time_t time = seconds;
  std::tm parts{};
  localtime_r(&time, &parts);
  return parts;
}

}  // namespace cjs
