#pragma once

#include <string>
#include <vector>

#include "device.hpp"
#include "stripe/manifest.hpp"

namespace matsum {

// The steps of a run overlap, so their seconds may add up to more than the total.
struct Report {
  std::string name;
  Manifest manifest;
  bool on_gpu = false;
  std::string device;
  std::string why_no_gpu;
  std::uint32_t tile = 0;
  std::uint32_t clients = 0;
  std::uint64_t windows = 0;
  double load_seconds = 0;
  DeviceSeconds device_seconds;
  double send_seconds = 0;
  std::vector<double> write_seconds;  // of each server
  double total_seconds = 0;
  std::uint64_t peak_memory_bytes = 0;
};

// A column for each run.
std::string as_text(const std::vector<Report>& reports);
// An object, or for several runs an array of them.
std::string as_json(const std::vector<Report>& reports);

}  // namespace matsum
