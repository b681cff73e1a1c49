#include "pipeline/engine/code.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "base/system.hpp"
#include "base/text.hpp"
#include "pipeline/engine/bystanders.hpp"
#include "pipeline/engine/contents.hpp"
#include "pipeline/engine/inputs.hpp"
#include "stage/merge_rules.hpp"
#include "stage/paths.hpp"
#include "stage/tree.hpp"

namespace cjs::pipeline {
namespace {

constexpr std::int64_t kRoomForItems = 2'000'000;

void keep_only_code(const Spec& spec, Tree& tree) {
  for (const std::string& path : spec.code) {
    if (path == spec.directory || std::ranges::count(tree.files, path, &LocalFile::path) > 0) continue;
    throw Error(fmt::format("{}: code: {} is not among the files that a job from {} would be sent", spec.file,
                            one_line(path), spec.directory));
  }
  const StringMap inputs = list_inputs(spec);
  const bool holds_output = !is_within(spec.directory, spec.output);
  const auto is_of_an_item = [&](std::string path) {
    for (; is_within(path, spec.input_directory) && path != spec.input_directory; path = parent_of(path)) {
      if (inputs.contains(path_below(spec.input_directory, path))) return true;
    }
    return false;
  };
  std::erase_if(tree.files, [&](const LocalFile& file) {
    const auto takes_in = [&](const std::string& path) { return is_within(file.path, path); };
    return (holds_output && takes_in(spec.output)) ||
           (!spec.code.empty() && std::ranges::none_of(spec.code, takes_in)) || is_of_an_item(file.path);
  });
}

// It is sent, but changes no result by changing.
bool is_incidental(const Spec& spec, const LocalFile& file) {
  return is_dropping("/" + file.name) || contains("/" + file.name, "/.git/") ||
         (file.path == spec.directory + "/" + name_of(spec.file) && !spec.code.empty());
}

// A link that leads out of the code may lead to the same file on the PCs, as in a shared home.
std::string linked_stamp(const LocalFile& link, const Scope& scope) {
  std::error_code broken;
  const std::string aim = std::filesystem::canonical(link.path, broken);
  const bool counts = !broken && scope.root_of(aim) == nullptr && std::filesystem::is_regular_file(aim, broken);
  return counts ? stamp_of(aim) : "";
}

// A relative link that leads out of the code would lead nowhere on a PC, so its file goes in its place.
void take_linked_file(LocalFile& link, const Scope& scope) {
  if (!S_ISLNK(link.mode) || link.target_there.starts_with('/') ||
      scope.root_of(path_from(parent_of(link.path), link.target_there)) != nullptr)
    return;
  std::error_code broken;
  const std::string aim = std::filesystem::canonical(link.path, broken);
  struct stat status {};
  if (broken || stat(aim.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  if (scope.is_private("/", aim) || is_private_key(aim)) return;
  link.mode = status.st_mode;
  link.size = status.st_size;
}

void copy_entry(const LocalFile& file, const std::string& to, Code& code) {
  std::error_code error;
  std::filesystem::create_directories(S_ISDIR(file.mode) ? to : parent_of(to));
  if (S_ISLNK(file.mode)) std::filesystem::create_symlink(file.target_there, to);
  if (!S_ISREG(file.mode)) return;
  if (std::filesystem::copy_file(file.path, to, error)) {
    std::filesystem::last_write_time(to, std::filesystem::last_write_time(file.path, error), error);
  } else if (error == std::errc::permission_denied) {
    code.notes.push_back(file.path + " was not sent: it cannot be read");
  } else if (error != std::errc::no_such_file_or_directory) {
    throw Error(fmt::format("cannot copy {} to {}: {}", file.path, to, error.message()));
  }
}

}  // namespace

Code copy_code(const Config& config, const Spec& spec, const std::vector<std::string>& outputs,
               const std::string& destination) {
  const ClusterConfig any_pc{.login = {.ssh = "pc"}};
  JobSpec job{.workdir = spec.directory};
  for (const Segment& segment : spec.segments) job.script += segment.command + "\n";
  for (const std::string& path : spec.code) job.command.push_back("./" + path_below(spec.directory, path));
  Config roomy = config;
  roomy.max_input_bytes = std::numeric_limits<std::int64_t>::max();
  roomy.max_input_files += kRoomForItems;
  const Scope scope = scope_of(config, any_pc, job, state_directory());
  Tree tree = walk_root(roomy, any_pc, job, scope, scope.roots.front());
  keep_only_code(spec, tree);

  Code code{.start = path_below(scope.roots.front(), spec.directory), .notes = tree.notes};
  if (spec.code.empty()) code.bystanders = remove_bystanders(spec, outputs, tree.files);
  for (LocalFile& file : tree.files) {
    take_linked_file(file, scope);
    code.files += S_ISDIR(file.mode) ? 0 : 1;
    code.bytes += file.size;
  }
  if (code.files > config.max_input_files || code.bytes > config.max_input_bytes) {
    throw Error(
        fmt::format("{} is too large to send as code: besides the items it holds {} in {} files. List what the "
                    "commands need under `code`, or raise max_input_bytes or max_input_files",
                    scope.roots.front(), human_bytes(code.bytes), code.files));
  }
  std::filesystem::create_directories(path_from(destination, code.start));
  for (const LocalFile& file : tree.files) {
    const std::string copy = path_from(destination, file.name);
    copy_entry(file, copy, code);
    if (S_ISDIR(file.mode) || is_incidental(spec, file)) continue;
    code.digests[file.name] =
        S_ISLNK(file.mode) ? file.target_there + " " + linked_stamp(file, scope) : content_digest(copy);
  }
  write_file(destination + "/.cjsroot", "");  // so that none above it widens what is sent
  return code;
}

}  // namespace cjs::pipeline
