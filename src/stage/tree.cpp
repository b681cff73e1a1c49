#include "stage/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <memory>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/ignore.hpp"
#include "stage/paths.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

constexpr Seconds kSettlingTime = 2;  // the coarsest file times in use

LocalFile local_file(std::string path, std::string name, const struct stat& status) {
  const bool directory = S_ISDIR(status.st_mode);
  // A directory's own times are left out: they change with every result that arrives in it.
  std::array<std::int64_t, 7> facts{status.st_mode};
  if (!directory) {
    facts = {status.st_mode,        status.st_size,         static_cast<std::int64_t>(status.st_ino),
             status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
             status.st_ctim.tv_nsec};
  }
  const auto identity = std::hash<std::string>{}(name + std::string(reinterpret_cast<char*>(&facts), sizeof facts));
  return {.path = std::move(path),
          .name = std::move(name),
          .mode = status.st_mode,
          .size = S_ISREG(status.st_mode) ? status.st_size : 0,
          .modified = status.st_mtime,
          .identity = identity,
          .settled = directory || status.st_ctime + kSettlingTime < now()};
}

std::string joined(const std::string& directory, const std::string& name) {
  return directory.empty() || directory == "/" ? directory + name : directory + "/" + name;
}

bool is_private_key(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return false;
  const std::string start = read_some(file.get(), 8192, path);
  return contains(start, "PRIVATE KEY") || start.starts_with("PuTTY-User-Key-File");
}

class Walker {
 public:
  Walker(const Config& config, const ClusterConfig* cluster, const Scope& scope, std::string root)
      : config_(config), cluster_(cluster), scope_(scope), root_(std::move(root)) {}

  void leave_out(const std::string& path) { left_out_.insert(path); }
  Tree& tree() { return tree_; }

  void add(LocalFile file) {
    tree_.bytes += file.size;
    tree_.files.push_back(std::move(file));
    if (std::ssize(tree_.files) > config_.max_input_files) {
      refuse(fmt::format("more than {} files (max_input_files), and at least {}", config_.max_input_files,
                         human_bytes(tree_.bytes)));
    }
  }

  void walk(const std::string& directory, const std::string& name) {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(directory.c_str()), closedir);
    if (!stream) return could_not_read(directory);
    std::vector<std::string> entries;
    while (const dirent* entry = readdir(stream.get())) {
      const std::string_view each = entry->d_name;
      if (each != "." && each != ".." && !each.starts_with(kPartialPrefix)) entries.emplace_back(each);
    }
    std::ranges::sort(entries);
    const std::size_t inherited = rules_.size();
    if (std::ranges::binary_search(entries, ".cjsignore")) read_rules(directory, name);
    for (const std::string& entry : entries) {
      std::string path = joined(directory, entry);
      struct stat status {};
      if (fstatat(dirfd(stream.get()), entry.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
        could_not_read(path);
      } else {
        call(local_file(std::move(path), joined(name, entry), status));
      }
    }
    rules_.resize(inherited);
  }

  // A word may also be a path from a directory that another word names: `cd run; ./solver`.
  void pick_named(const JobSpec& job) {
    read_rules(root_, "");
    const std::set<std::string> words = words_naming_files(job);
    std::set<std::string> directories{is_within(job.workdir, root_) ? job.workdir : root_};
    for (const std::string& word : words) {
      const std::string path = path_from(*directories.begin(), word);
      std::error_code absent;
      if (is_within(path, *directories.begin()) && std::filesystem::is_directory(path, absent))
        directories.insert(path);
    }
    std::map<std::string, LocalFile> picked;
    for (const std::string& directory : directories) {
      for (const std::string& word : words) {
        if (word.starts_with('/')) continue;  // there it is not the copy's path
        const std::string path = path_from(directory, word);
        if (!pick(path, picked)) pick(parent_of(path), picked);
      }
    }
    for (auto& entry : picked) add(std::move(entry.second));
  }

