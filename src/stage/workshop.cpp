#include "stage/workshop.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "stage/cache.hpp"
#include "stage/paths.hpp"

namespace cjs {

void Workshop::involving(const std::string& cluster, const std::function<void()>& work) {
  try {
    work();
  } catch (const LinkError& error) {
    throw StageWaits("waiting for " + cluster + ": " + error.what());
  }
}

std::string route_note(const std::string& from, const std::string& to, const Moved& moved) {
  return fmt::format("{} to {}: {}{}", from, to, moved.bytes == 0 ? "" : human_bytes(moved.bytes) + ", ",
                     describe(moved.route));
}

Moved Workshop::copy_once(const SitePath& from, const SitePath& to, const Progress& progress) {
  const Claims::Hold hold(senders, {spool_key(to.site) + " " + to.path}, [&] { Meter(progress).advance(0); });
  return exists_at(to.site, to.path) ? Moved{} : mover.copy(from, to, progress);
}

std::string Workshop::bring_intermediate(const Config& config, const Site& site, const StagedFile& file,
                                         const Progress& progress) {
  const SitePath here{site, path_from(site.spool, file.path)};
  if (exists_at(site, here.path)) return route_note(file.job_path, site.config->name, {});
  std::string failure;
  for (const std::string& holder : split(file.cluster, ',')) {
    if (config.find(holder) == nullptr) continue;
    try {
      const Site source = find_site(holder);
      const SitePath original{source, path_from(source.spool, file.path)};
      if (!exists_at(source, original.path)) continue;
      return route_note(holder + ":" + file.job_path, site.config->name, copy_once(original, here, progress));
    } catch (const LinkError& error) {
      failure = fmt::format("waiting for {}, which has {}: {}", holder, file.job_path, error.what());
    }
  }
  if (!failure.empty()) throw StageWaits(failure);
  throw StageRefused(file.job_path + " is lost: it is no longer on " + file.cluster);
}

}  // namespace cjs
