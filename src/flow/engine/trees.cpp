#include "flow/engine/trees.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <memory>

#include "base/system.hpp"

namespace cjs {

namespace fs = std::filesystem;

std::optional<struct stat> status_at(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0) return status;
  if (errno != ENOENT && errno != ENOTDIR) throw_errno(path);
  return std::nullopt;
}

std::vector<std::string> names_in_directory(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  while (const dirent* entry = directory ? readdir(directory.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

void for_each_file(const std::string& path, const std::function<void(const std::string&, const struct stat&)>& each) {
  const auto status = status_at(path);
  if (!status) return;
  if (!S_ISDIR(status->st_mode)) return each(path, *status);
  for (const std::string& name : names_in_directory(path)) for_each_file(path + "/" + name, each);
}

void copy_file_with_time(const std::string& from, const std::string& to) {
  struct stat status {};
  if (stat(from.c_str(), &status) != 0) throw_errno(from);
  fs::copy_file(from, to);
  const std::array<timespec, 2> times{status.st_atim, status.st_mtim};
  utimensat(AT_FDCWD, to.c_str(), times.data(), 0);
}

void copy_tree(const std::string& from, const std::string& to) {
  if (!fs::is_directory(from)) return copy_file_with_time(from, to);
  const std::vector<std::string> names = names_in_directory(from);
  fs::create_directory(to);
  for (const std::string& name : names) {
    const std::string entry = from + "/" + name;
    fs::is_symlink(entry) ? fs::copy_symlink(entry, to + "/" + name) : copy_tree(entry, to + "/" + name);
  }
  fs::permissions(to, fs::status(from).permissions() | fs::perms::owner_all);
}

bool remove_tree(const std::string& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT || rmdir(path.c_str()) == 0) return true;
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return false;
  if ((status.st_mode & S_IRWXU) != S_IRWXU) chmod(path.c_str(), S_IRWXU);
  for (const std::string& name : names_in_directory(path)) remove_tree(path + "/" + name);
  return rmdir(path.c_str()) == 0;
}

}  // namespace cjs
