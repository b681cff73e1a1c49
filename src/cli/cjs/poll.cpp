// cjs poll, for cron: silent unless something needs a person.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "admin/client.hpp"
#include "bank/client/gateway.hpp"
#include "base/text.hpp"
#include "cli/cjs/command.hpp"

namespace cjs {
namespace {

// At a gateway, users rely on the admin's poll until it has missed a few runs of the crontab that we ship.
constexpr Seconds kSharedStatusLife = 15 * 60;

std::string poll_complaints(const Status& status, const std::vector<std::string>& asked, Seconds asked_at) {
  const std::string& mistake = status.overview.config_error;
  std::string text = mistake.empty() ? "" : "cjs: " + mistake + "\n";
  for (const ClusterView& cluster : status.overview.clusters) {
    // A lab's PCs are switched off as a matter of course.
    const ClusterOutline entry = status.config.cluster(cluster.name);
    if (entry.is_host && (!entry.pool.empty() || !entry.windows.empty())) continue;
    const bool is_silent = std::ranges::count(asked, cluster.name) > 0 && cluster.surveyed < asked_at;
    const bool is_missed = cluster.link == ClusterView::Link::down && status.overview.unfinished_jobs > 0;
    if (!is_silent && !is_missed) continue;
    const std::string cause = cluster.reachable ? "its scheduler does not answer; try `cjs doctor`" : cluster.state;
    text += one_line(fmt::format("cjs: {}: {}", cluster.name, cause)) + "\n";
  }
  return text;
}

void run_poll(bool always) {
  const std::string lock_path = state_directory() + "/poll.lock";
  const Fd lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) throw_errno(lock_path);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return;  // the last run is still at it

  const bool has_work = std::filesystem::exists(state_directory() + "/busy");
  if (!always && !has_work && !Connection::open(state_directory() + "/socket")) return;
  Status status = read_status();
  const std::string& site = status.config.site;
  const bool shares = !site.empty() && share_nodes(site, {});
  const Seconds asked_at = status.time;
  // A survey lists everybody's jobs. Unless it serves a gateway's users, it is left to whoever looks at the nodes.
  const auto asked =
      refresh_status(status, always || shares ? chosen_clusters(status.config, {}) : std::vector<std::string>{},
                     site.empty() || shares ? 0 : kSharedStatusLife);
  if (shares) share_nodes(site, status.overview.clusters);
  if (const std::string complaints = poll_complaints(status, asked, asked_at); !complaints.empty()) {
    throw CLI::RuntimeError(print({.err = complaints, .status = 1}));
  }
}

const CommandGroup kPollCommand([](CLI::App& app) {
  CLI::App* poll =
      app.add_subcommand("poll", "For cron: revive the core if it has work, and tell of clusters that are down");
  const CLI::Option* always =
      poll->add_flag("--always")
          ->description("Start the core even if it has no work, and refresh node and queue status");
  poll->callback([always] { run_poll(always->count() > 0); });
});

}  // namespace
}  // namespace cjs
