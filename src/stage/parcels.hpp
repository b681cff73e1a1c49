// Divides a tree into parcels, which a cluster caches by their content: each large file alone, the rest in packs.
//
// A pack is a fragment of a tar archive. One whose files are unchanged is kept as it was last time, so a new file costs
// only itself. Otherwise packs end where a hash of the name says, so that even after a restart most come out the same.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/system.hpp"
#include "stage/manifest.hpp"
#include "stage/named_locks.hpp"
#include "stage/pieces.hpp"
#include "stage/tree.hpp"

namespace cjs {

struct Parcel {
  std::vector<const LocalFile*> files;
  bool is_pack = false;
  std::string name;  // "SIZE-DIGEST"; empty for a large file that is not yet read
  std::int64_t size = 0;
  std::string cksum;  // "CRC SIZE"; known with the name
  std::vector<Fact> facts;
  std::string bytes;                // a pack's, if they were worth keeping
  std::vector<std::string> unread;  // files that are left out after all: no permission
  bool is_void = false;             // nothing of it could be read
};

// Not open if it has gone, or is no longer a regular file, or may not be read; `parcel.unread` has the last kind.
Fd open_input(const LocalFile& file, Parcel& parcel);
// Reads the files as they are now.
void read_pack(Parcel& parcel);

// Thread-safe. Remembers what it has read.
class Packer {
 public:
  struct Sums {
    std::string digest;
    std::string cksum;
  };

  // Directories come first. Very large files are left unread: they can be read while they are sent.
  std::vector<Parcel> divide(const std::string& top, const Tree& tree, Meter& meter);
  // Gives a large file its name without reading it, if its digest is remembered.
  void recall(Parcel& parcel);
  void read_large(Parcel& parcel, Meter& meter);
  void name_large(Parcel& parcel, std::int64_t size, const Sums& sums);

 private:
  struct KnownPack {
    std::vector<std::uint64_t> identities;
    std::string name;  // empty if a file had not settled
    std::int64_t size = 0;
    std::string cksum;
    std::vector<Fact> facts;
  };
  std::vector<Parcel> packs_as_before(const std::string& top, std::vector<const LocalFile*>& files);
  void remember(const std::string& top, const std::vector<Parcel>& packs);

  NamedLocks readers_;
  std::mutex mutex_;
  std::map<std::string, std::vector<KnownPack>> packs_;
  std::size_t remembered_files_ = 0;
  std::unordered_map<std::uint64_t, Sums> digests_;
};

}  // namespace cjs
