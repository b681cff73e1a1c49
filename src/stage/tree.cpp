#include "stage/tree.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/directory_listing.hpp"
#include "stage/identity.hpp"
#include "stage/marks.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

// File times move in steps: of a clock's tick, or of up to two seconds where they have no fraction.
bool has_settled(const struct stat& status, std::int64_t now) {
  return nanoseconds_of(status.st_ctim) + (status.st_ctim.tv_nsec == 0 ? 3'000'000'000 : 50'000'000) < now;
}

LocalFile local_file(std::string path, std::string name, const struct stat& status, std::int64_t now) {
  const std::int64_t size = S_ISREG(status.st_mode) ? status.st_size : 0;
  return {.path = std::move(path),
          .name = std::move(name),
          .mode = status.st_mode,
          .size = size,
          .modified = S_ISDIR(status.st_mode) ? 0 : status.st_mtime,
          .identity = identity_of(status),
          .settled = S_ISDIR(status.st_mode) || has_settled(status, now),
          .is_sparse = status.st_blocks * 512 + kLargeFileBytes < size};
}

std::string joined(const std::string& directory, const std::string& name) {
  std::string path;
  path.reserve(directory.size() + 1 + name.size());
  return std::move(path.append(directory).append(directory.empty() || directory == "/" ? "" : "/").append(name));
}

bool is_named_as_key(const std::string& name) {
  return name.starts_with("id_") || name.ends_with(".pem") || name.ends_with(".key") || name.ends_with(".ppk");
}

bool is_environment(const DirectoryListing& listing) {
  const auto has = [&](const char* name) {
    return std::ranges::binary_search(listing.entries, name, {}, &DirectoryListing::Entry::name);
  };
  // `python -m venv .` makes one of a project's own directory.
  return has("bin") && (has("conda-meta") || has("pyvenv.cfg")) && !has("pyproject.toml") && !has(".git");
}

class Walker {
 public:
  Walker(const Config& config, const ClusterConfig* cluster, const Scope& scope, std::string root)
      : config_(config), cluster_(cluster), scope_(scope), root_(std::move(root)) {}

  void serve(const JobSpec& job, LinkFollower follow) {
    for (const StagedFile& file : job.stage_in) left_out_.insert(stage_in_path(scope_, *cluster_, job, file).path);
    left_out_.insert(job.left_out.begin(), job.left_out.end());
    if (!job.marks.read_only.empty()) read_only_.emplace(job.marks.read_only, job.workdir);
    follow_ = std::move(follow);
    leaves_environments_ = !job.script.empty() || !job.command.empty();  // a pipeline's code is given none
  }
  Tree& tree() { return tree_; }

  void visit_beside() {
    struct stat status {};
    is_beside_ = true;
    if (lstat(root_.c_str(), &status) != 0) return could_not_read(root_, errno);
    visit(local_file(root_, name_of(root_), status, now_), status);
  }

  void add(LocalFile file) {
    if (read_only_ && file.first_name.empty() && read_only_->covers(file.path, S_ISDIR(file.mode))) {
      std::vector<std::string>& tops = tree_.read_only_tops;
      if (tops.empty() || !is_within(file.path, tops.back())) tops.push_back(file.path);
      file.name = path_below("/", file.path);
      tree_.read_only.push_back(std::move(file));
    } else {
      tree_.bytes += file.first_name.empty() ? file.size : 0;
      tree_.files.push_back(std::move(file));
    }
    if (std::ssize(tree_.files) + std::ssize(tree_.read_only) > config_.max_input_files) {
      refuse(fmt::format("more than {} files (max_input_files), and at least {}", config_.max_input_files,
                         human_bytes(tree_.bytes)));
    }
  }

  void walk(const std::string& directory, const std::string& name) { walk(directory, name, list_directory(directory)); }

  void walk(const std::string& directory, const std::string& name, const DirectoryListing& listing) {
    if (listing.error != 0) return could_not_read(directory, listing.error);
    const std::size_t inherited = rules_.size();
    if (std::ranges::binary_search(listing.entries, ".cjsignore", {}, &DirectoryListing::Entry::name))
      read_rules(directory, name);
    std::vector<std::string> below;
    for (const auto& [entry, status, error] : listing.entries) {
      if (!S_ISDIR(status.st_mode) || is_ignored(rules_, joined(name, entry), true)) continue;
      if (std::string path = joined(directory, entry); !is_shared(path) && !scope_.is_private(root_, path))
        below.push_back(std::move(path));
    }
    ListingsAhead theirs(below);
    for (const auto& [entry, status, error] : listing.entries) {
      if (error != 0) {
        could_not_read(joined(directory, entry), error);
      } else {
        visit(local_file(joined(directory, entry), joined(name, entry), status, now_), status, &theirs);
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
        "{} is too large to copy: it holds {}. List what the job does not need in .cjsignore, mark a data set with -W "
        "readonly=, submit from a smaller "
        "directory, declare shared_paths if the cluster sees these files, or raise the limit in the configuration",
        root_, size));
  }

  void could_not_read(const std::string& path, int error) {
    errno = error;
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
    for (const IgnoreRule& rule : parse_ignore(text, name, path)) {
      rules_.push_back(rule);
      tree_.rules.push_back(rule);
    }
  }

  bool is_wanted(const LocalFile& file) {
    if (is_ignored(rules_, file.name, S_ISDIR(file.mode))) {
      ++tree_.ignored;
      return false;
    }
    return !left_out_.contains(file.path) && !scope_.is_private(root_, file.path) &&
           !(is_beside_ && S_ISREG(file.mode) && is_named_as_key(name_of(file.path)) && is_private_key(file.path));
  }

  // As if it were ignored, so that one which the job makes there takes its place.
  void leave_environment(const LocalFile& file) {
    IgnoreRule& rule = tree_.rules.emplace_back();
    for (const std::string& level : split(file.name, '/')) rule.parts.push_back(literal_glob(level));
    tree_.notes.push_back(file.path + " was not sent: it is an environment that the job is not seen to use");
  }

  bool is_shared(const std::string& path) const { return cluster_ != nullptr && used_in_place(*cluster_, path); }

  void visit(LocalFile file, const struct stat& status, ListingsAhead* ahead = nullptr) {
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
      const DirectoryListing listing = ahead != nullptr ? ahead->take(file.path) : list_directory(file.path);
      // Its programs would not start there. One that the job uses is built there, and is left out before this.
      if (leaves_environments_ && is_environment(listing)) return leave_environment(file);
      add(file);
      return walk(file.path, file.name, listing);
    } else if (!S_ISREG(file.mode)) {
      return;
    } else if (status.st_nlink > 1 && access(file.path.c_str(), R_OK) == 0 &&
               !(read_only_ && read_only_->covers(file.path))) {
      const auto [first, is_first] = first_names_.try_emplace({status.st_dev, status.st_ino}, file.name);
      if (!is_first) file.first_name = first->second;
    }
    add(std::move(file));
  }

  // A link leads to the same file there, if that file is there.
  std::string target_there(const LocalFile& link) {
    const std::string directory = parent_of(link.path);
    std::string aim = path_from(directory, link.target);
    if (is_shared(aim)) return aim;
    const bool is_in_copy = (aim != link.path && is_within(aim, root_)) || (follow_ && follow_(link, aim));
    return is_in_copy && link.target.starts_with('/')
               ? std::filesystem::path(aim).lexically_relative(directory).string()
               : link.target;
  }

  // With the directories on the way to it. Links are followed, since what they lead to is not otherwise sent.
  bool pick(const std::string& path, std::map<std::string, LocalFile>& picked) {
    if (path == root_ || picked.contains(path)) return true;
    struct stat status {};
    if (!is_within(path, root_) || stat(path.c_str(), &status) != 0) return false;
    LocalFile file = local_file(path, path_below(root_, path), status, now_);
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
  const std::int64_t now_ = nanoseconds_now();
  bool is_beside_ = false;
  bool leaves_environments_ = false;
  std::optional<Marked> read_only_;
  LinkFollower follow_;
  std::map<std::pair<dev_t, ino_t>, std::string> first_names_;
  std::set<std::string> left_out_;
  std::vector<IgnoreRule> rules_;
  Tree tree_;
};

}  // namespace

