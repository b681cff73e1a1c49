// --device auto. The operands start in the host's memory and the sum must end there, so a GPU is not faster for every
// size or on every machine. A run therefore times its own first windows, and none of that work is wasted.
#pragma once

#include <cstdint>
#include <string>

namespace matsum {

// Of some windows on one device, from their loading until they have all gone to the servers.
struct Pace {
  double seconds = 0;
  double summing_seconds = 0;
  double waiting_seconds = 0;  // for the servers, while there was more to load
};

// The sum, as the choice sees it.
class Trial {
 public:
  virtual ~Trial() = default;
  // Sums the next windows, or as many as are left.
  virtual Pace sum(bool on_gpu, std::uint64_t windows) = 0;
  virtual double windows_left() const = 0;
  // Throws Failure with the reason if none can be used.
  virtual void start_gpu() = 0;
};

constexpr std::uint64_t trial_windows = 16;
// To start CUDA and pin the windows' memory. This is an assumption, not a measurement.
constexpr double gpu_start_seconds = 0.5;

// Makes the whole sum. Returns why the GPU was not taken, or nothing if it was.
std::string sum_on_faster_device(Trial& trial);

}  // namespace matsum
