#include "flow/engine/delivery.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"
#include "flow/engine/trees.hpp"
#include "flow/engine/workspace_maker.hpp"
#include "stage/checksum.hpp"
#include "stage/disk.hpp"
#include "stage/identity.hpp"
#include "stage/landing.hpp"
#include "stage/merge_rules.hpp"
#include "stage/paths.hpp"
#include "stage/workspace.hpp"

namespace cjs {
namespace {

namespace fs = std::filesystem;

std::string mark_text(const struct stat& status) { return std::to_string(mark_of(status)); }

void flush_tree(const std::string& top) {
  std::vector<std::string> files;
  for_each_file(top, [&](const std::string& path, const struct stat& status) {
    if (S_ISREG(status.st_mode)) files.push_back(path);
  });
  flush_to_disk(files);
}

}  // namespace

struct StepDelivery::Sweep {
  PlacedFiles placed;
  std::set<std::string> passed_over;  // the step's outputs, and the inputs that are not the user's files
  std::set<std::string> made_for_it;  // the directories of those
};

const std::string& StepDelivery::job_name() {
  if (job_name_.empty()) job_name_ = to_string(task_.state.job, services_.server().name());
  return job_name_;
}

void StepDelivery::return_other_files() {
  const std::string& directory = task_.blueprint->directory();
  Sweep found{placed_in(task_.state.workspace)};
  if (found.placed.nanoseconds == 0) return;
  std::set<std::string> inputs;
  for (const PlannedOutput& output : task_.planned().out) {
    const std::string path = path_from(directory, output.file.job_path);
    found.passed_over.insert(path);
    for (std::string above = parent_of(path); found.made_for_it.insert(above).second;) above = parent_of(above);
  }
  for (const PlannedInput& input : task_.planned().in) {
    const std::string path = path_from(directory, input.file.job_path);
    inputs.insert(path);
    if (input.maker < 0 && input.file.path == path && input.file.cluster.empty()) continue;
    found.passed_over.insert(path);
    for (std::string above = parent_of(path); found.made_for_it.insert(above).second;) above = parent_of(above);
  }
  sweep(found, "");
  // As with any job, the removal of a file that was staged in is its own affair.
  const auto is_input = [&](std::string path) {
    while (path.size() > 1 && !inputs.contains(path)) path = parent_of(path);
    return path.size() > 1;
  };
  for (const auto& [path, file] : found.placed.files) {
    if (is_input(path)) continue;
    const auto real = status_at(path);
    if (real && mark_text(*real) == file.real_mark) set_aside(path, path);
  }
  // A workspace that we have half removed must not pass for the script's doing.
  fs::remove(list_of_placed(task_.state.workspace));
}

// Takes from `found` the files that are still there.
void StepDelivery::sweep(Sweep& found, const std::string& path) {
  const std::string there = path_in_workspace(task_.state.workspace, path);
  for (const std::string& name : names_in_directory(there)) {
    const std::string below = path + "/" + name;
    const auto status = found.passed_over.contains(below) || name.starts_with(kPartialPrefix)
                            ? std::nullopt
                            : status_at(there + "/" + name);
    if (status && S_ISDIR(status->st_mode)) {
      std::error_code unwritable;
      if (!found.made_for_it.contains(below) && !is_within(task_.blueprint->directory(), below))
        fs::create_directories(below, unwritable);
      sweep(found, below);
    } else if (status) {
      return_file(found, below, *status);
      found.placed.files.erase(below);
    }
  }
}

void StepDelivery::return_file(const Sweep& found, const std::string& path, const struct stat& status) {
  const std::string there = path_in_workspace(task_.state.workspace, path);
  const auto placed = found.placed.files.find(path);
  const bool was_placed = placed != found.placed.files.end();
  if (S_ISLNK(status.st_mode) ? fs::read_symlink(there).native() == path : !S_ISREG(status.st_mode)) return;
  if (was_placed && placed->second.mark == mark_text(status)) return;
  const auto real = status_at(path);
  if (real && real->st_ino == status.st_ino && real->st_dev == status.st_dev) return;
  if (S_ISLNK(status.st_mode)) repoint(there);
  const bool is_untouched = !real || (was_placed ? placed->second.real_mark == mark_text(*real)
                                                 : nanoseconds_of(real->st_mtim) <= found.placed.nanoseconds);
  if (is_untouched && !(real && S_ISDIR(real->st_mode))) return replace(there, path);
  if (is_dropping(path) || digests_.here(there).digest == digests_.here(path).digest) return;
  const std::string beside = name_beside(path, job_name(), 1);
  replace(there, beside);
  notes_.push_back(fmt::format("{} has changed here, so the job's version is {}", path, name_of(beside)));
}

void StepDelivery::repoint(const std::string& link) const {
  const std::string mirror = path_in_workspace(task_.state.workspace, "");
  const std::string target = fs::read_symlink(link);
  if (!is_within(target, mirror)) return;
  fs::remove(link);
  fs::create_symlink("/" + path_below(mirror, target), link);
}

void StepDelivery::complete(const std::string& path) const {
  const std::string whole = path_from(parent_of(path), std::string(kPartialPrefix) + digest_of(path));
  std::error_code nowhere;
  if (!status_at(path) && status_at(whole)) fs::rename(whole, path);
  if (!fs::is_regular_file(path, nowhere) && !fs::is_directory(path, nowhere)) return;
  // A second name for an input must not be the result, or an edit of one would change both.
  if (fs::is_symlink(path) || (fs::is_regular_file(path) && fs::hard_link_count(path) > 1)) {
    if (is_within(whole, fs::canonical(path).native()))
      throw Error(name_of(path) + " is a link to a directory that holds it");
    remove_tree(whole);
    copy_tree(path, whole);
    fs::remove(path);
    fs::rename(whole, path);
  }
  if (!fs::is_directory(path)) return;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add);
  for_each_file(path, [&](const std::string& file, const struct stat& status) {
    if (S_ISLNK(status.st_mode)) repoint(file);
  });
}

