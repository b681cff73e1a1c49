// What a copy's directory holds when it is made. Pure.
#pragma once

#include <string>
#include <vector>

#include "cjs/adapter.hpp"
#include "config/config.hpp"
#include "model/job.hpp"
#include "stage/stage.hpp"

namespace cjs {

// The user's account on a cluster.
struct RemoteUser {
  std::string name;
  std::string home;
  std::string shell;
};

struct CopyPlan {
  const JobSpec& spec;
  JobId id;
  std::string server;
  const ClusterConfig& cluster;
  const Adapter& adapter;
  SiteRequest request;
  RemoteUser user;
  std::string directory;
  std::string inputs_script;
  Seconds closes_at = 0;      // when the host's window closes; 0: never
  std::string direct_output;  // sh, from direct_output_script()
  bool is_packed = false;
  Seconds default_walltime = 0;
  std::vector<std::int64_t> members;  // of a bundle; `id` is the first's

  bool is_bundle() const { return !members.empty(); }
  Seconds walltime() const { return spec.resources.walltime != 0 ? spec.resources.walltime : default_walltime; }
  const std::string& login_shell() const { return spec.shell.empty() ? user.shell : spec.shell; }
};

std::string script_to_run(const ClusterConfig& cluster, const JobSpec& spec, const std::string& directory);
std::vector<PackedFile> copy_files(const CopyPlan& plan);
std::vector<PackedFile> runner_files(const CopyPlan& plan, const Runner& runner);
// The variables that the script starts with, beside those of the login shell and the scheduler.
StringMap job_variables(const CopyPlan& plan);
// A variable's value or an argument, with the job's paths in it leading into the copy.
std::string value_in_job(const CopyPlan& plan, const std::string& value);
// For sh_settings(): where the script's output goes, and with what umask.
StringMap output_settings(const JobSpec& spec);
// sh that sets cjs_NAME for each.
std::string sh_settings(const StringMap& values);

}  // namespace cjs
