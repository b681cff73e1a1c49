// Whether the login node shows all that the compute node saw when the script ended. Pure.
//
// The compute node prints a tally of its files, the witness. The login node makes the same tally, and the two are
// compared. They cannot compare lists of changes: inodes and ctimes may differ between them, and a purge may remove
// the record of the inputs. So both sum up every file that is at least as new as the oldest change that the node saw.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "stage/listing.hpp"

namespace cjs {

// As remote/stage_witness.sh prints it: these numbers in base 36, with dots between.
struct FileTally {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::int64_t names = 0;  // the sum of their hashes
  std::int64_t ages = 0;   // the sum of their times, in seconds after `since`
  Seconds since = 0;
  std::int64_t removed = 0;  // of the files that the job was given
  std::int64_t flags = 0;

  // An empty output file is not counted: nothing is lost with it.
  static constexpr std::int64_t kEmptyStdout = 1;
  static constexpr std::int64_t kEmptyStderr = 2;
  static constexpr std::int64_t kWholeListing = 4;  // stage.listing is neither missing nor cut
};

std::optional<FileTally> parse_tally(std::string_view word);

// `files` and the tally of the `rest` are what the login node has. Files may have grown or been added since the
// witness.
bool has_all_of(const FileTally& witness, const std::vector<RemoteFile>& files, const FileTally& rest);

}  // namespace cjs