void StepDelivery::replace(const std::string& from, const std::string& to) {
  const std::string near =
      path_from(parent_of(to), std::string(kPartialPrefix) + digest_of(task_.state.directory + to));
  const std::string old = near + ".old";
  if (const auto made = status_at(from)) {
    struct stat parent {};
    if (stat(parent_of(to).c_str(), &parent) != 0) fs::create_directories(parent_of(to));
    const auto before = status_at(to);
    std::string source = from;
    // Nothing may be displaced until the new one is on the same file system.
    if (stat(parent_of(to).c_str(), &parent) == 0 && parent.st_dev != made->st_dev) {
      remove_tree(source = near);
      S_ISLNK(made->st_mode) ? fs::copy_symlink(from, near) : copy_tree(from, near);
    }
    flush_tree(source);
    if (before && !status_at(old)) {
      const bool are_files = !S_ISDIR(before->st_mode) && !S_ISDIR(made->st_mode);
      if (!are_files || link(to.c_str(), old.c_str()) != 0) fs::rename(to, old);
    }
    std::error_code error;
    fs::rename(source, to, error);
    if (error == std::errc::cross_device_link) {  // two mounts of one file system
      copy_tree(from, source = near);
      fs::rename(source, to, error);
    }
    if (error) {
      std::error_code absent;
      status_at(to) ? static_cast<void>(fs::remove(old, absent)) : fs::rename(old, to, absent);
      throw Error(fmt::format("cannot replace {}: {}", to, error.message()));
    }
    if (source != from) remove_tree(from);
  }
  if (!status_at(old)) return;
  if (digests_.here(old).digest != digests_.here(to).digest) set_aside(old, to);
  remove_tree(old);
}

void StepDelivery::set_aside(const std::string& tree, const std::string& path) {
  const CollectRequest request{
      .job_id = job_name(), .job = task_.state.job, .max_undo_bytes = services_.config()->max_undo_bytes};
  const JobSpec job{.workdir = task_.blueprint->directory()};
  for_each_file(tree, [&](const std::string& file, const struct stat& status) {
    if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
      services_.stager().set_aside(request, job, file, path + file.substr(tree.size()));
  });
  remove_tree(tree);
}

}  // namespace cjs
