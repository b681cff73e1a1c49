#include "flow/engine/workspace_maker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "flow/engine/digests.hpp"
#include "flow/engine/trees.hpp"
#include "stage/identity.hpp"
#include "stage/mentions.hpp"
#include "stage/paths.hpp"
#include "stage/scope.hpp"
#include "stage/workspace.hpp"

namespace cjs {
namespace {

namespace fs = std::filesystem;

// How many entries are made for what the script names outright, and for what it may name. The rest are symbolic links.
constexpr int kMostNamed = 20'000;
constexpr int kMostMatched = 300;

void write_quickly(const std::string& path, std::string_view text) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) throw_errno(path);
  write_all(file.get(), text, path);
}

std::string child_of(const std::string& directory, const std::string& name) {
  return (directory == "/" ? "" : directory) + "/" + name;
}

class WorkspaceMaker {
 public:
  explicit WorkspaceMaker(const StepTask& task) : task_(task) {}

  void make() {
    open_directory(top_);
    open_directory(widened_root({.homes = {home_directory()}}, directory_));
    for (const PlannedOutput& output : step_.out) reserve(output.file.job_path);
    for (std::size_t index = 0; index < step_.in.size(); ++index) note_input(index);
    note_script();
    make_directory(task_.state.workspace);
    make_directory(mirrored(""));
    for (std::size_t slash = 0; (slash = top_.find('/', slash + 1)) != std::string::npos;)
      make_directory(mirrored(top_.substr(0, slash)));
    fill(top_, nullptr);
    for (const auto& [path, source] : inputs_) {
      if (open_.contains(parent_of(path))) give(source, path, source);
    }
    // So that what steps add to a new file is joined.
    for (const std::string& path : appended_) {
      if (open_.contains(parent_of(path)) && !is_withheld(path) && !status_at(mirrored(path))) link_to(path, path);
    }
    write_quickly(list_of_placed(task_.state.workspace), list_);
  }

 private:
  std::string mirrored(const std::string& path) const { return path_in_workspace(task_.state.workspace, path); }

