#include "stage/workspace.hpp"

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/aliases.hpp"
#include "stage/paths.hpp"

namespace cjs {

std::string workspace_on(const ClusterConfig& cluster, const JobSpec& job) {
  const auto workspace = job.attributes.find(kWorkspaceAttribute);
  return workspace != job.attributes.end() && used_in_place(cluster, job.workdir) ? workspace->second : "";
}

std::shared_ptr<const JobSpec> as_run_on(const ClusterConfig& cluster, std::shared_ptr<const JobSpec> job) {
  const std::string workspace = workspace_on(cluster, *job);
  if (workspace.empty()) return job;
  auto moved = std::make_shared<JobSpec>(*job);
  moved->aliases = find_aliases({.roots = {job->workdir}, .homes = {home_directory()}}, *job);
  ClusterConfig sharing_nothing;
  sharing_nothing.login.ssh = "elsewhere";
  const auto redirect = [&](std::string& text, TextKind kind) {
    text = with_copy_paths(text, kind, *moved, sharing_nothing, workspace);
  };
  redirect(moved->script, TextKind::script);
  for (auto& variable : moved->variables) redirect(variable.second, TextKind::value);
  moved->aliases = job->aliases;
  moved->workdir = path_in_workspace(workspace, job->workdir);
  if (is_within(job->start_dir, job->workdir)) moved->start_dir = path_in_workspace(workspace, job->start_dir);
  // The workspace has the submit directory's own files already.
  std::erase_if(moved->stage_in, [&](const StagedFile& file) {
    return file.cluster.empty() && file.path == path_from(job->workdir, file.job_path);
  });
  return moved;
}

}  // namespace cjs
