#include "stage/stager_state.hpp"

#include <fmt/format.h>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "stage/identity.hpp"
#include "stage/manifest.hpp"
#include "stage/paths.hpp"
#include "stage/spool.hpp"
#include "stage/stayed.hpp"

namespace cjs {

Contents StagerState::find_contents_for(const Config& config, const ClusterConfig& cluster, const JobSpec& job,
                                        bool is_eligible, bool explains) {
  const auto is_made_by_job = [&](const std::string& path) {
    struct stat status {};
    const auto maker = ledger.maker_of(path);
    return maker && lstat(path.c_str(), &status) == 0 && mark_of(status) == maker->mark;
  };
  return find_contents({config, cluster, job, state_directory, is_made_by_job,
                        [&](const std::string& directory) { return latest_stayed_below(store, directory); },
                        is_eligible, explains});
}

std::pair<std::shared_ptr<const Snapshot>, SnapshotRef> StagerState::take_snapshot(const Config& config,
                                                                                   const ClusterConfig& cluster,
                                                                                   const JobSpec& job) {
  SnapshotRef reference{"", ledger.last_sequence(), nanoseconds_now()};
  Contents contents = find_contents_for(config, cluster, job, true, false);
  std::int64_t bytes = 0;
  for (const Contents::Top& top : contents.tops) bytes += top.tree.bytes;
  // Pruning reads every snapshot's record, so a full store is not pruned for each of a stream of jobs.
  if (saved.bytes() + std::min(bytes, config.max_snapshot_bytes / 2) > config.max_snapshot_bytes &&
      steady_milliseconds() > next_pruning) {
    const std::int64_t began = steady_milliseconds();
    prune_snapshots(true);
    if (saved.bytes() > config.max_snapshot_bytes / 2) prune_snapshots(false);
    next_pruning = steady_milliseconds() + 10 * (steady_milliseconds() - began);
  }
  try {
    auto snapshot = snapshots.take(std::move(contents), config.max_snapshot_bytes);
    reference.id = snapshot->id;
    return {std::move(snapshot), reference};
  } catch (const Error& error) {
    attempt("making room", [&] { prune_snapshots(false); });
    throw Error(fmt::format("cannot save a snapshot of {}: {}", job.workdir, error.what()));
  }
}

std::set<std::string> StagerState::snapshots_in_use() const {
  std::set<std::string> ids;
  for (const std::string& text : in_use ? in_use() : std::vector<std::string>{}) {
    ids.insert(SnapshotRef::parse(text.starts_with("cjs manifest") ? parse_manifest(text).snapshot : text).id);
  }
  return ids;
}

void StagerState::prune_snapshots(bool keeps_latest) {
  constexpr Seconds kLatestLifetime = 86400;
  snapshots.prune([&] { return snapshots_in_use(); }, keeps_latest ? now() - kLatestLifetime : INT64_MAX);
}

void StagerState::involving(const std::string& cluster, const std::function<void()>& work) {
  try {
    work();
  } catch (const LinkError& error) {
    throw StageWaits("waiting for " + cluster + ": " + error.what());
  }
}

std::string transfer_note(const std::string& from, const std::string& to, const Moved& moved) {
  return fmt::format("{} to {}: {}{}", from, to, moved.bytes == 0 ? "" : human_bytes(moved.bytes) + ", ",
                     describe(moved.method));
}

CachedInput StagerState::bring_to_cache(const RemotePath& from, const RemotePath& to, const std::string& tally,
                                        const Progress& progress) {
  const NamedLocks::Hold hold(senders, {spool_key(to.endpoint) + " " + to.path}, [&] { Meter(progress).advance(0); });
  const Kept kept = inspect_kept(to);
  if (kept.is_whole() && !kept.seal.empty()) return {kept};
  if (kept.seal.empty() && kept.tally == tally) return {seal_kept(to, true)};
  remove_kept(to);
  const Moved moved = mover.copy(from, to, progress);
  return {seal_kept(to, true), moved};
}

// It is lost only if every cluster that had it says that it no longer has all of it.
CachedInput StagerState::bring_intermediate(const Endpoint& endpoint, const StagedFile& file,
                                            const Progress& progress) {
  const RemotePath here{endpoint, path_from(endpoint.spool, file.path)};
  const NamedLocks::Hold hold(senders, {spool_key(endpoint) + " " + here.path}, [&] { Meter(progress).advance(0); });
  const Kept found = inspect_kept(here);
  if (found.is_whole()) return {found, {}, file.job_path};
  std::string failure;
  for (const std::string& holder : split(file.cluster, ',')) {
    if (holder == endpoint.config->name) continue;
    const auto wait = [&](const Error& error) {
      failure = fmt::format("waiting for {}, which has {}: {}", holder, file.job_path, error.what());
    };
    try {
      const Endpoint source = find_endpoint(holder);
      const RemotePath original{source, path_from(source.spool, file.path)};
      const Kept there = inspect_kept(original);
      if (!there.is_whole()) continue;
      if (!found.tally.empty()) remove_kept(here);
      const Moved moved = mover.copy(original, here, progress);
      const Kept copy = seal_kept(here, false);
      if (copy.tally == there.tally) return {copy, moved, holder + ":" + file.job_path};
      remove_kept(here);
      throw Error(file.job_path + " changed on " + holder + " while it was copied");
    } catch (const LinkError& error) {
      wait(error);
    } catch (const StageWaits& error) {
      wait(error);
    }
  }
  if (!failure.empty()) throw StageWaits(failure);
  throw StageRefused(file.job_path + " is lost: it is no longer whole on " + file.cluster);
}

}  // namespace cjs
