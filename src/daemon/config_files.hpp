#pragma once

#include <mutex>

#include "daemon/daemon.hpp"

namespace cjs {

// Reads the configuration, off the loop, whenever its files have changed, and tells the engine. Thread-safe.
class ConfigFiles {
 public:
  explicit ConfigFiles(Daemon& daemon) : daemon_(daemon) {}
  // `choice` is $CJS_CONFIG; nothing: as before.
  void refresh(const std::optional<std::string>& choice);

 private:
  Daemon& daemon_;
  std::mutex mutex_;
  std::optional<std::string> choice_;
  std::string stamp_;
};

}  // namespace cjs
