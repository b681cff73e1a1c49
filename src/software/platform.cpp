#include "software/platform.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace cjs {
namespace {

std::vector<std::string> platform_tags(const PythonPackage& package) {
  std::vector<std::string> tags;
  for (const std::string& tag : package.tags) {
    for (const std::string& each : split(tag.substr(tag.rfind('-') + 1), '.')) tags.push_back(each);
  }
  return tags;
}

bool tag_fits(const std::string& tag, const Platform& platform) {
  static const std::map<std::string, int> old_names{{"manylinux1", 5}, {"manylinux2010", 12}, {"manylinux2014", 17}};
  if (tag == "any") return true;
  if (!tag.ends_with("_" + platform.machine)) return false;
  const std::vector<std::string> parts = split(tag, '_');
  if (old_names.contains(parts[0])) return platform.glibc >= old_names.at(parts[0]);
  if (parts[0] == "manylinux" && parts.size() > 3) return platform.glibc >= parse_integer(parts[2]).value_or(INT32_MAX);
  return parts[0] == "linux" || (parts[0] == "musllinux" && platform.glibc == 0);
}

}  // namespace

std::string to_string(const Platform& platform) {
  return platform.machine + (platform.glibc == 0 ? " without glibc" : fmt::format(" with glibc 2.{}", platform.glibc));
}

bool fits(const PythonPackage& package, const Platform& platform) {
  return std::ranges::any_of(platform_tags(package), [&](const std::string& tag) { return tag_fits(tag, platform); });
}

bool is_compiled_here(const PythonPackage& package) {
  return std::ranges::any_of(platform_tags(package), [](const std::string& tag) { return tag.starts_with("linux_"); });
}

bool conda_packages_fit(const Environment& environment, const Platform& platform) {
  return environment.machine == platform.machine &&
         std::ranges::all_of(environment.conda_packages,
                             [&](const CondaPackage& package) { return package.glibc <= platform.glibc; });
}

std::string obstacle_to(const Environment& environment, const Platform& platform) {
  if (!environment.problem.empty()) return environment.problem;
  if (environment.is_conda && platform.glibc == 0) return "conda's packages need glibc";
  for (const PythonPackage& package : environment.python_packages) {
    if (package.is_from_index || (fits(package, platform) && !package.content.empty())) continue;
    return fmt::format("{} {} came from no index, and was not built for {}", package.name, package.version,
                       to_string(platform));
  }
  return "";
}

// uv knows only some versions of glibc.
std::string uv_platform(const Platform& platform) {
  const int glibc = platform.glibc;
  const std::string machine = platform.machine == "ppc64le" ? "powerpc64le" : platform.machine;
  if (glibc == 0) return machine + "-unknown-linux-musl";
  if (machine != "x86_64" && machine != "aarch64") return machine + "-unknown-linux-gnu";
  return fmt::format("{}-manylinux_2_{}", machine, glibc >= 31 ? std::min(glibc, 40) : glibc >= 28 ? 28 : 17);
}

std::string conda_platform(const Platform& platform) {
  return "linux-" + (platform.machine == "x86_64" ? "64" : platform.machine);
}

}  // namespace cjs
