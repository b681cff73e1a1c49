// Earlier results that runs have replaced or removed, kept within `history` and `max_undo_bytes`. Thread-safe.
#pragma once

#include <mutex>

#include "pipeline/board.hpp"

namespace cjs::pipeline {

class ReplacedResults {
 public:
  explicit ReplacedResults(std::string directory) : directory_(std::move(directory)) {}

  // It exists only if something of that run's is kept.
  std::string directory_of(RunId run) const;
  // Moves the file or directory there, as `name`. Older runs' make room for it; if that is not enough, it is removed.
  void keep(RunId run, const std::string& path, const std::string& name, const Config& config);
  void trim(const Config& config);

 private:
  void drop_until(std::int64_t bytes, Seconds oldest, RunId spared);

  const std::string directory_;
  std::mutex mutex_;
  std::optional<std::map<RunId, std::int64_t>> sizes_;
};

}  // namespace cjs::pipeline
