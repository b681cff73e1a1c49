// Whole files and directories on this machine. Failures are thrown.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cjs {

// As lstat().
std::optional<struct stat> status_at(const std::string& path);
// Without reading anything else about them. None if it cannot be listed.
std::vector<std::string> names_in_directory(const std::string& path);
// All at or below the path but directories. Links are not followed.
void for_each_file(const std::string& path, const std::function<void(const std::string&, const struct stat&)>& each);

void copy_file_with_time(const std::string& from, const std::string& to);
// A link is followed only at the top.
void copy_tree(const std::string& from, const std::string& to);
// Also where directories are read-only. False if something is left.
bool remove_tree(const std::string& path);

}  // namespace cjs
