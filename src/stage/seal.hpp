// Files and directories that we keep on a cluster, with a record of what they held (remote/stage_seal.sh).
#pragma once

#include <string>
#include <vector>

#include "stage/listing.hpp"
#include "stage/move.hpp"

namespace cjs {

struct Kept {
  std::string tally;  // "FILES-BYTES" of what is there; empty if it does not exist
  std::string seal;   // the tally that it had, perhaps with ".CRC"; empty if none was recorded

  bool is_whole() const { return !tally.empty() && (seal.empty() || seal.substr(0, seal.find('.')) == tally); }
  std::int64_t bytes() const;
};

std::string tally_of(const std::vector<RemoteFile>& files);
// Throws StageWaits if the cluster cannot say.
Kept inspect_kept(const RemotePath& place);
// Records what is there now.
Kept seal_kept(const RemotePath& place, bool with_crc);
void remove_kept(const RemotePath& place);

}  // namespace cjs
