// files.db in the state directory: snapshots, and what jobs have brought home.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "store/sqlite.hpp"

namespace cjs {

// Thread-safe. It is made when it is first used.
class FileStore {
 public:
  explicit FileStore(const std::string& state_directory) : path_(state_directory + "/files.db") {}

  template <class Work>
  auto use(const Work& work) {
    const std::lock_guard lock(mutex_);
    return work(opened());
  }
  // On disk when it returns.
  template <class Work>
  void change(const Work& work) {
    use([&](Database& database) { database.transaction([&] { work(database); }); });
  }
  bool exists() const;

 private:
  Database& opened();

  std::string path_;
  std::mutex mutex_;
  std::optional<Database> database_;
};

}  // namespace cjs
