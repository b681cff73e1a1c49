// What files hold, here and on clusters. Equal content has the same digest in both, wherever sha256sum or shasum is
// found. Links are followed. A file is read again only once it has been touched.
#pragma once

#include "extension/extension.hpp"
#include "flow/engine/flow_store.hpp"

namespace cjs {

// A file of this size is known by its inode, size and time of change, without its ctime, which each hard link alters.
inline constexpr std::int64_t kLargeInputBytes = 16 << 20;

struct FileContent {
  std::string digest;  // empty if it does not exist
  std::int64_t bytes = 0;
};

// Thread-safe.
class Digests {
 public:
  Digests(Services& services, FlowStore& store) : services_(services), store_(store) {}

  FileContent here(const std::string& path) const;
  // The path may be from the spool. Throws StageWaits or LinkError while its cluster cannot say.
  FileContent of(const StagedFile& file) const;

 private:
  Services& services_;
  FlowStore& store_;
};

}  // namespace cjs
