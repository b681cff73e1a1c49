#include "software/supply.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "embedded/software_check.hpp"
#include "embedded/software_conda.hpp"
#include "embedded/software_conda_program.hpp"
#include "embedded/software_uv.hpp"
#include "software/builds.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

class SoftwareSupplier {
 public:
  SoftwareSupplier(const Endpoint& endpoint, const Software& software, const Supply& supply)
      : endpoint_(endpoint), cluster_(*endpoint.config), software_(software), supply_(supply), recipe_(supply.recipe) {}

  // An editable install imports from the job's copy.
  void require_sources(const EnvironmentUse& use) const {
    for (const std::string& source : use.environment.sources) {
      const auto holds = [&](const std::string& top) { return is_within(source, top); };
      std::vector<std::string> shared;
      std::ranges::copy_if(cluster_.shared_paths, std::back_inserter(shared), holds);
      std::error_code gone;
      if (!shared.empty()) {
        // The outermost, so that no link is made through another.
        const std::string top = std::ranges::min(shared);
        recipe_.link(top, top);
      } else if (!supply_.is_in_copy(std::filesystem::weakly_canonical(source, gone))) {
        throw StageRefused(fmt::format("{} imports from {}, which does not go with the job", use.label, source));
      }
    }
  }

  void add(std::size_t number, const Placing& placing) {
    const EnvironmentUse& use = software_.uses[number];
    const std::string prefix = placing.own.empty() ? in_cache(placing.entry) + "/env" : placing.own;
    if (placing.own.empty()) require_built(use, placing);
    recipe_.link(prefix, kSoftwarePath + environment_link(number));
    for (const std::string& name : use.conda_names) recipe_.link(prefix, kSoftwarePath + "/envs/" + name);
    for (const auto& [place, part] : use.places) {
      if (!used_in_place(cluster_, place)) recipe_.link(prefix + part, place);
    }
    supply_.notes.push_back(
        placing.own.empty() ? fmt::format("{}: {}, built on {}", use.label, summary_of(use.environment), cluster_.name)
                            : fmt::format("{}: {}'s own, {}", use.label, cluster_.name, placing.own));
    if (use.environment.is_conda) add_conda();
    if (use.environment.has_uv) add_uv(prefix);
    if (use.is_installed_in)
      recipe_.write_script(kSoftwarePath + "/install",
                           placing.own.empty() ? "#!/bin/sh\n" : "#!/bin/sh\nexec \"$@\"\n");
    if (!use.is_active) return;
    // The first to be found was the first on PATH.
    entering_.insert(0, use.environment.is_conda
                            ? fmt::format("conda activate {}\n", sh_quote(prefix))
                            : fmt::format("export VIRTUAL_ENV={0} PATH={0}/bin:\"$PATH\"\n", sh_quote(prefix)));
  }

  void finish() const {
    std::string text = "export PATH=" + kSoftwareWord + "/bin:\"$PATH\"\n";
    if (has_conda_) text += ". " + kSoftwareWord + "/etc/profile.d/conda.sh\n";
    text += entering_;
    // For the scripts that the job's own runs.
    if (has_conda_) {
      text += "conda() { . " + kSoftwareWord + "/etc/profile.d/conda.sh && conda \"$@\"; }\n" +
              "[ -z \"${BASH_VERSION-}\" ] || export -f conda\n";
    }
    recipe_.write_script(kSoftwarePath + "/enter", text);
  }

 private:
  std::string in_cache(const std::string& entry) const { return cache_directory(endpoint_) + "/" + entry; }

  void require_built(const EnvironmentUse& use, const Placing& placing) {
    if (!std::exchange(has_check_, true)) recipe_.require_on_node(std::string(embedded::software_check));
    for (const std::string& entry : {placing.entry, placing.python_entry}) {
      if (entry.empty()) continue;
      recipe_.name_cached(entry);
      recipe_.require_on_node(fmt::format("software_is_whole {} || stage_fail 4 {}", sh_quote(in_cache(entry)),
                                          sh_quote("part of " + use.label + " has gone from the cache")));
    }
    if (placing.python.empty() || !placing.python_entry.empty()) return;
    recipe_.require_on_node(fmt::format("[ -x {} ] || stage_fail 3 {}", sh_quote(placing.python),
                                        sh_quote("its nodes lack the login node's " + placing.python)));
  }