  static void make_directory(const std::string& path) {
    if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) throw_errno(path);
  }

  // With all between it and the flow's directory.
  void open_directory(std::string path) {
    while (!is_within(path, top_)) open_.insert(top_ = parent_of(top_));
    while (open_.insert(path).second && path != top_) path = parent_of(path);
  }

  // The name is not for what has it in the real directory.
  void reserve(const std::string& job_path) {
    const std::string path = path_from(directory_, job_path);
    reserved_.insert(path);
    open_directory(parent_of(path));
  }

  void note_input(std::size_t index) {
    if (step_.in[index].kind == PlannedInput::Kind::awaited) return;
    const StagedFile source = source_of(task_, index);
    const std::string path = path_from(directory_, source.job_path);
    if (is_put_in_workspace(task_, source)) inputs_[path] = source.path;
    if (source.path != path || !source.cluster.empty() || step_.in[index].kind == PlannedInput::Kind::gathered ||
        !is_within(path, directory_))
      reserve(source.job_path);
  }

  void note_script() {
    JobSpec job = bare_job_for(task_);
    // A long list names only what is given anyway.
    if (step_.in.size() > 1) job.variables.erase("IN");
    if (is_within(job.start_dir, directory_)) open_directory(job.start_dir);
    for (const Mention& mention : mentions_of(job)) {
      if (mention.is_clusters) continue;
      const bool is_vague = has_wildcard(mention.pattern);
      const std::string path = unescaped(mention.pattern);
      if (!is_within(path, directory_)) {
        if (!contains(mention.typed, "..")) continue;
        std::string above = directory_;
        while (!is_within(path, above)) above = parent_of(above);
        open_directory(above);
      }
      if (is_vague) {
        patterns_.insert(mention.pattern);
      } else if (mention.use == Mention::Use::append) {
        appended_.insert(path);
      } else if (!is_within(directory_, path)) {
        named_.insert(path);
        // A script that enters a directory through a link would leave the workspace by `..`.
        std::error_code absent;
        if (mention.use == Mention::Use::read && fs::is_directory(path, absent) && !is_in_withheld(path))
          open_directory(parent_of(path));
      }
    }
  }

  bool is_withheld(const std::string& path) const {
    return reserved_.contains(path) || inputs_.contains(path) || task_.blueprint->hides(step_, path);
  }

  bool is_in_withheld(std::string path) const {
    while (path.size() > top_.size() && !is_withheld(path)) path = parent_of(path);
    return path.size() > top_.size();
  }

  // `allowance` is that of the named directory which this is, or is in.
  void fill(const std::string& directory, int* allowance) {
    make_directory(mirrored(directory));
    filled_.insert(directory);
    for (const std::string& name : names_in_directory(directory)) {
      const std::string path = child_of(directory, name);
      if (open_.contains(path) || name.starts_with(kFlowFolderPrefix) || name.starts_with(kPartialPrefix)) continue;
      if (!is_withheld(path)) {
        add_entry(path, allowance != nullptr ? allowance : allowance_for(path));
      } else if (const auto input = inputs_.extract(open_.contains(directory) ? "" : path)) {
        give(input.mapped(), path, input.mapped());
      }
    }
    const std::string start = child_of(directory, "");
    for (auto below = open_.lower_bound(start); below != open_.end() && below->starts_with(start); ++below) {
      if (!filled_.contains(*below) && parent_of(*below) == directory)
        fill(*below, named_.contains(*below) ? &named_left_ : allowance);
    }
  }

  int* allowance_for(const std::string& path) {
    if (named_.contains(path)) return &named_left_;
    const auto may_name = [&](const std::string& pattern) { return matches(pattern, path); };
    return std::ranges::any_of(patterns_, may_name) ? &matched_left_ : nullptr;
  }

  void add_entry(const std::string& path, int* allowance) {
    const auto status =
        allowance != nullptr && --*allowance >= 0 && !appended_.contains(path) ? status_at(path) : std::nullopt;
    if (status && S_ISDIR(status->st_mode) && !is_environment(path)) return fill(path, allowance);
    if (status && S_ISLNK(status->st_mode)) return add_link(path, path, parent_of(path));
    if (!status || !S_ISREG(status->st_mode) || !add_hard_link(path, path, *status)) link_to(path, path);
  }

  // Its programs know where it really is.
  static bool is_environment(const std::string& path) {
    return access((path + "/pyvenv.cfg").c_str(), F_OK) == 0 || access((path + "/conda-meta").c_str(), F_OK) == 0;
  }

  void link_to(const std::string& source, const std::string& path) const {
    if (symlink(source.c_str(), mirrored(path).c_str()) != 0) throw_errno(mirrored(path));
  }

  // The user's link keeps its text, which an archive or a copy would show, unless that leads out of `whole`: only of
  // that is the workspace sure to have all.
  void add_link(const std::string& source, const std::string& path, const std::string& whole) {
    const std::string target = fs::read_symlink(source);
    if (!target.starts_with('/') && !is_within(path_from(parent_of(source), target), whole))
      return link_to(source, path);
    link_to(target, path);
    const auto there = status_at(mirrored(path));
    if (const auto real = status_at(source); there && real) note_placed(path, *there, *real);
  }

  bool add_hard_link(const std::string& source, const std::string& path, const struct stat& status) {
    if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, mirrored(path).c_str(), AT_SYMLINK_FOLLOW) != 0) return false;
    note_placed(path, status, status);
    return true;
  }

  void note_placed(const std::string& path, const struct stat& there, const struct stat& real) {
    list_ += fmt::format("{} {} {}{}", mark_of(there), mark_of(real), path, '\0');
  }

  // `source` is all or part of `input`.
  void give(const std::string& source, const std::string& path, const std::string& input) {
    struct stat status {};
    if (stat(source.c_str(), &status) != 0) throw_errno(source);
    if (S_ISDIR(status.st_mode)) {
      make_directory(mirrored(path));
      for (const std::string& name : names_in_directory(source)) {
        const std::string below = source + "/" + name;
        if (!fs::is_symlink(below)) {
          give(below, path + "/" + name, input);
        } else if (!status_at(mirrored(path + "/" + name))) {
          add_link(below, path + "/" + name, input);
        }
      }
      return;
    }
    if (step_.in.size() > 1 && status_at(mirrored(path))) return;  // one input may lie in another
    const bool is_small = status.st_size < copy_bytes_left_;
    if (!S_ISREG(status.st_mode) || access(source.c_str(), R_OK) != 0) return link_to(source, path);
    if (!is_small && add_hard_link(source, path, status)) return;
    if (!is_small && source == path) return link_to(source, path);
    if (is_small) copy_bytes_left_ -= status.st_size;
    copy_file_with_time(source, mirrored(path));
    note_placed(path, status_at(mirrored(path)).value_or(status), status);
  }

  const StepTask& task_;
  const PlannedStep& step_ = task_.planned();
  const std::string& directory_ = task_.blueprint->directory();
  std::string top_ = directory_;  // the highest open directory
  std::set<std::string> open_;    // those that are the workspace's own
  std::set<std::string> filled_;
  std::set<std::string> reserved_;
  StringMap inputs_;  // each with where it comes from
  std::set<std::string> named_;
  std::set<std::string> patterns_;
  std::set<std::string> appended_;
  int named_left_ = kMostNamed;
  int matched_left_ = kMostMatched;
  std::int64_t copy_bytes_left_ = kLargeInputBytes;
  std::string list_;
};

}  // namespace

void make_workspace(const StepTask& task) { WorkspaceMaker(task).make(); }

PlacedFiles placed_in(const std::string& workspace) {
  const auto list = status_at(list_of_placed(workspace));
  if (!list) return {};
  PlacedFiles placed{.nanoseconds = nanoseconds_of(list->st_mtim)};
  for (const std::string& line : split(list->st_size == 0 ? "" : read_file(list_of_placed(workspace)), '\0')) {
    const auto first = line.find(' ');
    const auto second = line.find(' ', first + 1);
    if (second != std::string::npos)
      placed.files[line.substr(second + 1)] = {line.substr(0, first), line.substr(first + 1, second - first - 1)};
  }
  return placed;
}

void make_flow_folder(const std::string& path) {
  if (mkdir(path.c_str(), 0777) != 0) {
    if (errno != EEXIST) throw_errno(path);
    return;
  }
  for (const char* name : {"/.cjsignore", "/.gitignore"}) write_quickly(path + name, "*\n");
}

}  // namespace cjs
