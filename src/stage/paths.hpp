// Where things are, here and on a cluster. Paths are absolute unless said otherwise.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/config.hpp"

namespace cjs {

// The start of the name of anything of ours that stands for a while among the user's files.
inline constexpr std::string_view kPartialPrefix = ".cjs-part-";
// At the top of a copy's files: see Recipe::set_bait().
inline constexpr std::string_view kBaitName = ".cjs-part-bait";
// As StagedFile::cluster: whichever one runs the job.
inline constexpr std::string_view kSameCluster = ".";

// `path` from `directory`, without ".", ".." or a last slash.
std::string path_from(const std::string& directory, const std::string& path);
// "a/b" for DIRECTORY/a/b, and "" for the directory itself.
std::string path_below(const std::string& directory, const std::string& path);
// Normal, and with links followed as far as it exists on this machine.
std::string real_path(const std::string& path);
// What exists of the paths that match a pattern for glob(). It looks at this machine's files.
std::vector<std::string> paths_matching(const std::string& pattern);
// A pattern for glob() that matches only `path`.
std::string literal_glob(const std::string& path);

bool used_in_place(const ClusterConfig& cluster, const std::string& path);
// Stands for the named clusters, or for all if none is: it uses in place only what each of them does.
ClusterConfig common_view(const Config& config, const std::vector<std::string>& names);
// The same file where the declared file systems are mounted as in `to`, if it is on one of them.
std::optional<std::string> path_across(const StringMap& from, const std::string& path, const StringMap& to);

// Where `cluster` best reads or writes a stage-in or stage-out file: itself if it can.
// Throws StageWaits while the configuration lacks the place.
StagedFile nearest_store(const Config& config, const ClusterConfig& cluster, StagedFile file);
// Why one of the job's staged files has no place in this configuration, or empty. Intermediates are not looked at.
std::string unknown_store(const Config& config, const JobSpec& job);

}  // namespace cjs
