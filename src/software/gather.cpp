#include "software/gather.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"
#include "software/installed.hpp"
#include "software/wheel.hpp"
#include "stage/checksum.hpp"
#include "stage/disk.hpp"
#include "stage/paths.hpp"
#include "stage/stage.hpp"

namespace cjs {
namespace {

// The one file of that entry of the workshop, or nothing.
std::string kept_file(const std::string& name) {
  const std::string entry = workshop_entry(name);
  const std::vector<std::string> names = names_in(entry);
  return names.empty() ? "" : entry + "/" + names.front();
}

bool is_archive_of(const std::string& path, const CondaPackage& package) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  return package.digest.empty() || digest_at(path) == package.digest;
}

class Gatherer {
 public:
  Gatherer(const Tools& tools, const Environment& environment, const Platform& platform, bool is_portable)
      : tools_(tools),
        environment_(environment),
        platform_(platform),
        is_portable_(is_portable),
        here_(conda_platform({environment.machine})) {}

  Kit for_environment() {
    if (environment_.is_conda)
      add_conda(conda_packages_fit(environment_, platform_) ? environment_.conda_packages : same_versions());
    for (const PythonPackage& package : environment_.python_packages) add_wheel(package);
    if (environment_.is_conda && environment_.python_packages.empty()) return std::move(kit_);
    const auto turn = turn_to_make("uv");
    kit_.files["uv"] =
        tools_.run({"uv_for", takes_own_tools() ? "" : uv_platform({platform_.machine})}, "cannot get uv");
    return std::move(kit_);
  }

  Kit for_python() {
    const std::string& python = environment_.python;
    const std::string what = fmt::format("it has no Python {}, and none can be fetched", python);
    if (platform_.glibc != 0 && has_micromamba()) {
      const bool is_threaded = python.ends_with('t');
      add_conda(
          solve({"-c", "conda-forge",
                 is_threaded ? "python-freethreading=" + python.substr(0, python.size() - 1) : "python=" + python},
                what));
      return std::move(kit_);
    }
    const std::string request = fmt::format("cpython-{}-linux-{}-{}", replace_all(python, "t", "+freethreaded"),
                                            platform_.machine, platform_.glibc == 0 ? "musl" : "gnu");
    const auto turn = turn_to_make(request);
    if (kept_file(request).empty()) tools_.run({"pack_python", request, request}, what);
    return {{{"python.tar.gz", kept_file(request)}}};
  }

 private:
  bool takes_own_tools() const { return !is_portable_ && platform_.machine == environment_.machine; }

  bool has_micromamba() const {
    const auto turn = turn_to_make("micromamba");
    try {
      tools_.run({"find_micromamba", here_}, "");
      return true;
    } catch (const StageRefused&) {
      return false;
    }
  }

  void add_wheel(const PythonPackage& package) {
    const bool is_doubted = is_portable_ && is_compiled_here(package) && package.is_from_index;
    std::string wheel = !package.content.empty() && fits(package, platform_) && !is_doubted ? own_wheel(package) : "";
    if (!wheel.empty() && is_compiled_here(package)) kit_.to_try.push_back(package.info);
    if (wheel.empty()) wheel = fetched_wheel(package);
    kit_.files[name_of(wheel)] = wheel;
    kit_.requirements.push_back(package.name + "==" + package.version);
  }

  // Empty if the package has changed since the job was submitted.
  std::string own_wheel(const PythonPackage& package) const {
    const std::string name = "wheel-" + package.content;
    const auto turn = turn_to_make(name);
    if (std::string kept = kept_file(name); !kept.empty()) return kept;
    const std::string site = environment_.prefix + "/" + environment_.site_packages();
    const auto is_unchanged = [&] {
      return access((site + "/" + package.info + "/METADATA").c_str(), R_OK) == 0 &&
             describe_package(site, package.info).content == package.content;
    };
    if (!is_unchanged()) return "";
    const Scratch scratch;
    const std::string wheel = scratch.path() + "/" + wheel_name(package);
    pack_wheel(environment_.prefix, site, package, wheel);
    return is_unchanged() ? keep_in_workshop(name, wheel) : "";
  }

