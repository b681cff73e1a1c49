#include "stage/stage_out.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

std::vector<RemoteFile> files_at(const Endpoint& endpoint, const std::vector<std::string>& paths) {
  return parse_listing(endpoint.link->quick("file_facts " + sh_words(paths) + " 2>/dev/null").output)[0].files;
}

// A file of this machine that a cluster reaches through a shared file system was noted at the submission.
bool is_noted_here(const Targets& targets, const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && targets.has(path, status);
}

}  // namespace

bool is_kept_in_place(const ClusterConfig& cluster, const JobPath& source, const StagedFile& store) {
  return !source.mirrored && (store.cluster.empty() || store.cluster == cluster.name) &&
         path_from("/", store.path) == source.path;
}

std::string note_remote_targets(StagerState& shared, const Endpoint& endpoint, const JobSpec& job,
                                const std::vector<StagedFile>& stores) {
  if (stores.empty()) return "";
  const Targets targets(job.targets_seen);
  Targets news;
  for (std::size_t index = 0; index < stores.size(); ++index) {
    const StagedFile& asked = job.stage_out[index];
    const StagedFile& store = stores[index];
    if (store.cluster.empty() || !store.path.starts_with('/') || targets.has_looked_at(asked)) continue;
    std::vector<std::string> paths;
    for (const std::string& below : {std::string("."), name_of(path_from(job.workdir, asked.job_path))}) {
      if (asked.cluster.empty() && !is_noted_here(targets, path_from(asked.path, below))) continue;
      paths.push_back(path_from(store.path, below));
    }
    try {
      news.add(asked, files_at(store.cluster == endpoint.config->name ? endpoint : shared.find_endpoint(store.cluster),
                               paths));
    } catch (const Error&) {
      news.add(asked, {});
    }
  }
  return news.text();
}

StagedOut stage_out_remotely(StagerState& shared, const Endpoint& endpoint, const RemoteFile& source,
                             const StagedFile& store, const Targets& targets, const CollectRequest& request,
                             const Progress& progress) {
  StagedOut staged;
  StagerState::involving(store.cluster, [&] {
    const Endpoint keeper = store.cluster == endpoint.config->name ? endpoint : shared.find_endpoint(store.cluster);
    std::string path = path_from(keeper.spool, store.path);
    if (store.path.ends_with('/') ||
        (!S_ISDIR(source.mode) && keeper.link->quick("test -d " + sh_quote(path)).status == 0)) {
      path = path_from(path, name_of(store.job_path));
    }
    const std::string waiting =
        path_from(parent_of(path), std::string(kPartialPrefix) + digest_of(request.directory + "//" + path));
    const std::string what = fmt::format("cannot stage out to {}:{}", store.cluster, path);
    Moved moved;
    if (!exists_at(keeper, waiting)) moved = shared.mover.copy({endpoint, source.path}, {keeper, waiting}, progress);
    const std::vector<RemoteFile> old = files_at(keeper, {path});
    const std::string replaceable = !old.empty() && targets.has(old[0]) ? old[0].stamp + " " + path + "//" : "";
    const std::string script = "stage_deliver " + sh_words({waiting, path, request.job_id, replaceable});
    const std::string outcome = output_of(run_listing(*keeper.link, script), what);
    const std::string suffix = outcome.substr(outcome.empty() ? 0 : 1);
    staged.is_written = outcome.starts_with('+');
    const bool in_spool = !store.path.starts_with('/');
    staged.note = transfer_note(name_of(store.job_path), store.cluster + (in_spool ? "" : ":" + path + suffix), moved);
    if (!suffix.empty()) staged.note += "; another file has the name that was asked for";
  });
  return staged;
}

}  // namespace cjs
