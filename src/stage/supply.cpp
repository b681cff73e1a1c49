#include "stage/supply.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/system.hpp"

namespace cjs {

void prune_workshop(const std::string& state_directory, Seconds unused_since) {
  constexpr Seconds kLongestUse = 86400;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(workshop_in(state_directory), ignored)) {
    struct stat status {};
    if (lstat(entry.path().c_str(), &status) == 0 && status.st_mtime < std::min(unused_since, now() - kLongestUse))
      std::filesystem::remove_all(entry.path(), ignored);
  }
}

}  // namespace cjs
