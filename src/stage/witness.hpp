// Whether the login node shows all that the compute node saw when the script ended. Pure.
//
// The two may disagree on inodes and ctimes, and a purge may take the record of what the job was given, so they need
// not agree on what has changed. They sum up instead all that is as new as the oldest change that the node saw.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "stage/listing.hpp"

namespace cjs {

// As remote/stage_witness.sh prints it: these numbers in base 36, with dots between.
struct Tally {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::int64_t names = 0;  // the sum of their hashes
  std::int64_t ages = 0;   // the sum of their times, in seconds after `since`
  Seconds since = 0;
  std::int64_t flags = 0;

  // An empty output file is not counted: nothing is lost with it.
  static constexpr std::int64_t kEmptyStdout = 1;
  static constexpr std::int64_t kEmptyStderr = 2;
  static constexpr std::int64_t kWholeListing = 4;  // stage.listing is neither missing nor cut
};

std::optional<Tally> parse_tally(std::string_view word);

// `files` and the tally of the `rest` are what the login node has. Files may have grown or been added since the
// witness.
bool has_all_of(const Tally& witness, const std::vector<RemoteFile>& files, const Tally& rest);

}  // namespace cjs