  std::string fetched_wheel(const PythonPackage& package) const {
    const std::string wanted = package.name + "==" + package.version;
    if (!package.is_from_index) throw StageRefused(wanted + " has changed since the job was submitted");
    const std::string platform = uv_platform(platform_);
    const std::string name = "wheel-" + digest_of(join({wanted, environment_.python, platform, tools_.directory}, " "));
    const auto turn = turn_to_make(name);
    if (std::string kept = kept_file(name); !kept.empty()) return kept;
    const Scratch scratch;
    const std::string what = fmt::format("no {} can be fetched for {}", wanted, to_string(platform_));
    tools_.run({"fetch_package", environment_.prefix, replace_all(environment_.python, "t", ""), platform, wanted},
               what, scratch);
    const std::string prefix = scratch.path() + "/prefix";
    for (const std::string& info : paths_matching(literal_glob(prefix) + "/lib*/python*/site-packages/*.dist-info")) {
      const PythonPackage fetched = describe_package(parent_of(info), name_of(info));
      const std::string wheel = scratch.path() + "/" + wheel_name(fetched);
      pack_wheel(prefix, parent_of(info), fetched, wheel);
      return keep_in_workshop(name, wheel);
    }
    throw StageRefused(what);
  }

  // Other builds of them, from the same channels. What only belongs to this processor is left to the solver.
  std::vector<CondaPackage> same_versions() const {
    std::vector<std::string> channels;
    std::vector<std::string> arguments;
    for (const CondaPackage& package : environment_.conda_packages) {
      const std::string channel = channel_of(package.url);
      if (std::ranges::count(channels, channel) == 0) channels.insert(channels.end(), {"-c", channel});
      if (!package.name.starts_with('_') && !package.name.ends_with(here_))
        arguments.push_back(package.name + "==" + package.version);
    }
    arguments.insert(arguments.begin(), channels.begin(), channels.end());
    return solve(arguments, "its packages cannot be had in the same versions for " + to_string(platform_));
  }

  static std::string channel_of(const std::string& url) { return url.substr(0, url.rfind('/', url.rfind('/') - 1)); }

  std::vector<CondaPackage> solve(std::vector<std::string> call, const std::string& what) const {
    call.insert(call.begin(), {"solve_conda", here_, conda_platform(platform_), fmt::format("2.{}", platform_.glibc)});
    const std::string name = "plan-" + digest_of(join(call, " "));
    const auto turn = turn_to_make("micromamba");
    if (const std::string kept = kept_file(name); !kept.empty())
      return in_install_order(parse_conda_plan(read_file(kept)));
    const Scratch scratch;
    const std::vector<CondaRecord> records = parse_conda_plan(tools_.run(call, what, scratch));
    keep_in_workshop(name, scratch.path() + "/tool.out");
    return in_install_order(records);
  }

  void add_conda(const std::vector<CondaPackage>& packages) {
    const auto turn = turn_to_make("micromamba");
    const auto entry_of = [](const CondaPackage& package) {
      return "conda-" + digest_of(package.url + package.digest);
    };
    std::vector<std::string> download{"download_conda", here_};
    for (const CondaPackage& package : packages) {
      const std::string& name = kit_.conda_order.emplace_back(name_of(package.url));
      std::string& path = kit_.files[name] = kept_file(entry_of(package));
      if (path.empty() && !package.kept.empty() && is_archive_of(package.kept + "/" + name, package))
        path = package.kept + "/" + name;
      if (path.empty()) download.push_back(package.url);
    }
    kit_.files["micromamba"] = tools_.run({"micromamba_for", here_, takes_own_tools() ? "" : conda_platform(platform_)},
                                          "cannot get micromamba");
    if (download.size() == 2) return;
    const Scratch scratch;
    tools_.run(download, "its conda packages cannot be fetched", scratch);
    StringMap downloaded;
    for (auto entry = std::filesystem::recursive_directory_iterator(scratch.path() + "/packages"); entry != end(entry);
         ++entry) {
      if (entry->is_directory() && std::filesystem::exists(entry->path() / "info/index.json"))
        entry.disable_recursion_pending();
      downloaded[entry->path().filename()] = entry->path();
    }
    for (const CondaPackage& package : packages) {
      const std::string name = name_of(package.url);
      if (!kit_.files[name].empty()) continue;
      if (!is_archive_of(downloaded[name], package))
        throw StageRefused(package.url + " is not what was installed here");
      kit_.files[name] = keep_in_workshop(entry_of(package), downloaded[name]);
    }
  }

  const Tools& tools_;
  const Environment& environment_;
  const Platform& platform_;
  bool is_portable_;
  std::string here_;
  Kit kit_;
};

}  // namespace

Kit gather_environment(const Tools& tools, const Environment& environment, const Platform& platform, bool is_portable) {
  return Gatherer(tools, environment, platform, is_portable).for_environment();
}

Kit gather_python(const Tools& tools, const Environment& environment, const Platform& platform, bool is_portable) {
  return Gatherer(tools, environment, platform, is_portable).for_python();
}

}  // namespace cjs
