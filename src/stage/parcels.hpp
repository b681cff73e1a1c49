// Divides a tree into parcels, which a cluster caches by their content: each large file alone, the rest in packs.
//
// A pack is a fragment of a tar archive. One whose files are unchanged is kept as it was last time, so a new file costs
// only itself. Otherwise packs end where a hash of the name says, so that most come out the same anyway.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "stage/tree.hpp"

namespace cjs {

struct Parcel {
  // In the order in which they are unpacked. The snapshot store keeps these by number.
  // An archive is a whole one that the cluster has made, in place of a pack.
  enum class Kind { directories, pack, large, hard_links, archive };
  Kind kind = Kind::pack;
  std::vector<LocalFile> files;
  std::string name;  // "SIZE-DIGEST"; empty for a large file that has not been read
  std::int64_t size = 0;
  std::string cksum;  // "CRC SIZE"; known with the name
  std::string key;    // of its record in the snapshot store

  bool is_pack() const { return kind != Kind::large; }
};
using Parcels = std::vector<std::shared_ptr<const Parcel>>;

inline constexpr Seconds kTimeOfDirectories = 1'000'000'000;

struct Division {
  Parcels unchanged;
  std::vector<Parcel> to_read;
};
// Pure. `before` is how the same tree was last divided; a file there with no identity stands for any of its name.
Division divide(std::vector<LocalFile> files, const Parcels& before);

// Not open if it has gone, or is no longer a regular file, or may not be read. The last kind is added to `unread`.
Fd open_input(const LocalFile& file, std::vector<std::string>& unread);
// Reads the files as they are now, names the pack, and returns its bytes. Those that cannot be read are taken out.
std::string read_pack(Parcel& pack, std::vector<std::string>& unread);
void name_large(Parcel& parcel, const std::string& name, const std::string& cksum);

}  // namespace cjs
