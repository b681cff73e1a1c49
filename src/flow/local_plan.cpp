// Planning with this process's environment and files.
#include <glob.h>

#include <filesystem>
#include <memory>

#include "base/system.hpp"
#include "flow/plan.hpp"
#include "job/script.hpp"
#include "stage/identity.hpp"

namespace cjs {
namespace {

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

}  // namespace

FlowPlan make_plan(const FlowDescription& description, const std::function<StringMap()>& results) {
  const std::filesystem::path directory = description.directory;
  const auto is_directory = [&](const std::string& path) {
    std::error_code missing;
    return std::filesystem::is_directory(directory / path, missing);
  };
  std::optional<StringMap> fetched;
  const auto marks = [&]() -> const StringMap& { return fetched ? *fetched : fetched.emplace(results()); };
  const auto is_result = [&](const std::string& path) {
    const auto mark = marks().find(path);
    struct stat status {};
    return mark != marks().end() && lstat(path.c_str(), &status) == 0 &&
           std::to_string(mark_of(status)) == mark->second;
  };
  const auto holds_results = [&](const std::string& path) {
    const auto first = marks().lower_bound(path + "/");
    return first != marks().end() && first->first.starts_with(path + "/");
  };
  return make_plan(
      description,
      {.directory = directory,
       .environment = environment(),
       .host = short_host_name(),
       .now = now(),
       .read_script = [&](const std::string& path) { return read_file(directory / path, kMaxScriptBytes); },
       .is_directory = is_directory},
      {files_matching, is_result, holds_results});
}

}  // namespace cjs
