#pragma once

#include <optional>
#include <string>
#include <vector>

#include "matrix.hpp"
#include "stripe/arguments.hpp"

namespace matsum {

struct Options {
  std::vector<std::string> files;  // A and B, or
  std::optional<Array> generated;  // their shape
  std::uint64_t seed = 1;
  std::string name = "c";
  std::vector<std::uint32_t> tiles = {0};  // a run for each; 0: the fast path
  std::uint32_t clients = 0;               // 0: the device chooses
  Layout layout{65536, {}, false};
  std::uint64_t window_bytes = 16 << 20;
  std::string device = "auto";
  unsigned threads = 0;  // 0: as many as there is work for
  std::string dump;
  bool json = false;
  bool help = false;
};

// Throws Failure with the option and what would work.
Options parse_options(const std::vector<std::string>& words, const ServerSource& configured);
extern const char* const usage;

}  // namespace matsum
