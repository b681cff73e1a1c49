#include "stage/stager_state.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "stage/paths.hpp"
#include "stage/spool.hpp"

namespace cjs {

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
