#include "pipeline/engine/replaced.hpp"

#include <filesystem>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "pipeline/engine/contents.hpp"
#include "stage/landing.hpp"
#include "stage/paths.hpp"

namespace cjs::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRunPrefix = "pipeline";

std::int64_t bytes_below(const std::string& path) {
  std::int64_t bytes = 0;
  attempt(path, [&] {
    for (const Member& member : members_of(path)) bytes += member.status.st_size;
  });
  return bytes;
}

std::int64_t sum_of(const std::map<RunId, std::int64_t>& sizes) {
  std::int64_t bytes = 0;
  for (const auto& entry : sizes) bytes += entry.second;
  return bytes;
}

}  // namespace

std::string ReplacedResults::directory_of(RunId run) const {
  return directory_ + "/" + std::string(kRunPrefix) + std::to_string(run);
}

void ReplacedResults::drop_until(std::int64_t bytes, Seconds oldest, RunId spared) {
  if (!sizes_) {
    sizes_.emplace();
    for (const std::string& path : paths_matching(literal_glob(directory_) + "/" + std::string(kRunPrefix) + "*")) {
      if (const auto run = parse_integer(name_of(path).substr(kRunPrefix.size()))) (*sizes_)[*run] = bytes_below(path);
    }
  }
  for (const auto& [run, size] : std::map(*sizes_)) {
    struct stat status {};
    const bool is_recent = stat(directory_of(run).c_str(), &status) == 0 && status.st_mtim.tv_sec >= oldest;
    if (run == spared || (is_recent && sum_of(*sizes_) <= bytes)) continue;
    std::error_code left;
    fs::remove_all(directory_of(run), left);
    sizes_->erase(run);
  }
}

void ReplacedResults::trim(const Config& config) {
  const std::lock_guard lock(mutex_);
  drop_until(config.max_undo_bytes, now() - config.history, 0);
}

void ReplacedResults::keep(RunId run, const std::string& path, const std::string& name, const Config& config) {
  const std::lock_guard lock(mutex_);
  const std::int64_t size = bytes_below(path);
  const std::int64_t room = config.max_undo_bytes - size;
  if (room >= 0) drop_until(room, 0, run);
  if (room >= 0 && sum_of(*sizes_) <= room) {
    const std::string wanted = path_from(directory_of(run), name);
    std::string kept = wanted;
    for (int count = 1; fs::exists(fs::symlink_status(kept)); ++count) kept = name_beside(wanted, "later", count);
    fs::create_directories(parent_of(kept));
    if (rename(path.c_str(), kept.c_str()) != 0) {
      fs::copy(path, kept, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    }
    (*sizes_)[run] += size;
  }
  fs::remove_all(path);
}

}  // namespace cjs::pipeline