  void check_size() const {
    if (tree_.bytes <= config_.max_input_bytes) return;
    std::map<std::string, std::int64_t> bytes;
    for (const LocalFile& file : tree_.files) bytes[file.name.substr(0, file.name.find('/'))] += file.size;
    const auto largest = std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; });
    refuse(fmt::format("{} ({} in {}), and max_input_bytes is {}", human_bytes(tree_.bytes),
                       human_bytes(largest->second), one_line(largest->first), human_bytes(config_.max_input_bytes)));
  }

 private:
  [[noreturn]] void refuse(const std::string& size) const {
    throw StageRefused(fmt::format(
        "{} is too large to copy: it holds {}. List what the job does not need in .cjsignore, submit from a smaller "
        "directory, declare shared_paths if the cluster sees these files, or raise the limit in the configuration",
        root_, size));
  }

  void could_not_read(const std::string& path) {
    if (errno == EACCES) {
      tree_.notes.push_back(path + " was not sent: it cannot be read");
    } else if (errno != ENOENT && errno != ENOTDIR) {
      throw_errno(path);
    }
  }

  void read_rules(const std::string& directory, const std::string& name) {
    const std::string path = joined(directory, ".cjsignore");
    std::error_code absent;
    if (!std::filesystem::is_regular_file(path, absent)) return;
    std::string text;
    try {
      text = read_file(path, 1 << 20);
    } catch (const Error& error) {
      throw StageRefused(error.what());
    }
    std::ranges::move(parse_ignore(text, name, path), std::back_inserter(rules_));
  }

  bool is_wanted(const LocalFile& file) const {
    return !left_out_.contains(file.path) && !scope_.is_private(root_, file.path) &&
           !is_ignored(rules_, file.name, S_ISDIR(file.mode));
  }

  bool is_shared(const std::string& path) const { return cluster_ != nullptr && used_in_place(*cluster_, path); }

  void call(LocalFile file) {
    if (!is_wanted(file)) return;
    if (is_shared(file.path)) {
      file.mode = S_IFLNK | 0777;
      file.size = 0;
      file.target_there = file.path;
    } else if (S_ISLNK(file.mode)) {
      std::error_code gone;
      file.target = std::filesystem::read_symlink(file.path, gone);
      if (gone) return;
      file.target_there = target_there(file);
    } else if (S_ISDIR(file.mode)) {
      add(file);
      return walk(file.path, file.name);
    } else if (!S_ISREG(file.mode)) {
      return;
    }
    if (S_ISLNK(file.mode)) file.identity ^= std::hash<std::string>{}(file.target_there);
    add(std::move(file));
  }

  // A link leads to the same file there, if that file is there. What it points to is never sent for its sake.
  std::string target_there(const LocalFile& link) {
    const std::string directory = parent_of(link.path);
    std::string aim = path_from(directory, link.target);
    const bool absolute = link.target.starts_with('/');
    if (is_shared(aim)) return aim;
    if (is_within(aim, root_)) {
      return absolute ? std::filesystem::path(aim).lexically_relative(directory).string() : link.target;
    }
    if (!absolute && cluster_ != nullptr) {
      tree_.notes.push_back(link.path + " points out of the copied directory; a .cjsroot file in a parent widens it");
    }
    return link.target;
  }

  // With the directories on the way to it. Links are followed, since what they lead to is not otherwise sent.
  bool pick(const std::string& path, std::map<std::string, LocalFile>& picked) {
    if (path == root_ || picked.contains(path)) return true;
    struct stat status {};
    if (!is_within(path, root_) || stat(path.c_str(), &status) != 0) return false;
    LocalFile file = local_file(path, path_below(root_, path), status);
    if (const std::string* root = scope_.root_of(path); *root != root_) return false;
    std::error_code gone;
    if (!is_wanted(file) || scope_.is_private("/", std::filesystem::canonical(path, gone))) return false;
    if (!S_ISDIR(file.mode) && (!S_ISREG(file.mode) || is_private_key(path))) return false;
    if (!pick(parent_of(path), picked)) return false;
    picked.emplace(path, std::move(file));
    return true;
  }

  const Config& config_;
  const ClusterConfig* cluster_;
  const Scope& scope_;
  std::string root_;
  std::set<std::string> left_out_;
  std::vector<IgnoreRule> rules_;
  Tree tree_;
};

}  // namespace

Tree walk_root(const Config& config, const ClusterConfig& cluster, const JobSpec& job, const Scope& scope,
               const std::string& root) {
  if (access(root.c_str(), R_OK | X_OK) != 0 && (errno == ENOENT || errno == EACCES)) {
    if (!is_within(job.workdir, root)) return {};
    throw StageRefused(root + ": the submit directory has gone, or cannot be read");
  }
  Walker walker(config, &cluster, scope, root);
  for (const StagedFile& file : job.stage_in) walker.leave_out(stage_in_path(scope, cluster, job, file).path);
  for (const std::string& path : job.left_out) walker.leave_out(path);
  if (scope.is_guarded(root)) {
    walker.pick_named(job);
  } else {
    walker.walk(root, "");
  }
  walker.check_size();
  return std::move(walker.tree());
}

Tree walk_stage_in(const Config& config, const std::string& path, const std::string& state) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) {
    throw StageRefused("cannot stage in " + path + ": " + std::generic_category().message(errno));
  }
  const std::string real = std::filesystem::canonical(path);
  const Scope scope{.homes = {std::filesystem::weakly_canonical(home_directory())}, .secrets = {state}};
  Walker walker(config, nullptr, scope, real);
  walker.add(local_file(real, kStagedName, status));
  if (S_ISDIR(status.st_mode) && !scope.is_guarded(real)) {
    walker.walk(real, kStagedName);
  } else if (!S_ISREG(status.st_mode)) {
    throw StageRefused("cannot stage in " + path + ": it is " +
                       (S_ISDIR(status.st_mode) ? "the home directory, or holds keys" : "not a file or directory"));
  }
  return std::move(walker.tree());
}

}  // namespace cjs
