// Copies from one cluster to another, by the best method that works.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "stage/stage.hpp"

namespace cjs {

struct RemotePath {
  Endpoint endpoint;  // this machine is an Endpoint too, with a local login
  std::string path;   // absolute there
};

// From best to worst.
enum class TransferMethod {
  none,        // one login reaches both ends
  filesystem,  // both mount a declared file system
  push,        // the source logs in to the destination
  pull,        // the destination logs in to the source
  relay,       // through this process's memory
};

struct Moved {
  TransferMethod method = TransferMethod::none;
  std::int64_t bytes = 0;
};

// "pushed directly over SSH"
std::string describe(TransferMethod method);

// Thread-safe, for different destinations. Remembers for a while which clusters can reach each other.
class Mover {
 public:
  // Copies a file or directory, with modes and times. `to.path` appears whole and checked, or not at all; its parents
  // are made, and a file already there is replaced. After a failure or a crash, a repeated call resumes.
  // Throws StageRefused if the source does not exist or the destination is a directory.
  Moved copy(const RemotePath& from, const RemotePath& to, const Progress& progress);
  // That of the last large copy from this cluster to another, or a guess.
  std::int64_t bytes_per_second(const std::string& cluster);

 private:
  struct KnownMethod {
    TransferMethod method = TransferMethod::relay;
    Seconds until = 0;
  };

  Moved copy_by_best_method(const RemotePath& from, const RemotePath& to, const Progress& progress);

  std::mutex mutex_;
  std::map<std::string, std::int64_t> rates_;
  std::map<std::string, KnownMethod> methods_;
};

}  // namespace cjs
