// One core to a state directory, also where that is on a file system whose locks each login node keeps to itself.
#pragma once

#include <optional>
#include <string>

#include "base/system.hpp"

namespace cjs {

class Ownership {
 public:
  // Nothing if a core already answers here. Throws if one runs on another machine.
  static std::optional<Ownership> take(const std::string& directory);

  // To be called every second: answers a core that is starting elsewhere. False if that one has taken over.
  bool defend() const;
  void release() const;

 private:
  Ownership(std::string directory, Fd lock) : directory_(std::move(directory)), lock_(std::move(lock)) {}
  std::string owner() const;

  std::string directory_;
  Fd lock_;  // a POSIX lock, which NFS honours and a crash releases; closing any other descriptor of it would too
};

}  // namespace cjs
