#include "admin/client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "job/sbatch.hpp"
#include "job/script.hpp"

namespace cjs {
namespace {

StringMap read_host_work() {
  try {
    return ask_core<StringMap>("host-work", Nothing{});
  } catch (const Error&) {
    return {};  // the rest of the status is still worth showing
  }
}

void take_overview(Status& status, Overview overview) {
  status.overview = std::move(overview);
  status.time = now();
}

}  // namespace

Submission read_submission(const std::vector<std::string>& arguments, const std::string& directory) {
  const auto read_script = [](const std::string& path) {
    return path.empty() ? read_all(0, "standard input", kMaxScriptBytes) : read_file(path, kMaxScriptBytes);
  };
  const auto is_directory = [](const std::string& path) {
    std::error_code missing;
    return std::filesystem::is_directory(path, missing);
  };
  const SubmitContext context{directory,   environment(), short_host_name(), now(),
                              read_script, is_directory,  read_script,       user_name};
  if (!arguments.empty() && arguments[0] == "sbatch")
    return parse_sbatch({arguments.begin() + 1, arguments.end()}, context);
  return parse_submission(arguments, context);
}

std::vector<std::string> chosen_clusters(const Outline& config, const std::vector<std::string>& names) {
  std::vector<std::string> chosen;
  std::vector<std::string> known;
  for (const ClusterOutline& cluster : config.clusters) {
    const auto is_named = [&](const std::string& name) { return name == cluster.name || name == cluster.pool; };
    if (names.empty() || std::ranges::any_of(names, is_named)) chosen.push_back(cluster.name);
    known.push_back(cluster.name);
    if (!cluster.pool.empty()) known.push_back(cluster.pool);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0) {
      throw Error(fmt::format("there is no cluster {}; the nearest is {}", one_line(name), nearest(name, known)));
    }
  }
  return chosen;
}

Status read_status() {
  Status status;
  status.config = ask_core<Outline>("outline", Nothing{});
  status.host_work = read_host_work();
  take_overview(status, ask_core<Overview>("overview", Nothing{}));
  return status;
}

std::vector<std::string> refresh_status(Status& status, const std::vector<std::string>& clusters, Seconds max_age) {
  if (!status.overview.config_error.empty()) return {};
  std::vector<std::string> stale;
  for (const ClusterView& cluster : status.overview.clusters) {
    const bool fresh = cluster.surveyed != 0 && status.time - cluster.surveyed < max_age;
    const bool closed = status.config.cluster(cluster.name).open_for == 0;
    if (!fresh && !closed && std::ranges::count(clusters, cluster.name) > 0) stale.push_back(cluster.name);
  }
  if (!stale.empty()) take_overview(status, ask_core<Overview>("survey", stale));
  return stale;
}

void renew_old_status(Status& status, const std::vector<std::string>& clusters) {
  std::vector<std::string> old;
  for (const ClusterView& cluster : status.overview.clusters) {
    if (cluster.has_old_survey(status.time) && std::ranges::count(clusters, cluster.name) > 0)
      old.push_back(cluster.name);
  }
  if (!old.empty()) take_overview(status, ask_core<Overview>("resurvey", old));
}

}  // namespace cjs
