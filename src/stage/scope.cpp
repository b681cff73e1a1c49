#include "stage/scope.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/mentions.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

bool is_sent(const ClusterConfig& cluster, const std::string& directory) {
  return !cluster.login.is_local() && !directory.empty() && !used_in_place(cluster, directory);
}

bool in_key_directory(const std::string& path) {
  return path.ends_with("/.ssh") || path.ends_with("/.gnupg") || contains(path, "/.ssh/") || contains(path, "/.gnupg/");
}

void add_pieces(std::string_view text, std::string_view separators, std::set<std::string>& words) {
  for (const std::string_view word : pieces_of(text, separators)) {
    if (word.size() < PATH_MAX) words.emplace(word);
  }
}

}  // namespace

// A marker that a stranger left in a directory such as /tmp widens nothing.
std::string widened_root(const Scope& scope, const std::string& workdir) {
  struct stat submit {};
  if (stat(workdir.c_str(), &submit) != 0) return workdir;
  for (std::string directory = workdir; !scope.is_guarded(directory); directory = parent_of(directory)) {
    struct stat marker {};
    if (lstat((directory + "/.cjsroot").c_str(), &marker) != 0) continue;
    if (marker.st_uid == geteuid() || marker.st_uid == submit.st_uid) return directory;
  }
  return workdir;
}

bool Scope::is_guarded(const std::string& root) const {
  return root == "/" || in_key_directory(root) ||
         std::ranges::any_of(homes, [&](const std::string& home) { return is_within(home, root); });
}

bool Scope::is_private(const std::string& root, const std::string& path) const {
  const auto hidden_in = [&](const std::string& home) {
    return is_within(home, root) && is_within(path, home) && path_below(home, path).starts_with('.');
  };
  // A project may well lie under the state directory; its own files are not the state.
  const auto holds = [&](const std::string& secret) { return is_within(path, secret) && is_within(secret, root); };
  return in_key_directory(path) || std::ranges::any_of(homes, hidden_in) || std::ranges::any_of(secrets, holds);
}

const std::string* Scope::root_of(const std::string& path) const {
  const auto root = std::ranges::find_if(roots, [&](const std::string& each) { return is_within(path, each); });
  return root == roots.end() ? nullptr : &*root;
}

bool Scope::reaches(const std::string& path) const {
  return (std::ranges::any_of(beside.read, [&](const std::string& top) { return is_within(path, top); }) ||
          std::ranges::any_of(beside.write, [&](const std::string& top) { return matches(top, path, true); })) &&
         !is_private("/", path);
}

bool has_roots(const ClusterConfig& cluster, const JobSpec& job) {
  return is_sent(cluster, job.workdir) || is_sent(cluster, job.start_dir);
}

Scope scope_of(const Config& config, const ClusterConfig& cluster, const JobSpec& job, const std::string& state) {
  Scope scope;
  scope.homes = {real_path(home_directory())};
  if (const auto home = job.origin.find("PBS_O_HOME"); home != job.origin.end() && home->second.starts_with('/')) {
    scope.homes.push_back(real_path(home->second));
  }
  if (cluster.login.is_local()) return scope;
  scope.secrets = {real_path(state)};
  for (const ClusterConfig& each : config.clusters) {
    const std::string& key = each.login.identity_file;
    if (!key.empty()) scope.secrets.push_back(real_path(key.starts_with("~/") ? scope.homes[0] + key.substr(1) : key));
  }
  for (const std::string& directory : {job.workdir, job.start_dir}) {
    if (!is_sent(cluster, directory)) continue;
    const std::string normal = path_from("/", directory);
    if (scope.root_of(normal) == nullptr) scope.roots.push_back(widened_root(scope, normal));
  }
  // The start directory may hold the submit directory, which is then copied as part of it.
  if (scope.roots.size() == 2 && is_within(scope.roots[0], scope.roots[1]) && !scope.is_guarded(scope.roots[1])) {
    scope.roots.erase(scope.roots.begin());
  }
  return scope;
}

JobPath stage_out_path(const Scope& scope, const ClusterConfig& cluster, const JobSpec& job, const StagedFile& file) {
  const std::string path = path_from(job.workdir, file.job_path);
  const bool relative = !file.job_path.starts_with('/');
  return {path, relative ? !used_in_place(cluster, job.workdir)
                         : scope.root_of(path) != nullptr && !used_in_place(cluster, path)};
}

JobPath stage_in_path(const Scope& scope, const ClusterConfig& cluster, const JobSpec& job, const StagedFile& file) {
  JobPath target = stage_out_path(scope, cluster, job, file);
  if (file.job_path.ends_with('/') || is_within(job.workdir, target.path)) {
    target.path = path_from(target.path, name_of(path_from("/", file.path)));
  }
  return target;
}

std::string users_directory(const std::string& path) {
  return path_from(parent_of(path), std::string(kPartialPrefix) + "users-" + digest_of(name_of(path)));
}

std::set<std::string> words_naming_files(const JobSpec& job) {
  std::set<std::string> words(job.command.begin(), job.command.end());
  std::vector<std::string> lines = split(job.script, '\n');
  lines.insert(lines.end(), job.command.begin(), job.command.end());
  for (const auto& variable : job.variables) lines.push_back(variable.second);
  std::vector<std::string> names = submit_directory_variables();
  names.emplace_back("PWD");
  for (std::string line : lines) {
    if (trim(line).starts_with('#')) continue;
    for (const std::string& name : names) {
      for (const std::string& spelling : {"\"$" + name + "\"", "\"${" + name + "}\"", "${" + name + "}", "$" + name}) {
        line = replace_all(line, spelling, ".");
      }
    }
    add_pieces(line, "\"'", words);  // names with blanks
    add_pieces(line.substr(0, line.find(" #")), " \t\"'`;&|<>()=,:", words);
  }
  return words;
}

}  // namespace cjs