Tree walk_root(const Config& config, const ClusterConfig& cluster, const JobSpec& job, const Scope& scope,
               const std::string& root, const LinkFollower& follow) {
  if (access(root.c_str(), R_OK | X_OK) != 0 && (errno == ENOENT || errno == EACCES)) {
    if (!is_within(job.workdir, root)) return {};
    throw StageRefused(root + ": the submit directory has gone, or cannot be read");
  }
  Walker walker(config, &cluster, scope, root);
  walker.serve(job, follow);
  if (scope.is_guarded(root)) {
    walker.pick_named(job);
  } else {
    walker.walk(root, "");
  }
  walker.check_size();
  return std::move(walker.tree());
}

Tree walk_beside(const Config& config, const ClusterConfig& cluster, const JobSpec& job, const Scope& scope,
                 const std::string& path, const LinkFollower& follow) {
  Walker walker(config, &cluster, scope, path);
  walker.serve(job, follow);
  walker.visit_beside();
  walker.check_size();
  return std::move(walker.tree());
}

bool is_private_key(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return false;
  const std::string start = read_some(file.get(), 8192, path);
  return contains(start, "PRIVATE KEY") || start.starts_with("PuTTY-User-Key-File");
}

Tree walk_stage_in(const Config& config, const std::string& path, const std::string& state) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0) {
    throw StageRefused("cannot stage in " + path + ": " + std::generic_category().message(errno));
  }
  const std::string real = std::filesystem::canonical(path);
  const Scope scope{.homes = {std::filesystem::weakly_canonical(home_directory())}, .secrets = {state}};
  Walker walker(config, nullptr, scope, real);
  walker.add(local_file(real, kStagedName, status, nanoseconds_now()));
  if (S_ISDIR(status.st_mode) && !scope.is_guarded(real)) {
    walker.walk(real, kStagedName);
  } else if (!S_ISREG(status.st_mode)) {
    throw StageRefused("cannot stage in " + path + ": it is " +
                       (S_ISDIR(status.st_mode) ? "the home directory, or holds keys" : "not a file or directory"));
  }
  return std::move(walker.tree());
}

}  // namespace cjs
