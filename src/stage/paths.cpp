#include "stage/paths.hpp"

#include <glob.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <set>

#include "base/text.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

// For NAME:/path, where NAME is a declared file system.
StagedFile store_on_filesystem(const Config& config, const ClusterConfig& cluster, const StagedFile& file) {
  StagedFile found = file;
  const auto mounts = [&](const std::string& name, const StringMap& filesystems) {
    const auto mount = filesystems.find(file.cluster);
    if (mount == filesystems.end()) return false;
    found.cluster = name;
    found.path = path_from(mount->second, "./" + file.path) + (file.path.ends_with('/') ? "/" : "");
    return true;
  };
  if (mounts(cluster.name, cluster.filesystems) ||
      std::ranges::any_of(config.clusters, [&](const auto& other) { return mounts(other.name, other.filesystems); }) ||
      mounts("", config.filesystems)) {
    return found;
  }
  throw StageWaits(file.cluster + ":" + file.path + ": no cluster or declared file system is named " + file.cluster);
}

// Without ".", "..", or a slash too many.
bool is_plain(std::string_view path) {
  for (std::size_t start = path.starts_with('/') ? 1 : 0; start <= path.size();) {
    const std::string_view level = path.substr(start, path.find('/', start) - start);
    if (level.empty() || level == "." || level == "..") return false;
    start += level.size() + 1;
  }
  return true;
}

}  // namespace

std::string path_from(const std::string& directory, const std::string& path) {
  // It is called many times for each result, and std::filesystem is slow.
  if (is_plain(path) && path.starts_with('/')) return path;
  if (is_plain(path) && is_plain(directory)) return directory + "/" + path;
  std::string normal = (std::filesystem::path(directory) / path).lexically_normal();
  if (normal.size() > 1 && normal.ends_with('/')) normal.pop_back();
  return normal;
}

std::string real_path(const std::string& path) {
  // This is much the quicker, but only for what exists.
  if (std::array<char, PATH_MAX> real{}; realpath(path.c_str(), real.data()) != nullptr) return real.data();
  std::error_code unreadable;
  const std::string real = std::filesystem::weakly_canonical(path, unreadable);
  return path_from("/", unreadable ? path : real);
}

std::string path_below(const std::string& directory, const std::string& path) {
  return path.substr(std::min(path.size(), directory == "/" ? 1 : directory.size() + 1));
}

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  glob(pattern.c_str(), 0, nullptr, &found);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::string literal_glob(const std::string& path) {
  std::string pattern;
  for (const char letter : path) {
    if (contains("*?[]{}\\", {&letter, 1})) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

bool used_in_place(const ClusterConfig& cluster, const std::string& path) {
  return cluster.login.is_local() ||
         std::ranges::any_of(cluster.shared_paths, [&](const std::string& shared) { return is_within(path, shared); });
}

ClusterConfig common_view(const Config& config, const std::vector<std::string>& names) {
  const std::set<std::string> named(names.begin(), names.end());
  std::vector<const ClusterConfig*> clusters;
  for (const ClusterConfig& cluster : config.clusters) {
    if (named.empty() || named.contains(cluster.name)) clusters.push_back(&cluster);
  }
  ClusterConfig view;
  for (const ClusterConfig* cluster : clusters) {
    if (!cluster->login.is_local()) view.login = cluster->login;
    for (const std::string& path : cluster->shared_paths) {
      const auto shares_it = [&](const ClusterConfig* each) { return used_in_place(*each, path); };
      if (std::ranges::count(view.shared_paths, path) == 0 && std::ranges::all_of(clusters, shares_it))
        view.shared_paths.push_back(path);
    }
  }
  return view;
}

std::string path_in_job(const ClusterConfig& cluster, const std::string& directory, const std::string& path) {
  return used_in_place(cluster, path) ? path : directory + "/files" + (path == "/" ? "" : path);
}

std::optional<std::string> path_across(const StringMap& from, const std::string& path, const StringMap& to) {
  for (const auto& [name, mount] : from) {
    const std::string top = path_from("/", mount);
    if (const auto there = to.find(name); there != to.end() && is_within(path, top)) {
      return path_from(there->second, path_below(top, path)) + (path.ends_with('/') ? "/" : "");
    }
  }
  return std::nullopt;
}

StagedFile nearest_store(const Config& config, const ClusterConfig& cluster, StagedFile file) {
  std::optional<std::string> seen_from_cluster;
  if (file.cluster == kSameCluster || file.cluster == cluster.name) {
    seen_from_cluster = file.path;
  } else if (file.cluster.empty()) {
    seen_from_cluster =
        used_in_place(cluster, file.path) ? file.path : path_across(config.filesystems, file.path, cluster.filesystems);
  } else if (const ClusterConfig* other = config.find(file.cluster)) {
    seen_from_cluster = path_across(other->filesystems, file.path, cluster.filesystems);
  } else {
    return store_on_filesystem(config, cluster, file);
  }
  if (seen_from_cluster) {
    file.cluster = cluster.name;
    file.path = *seen_from_cluster;
  }
  return file;
}

std::string unknown_store(const Config& config, const JobSpec& job) {
  try {
    for (const auto* files : {&job.stage_in, &job.stage_out}) {
      for (const StagedFile& file : *files) {
        if (file.path.starts_with('/')) nearest_store(config, {}, file);
      }
    }
  } catch (const StageWaits& unknown) {
    return unknown.what();
  }
  return "";
}

}  // namespace cjs
