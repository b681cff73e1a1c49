#include "stage/stage_out.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "embedded/stage_collect.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"

namespace cjs {

StagedOut stage_out_remotely(Workshop& shop, const Site& site, const RemoteFile& source, const StagedFile& store,
                             const CollectRequest& request, const Progress& progress) {
  StagedOut staged;
  Workshop::involving(store.cluster, [&] {
    const Site keeper = store.cluster == site.config->name ? site : shop.find_site(store.cluster);
    std::string path = path_from(keeper.spool, store.path);
    if (store.path.ends_with('/') ||
        (!S_ISDIR(source.mode) && keeper.link->quick("[ -d " + sh_quote(path) + " ]").status == 0)) {
      path = path_from(path, name_of(store.job_path));
    }
    const std::string waiting =
        path_from(parent_of(path), std::string(kPartialPrefix) + digest_of(request.directory + "//" + path));
    const std::string what = fmt::format("cannot stage out to {}:{}", store.cluster, path);
    Moved moved;
    if (!exists_at(keeper, waiting)) moved = shop.mover.copy({site, source.path}, {keeper, waiting}, progress);
    const std::string script = fmt::format("{}stage_deliver {} {}", embedded::stage_collect,
                                           sh_words({waiting, path, request.job_id}), request.submitted);
    const std::string outcome = output_of(run_listing(*keeper.link, script), what);
    const std::string suffix = outcome.substr(outcome.empty() ? 0 : 1);
    staged.is_written = outcome.starts_with('+');
    const bool in_spool = !store.path.starts_with('/');
    staged.note = route_note(name_of(store.job_path), store.cluster + (in_spool ? "" : ":" + path + suffix), moved);
    if (!suffix.empty()) staged.note += "; another file has the name that was asked for";
  });
  return staged;
}

}  // namespace cjs