  void add_conda() {
    if (std::exchange(has_conda_, true)) return;
    recipe_.write_script(kSoftwarePath + "/etc/profile.d/conda.sh", std::string(embedded::software_conda));
    recipe_.write_script(kSoftwarePath + "/bin/conda", std::string(embedded::software_conda_program));
    recipe_.write_script(kSoftwarePath + "/bin/activate",
                         ". " + kSoftwareWord + "/etc/profile.d/conda.sh && conda activate \"$@\"\n");
    for (const char* name : {"/bin/mamba", "/bin/micromamba"}) recipe_.link("conda", kSoftwarePath + name);
  }

  void add_uv(const std::string& prefix) const {
    recipe_.write_script(kSoftwarePath + "/bin/uv", replace_all(embedded::software_uv, "@PREFIX@", sh_quote(prefix)));
  }

  const Endpoint& endpoint_;
  const ClusterConfig& cluster_;
  const Software& software_;
  const Supply& supply_;
  Recipe& recipe_;
  std::string entering_;
  bool has_check_ = false;
  bool has_conda_ = false;
};

}  // namespace

void supply_software(Stager& stager, const Endpoint& endpoint, const JobSpec& job, const Supply& supply,
                     const Progress& progress) {
  if (job.software.empty() || endpoint.config->login.is_local()) return;
  const Software software = parse_software(job.software);
  Meter meter(progress);
  const std::vector<Placing> placings = place_environments(endpoint, job, software, meter);
  SoftwareSupplier supplier(endpoint, software, supply);
  for (std::size_t number = 0; number < placings.size(); ++number) {
    if (!placings[number].refusal.empty()) throw StageRefused(placings[number].refusal);
    if (placings[number].own.empty()) supplier.require_sources(software.uses[number]);
  }
  for (std::size_t number = 0; number < placings.size(); ++number) {
    const EnvironmentUse& use = software.uses[number];
    const Placing& placing = placings[number];
    if (placing.own.empty()) {
      Tools tools{software.tool_variables, use.project.empty() ? "/" : use.project};
      if (!job.reach && !software.conda_roots.empty()) tools.variables["conda_root"] = software.conda_roots.front();
      supply.lease.add({"cache/" + placing.entry, "cache/" + placing.python_entry});
      try {
        await_build(stager, {endpoint, use.environment, placing, tools}, software.submission,
                    fmt::format("{} is being built there", use.label), progress);
      } catch (const StageRefused& refused) {
        throw StageRefused(fmt::format("{} cannot be built there: {}", use.label, refused.what()));
      }
    }
    supplier.add(number, placing);
  }
  supplier.finish();
}

SoftwareOutlook explain_software(const Endpoint& endpoint, const JobSpec& job) {
  const Software software = parse_software(job.software);
  const Progress none;
  Meter meter(none);
  const std::vector<Placing> placings = place_environments(endpoint, job, software, meter);
  SoftwareOutlook outlook;
  for (std::size_t number = 0; number < placings.size(); ++number) {
    const Environment& environment = software.uses[number].environment;
    const Placing& placing = placings[number];
    if (!placing.refusal.empty()) return {.refusal = placing.refusal};
    std::string& line = outlook.lines.emplace_back(software.uses[number].label + ": ");
    if (!placing.own.empty()) {
      line += "the cluster's own, " + placing.own + ", is used as it is";
      continue;
    }
    line += summary_of(environment) +
            (are_built(endpoint, {placing.entry}, meter) ? "; already built there" : "; to be built there");
    if (!placing.python.empty())
      line += placing.python_entry.empty() ? ", with its " + placing.python : ", with a Python that is sent";
    const auto is_fetched = [&](const PythonPackage& package) { return !fits(package, placing.platform); };
    if (std::ranges::any_of(environment.python_packages, is_fetched) ||
        (environment.is_conda && !conda_packages_fit(environment, placing.platform))) {
      line += "; some packages must be fetched for " + to_string(placing.platform);
    }
    if (!environment.sources.empty()) line += "; imports from the job's copy of " + join(environment.sources, ", ");
  }
  return outlook;
}

}  // namespace cjs
