// cjs status, stop and sync.
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "cli/cjs/command.hpp"
#include "client/client.hpp"
#include "client/progress.hpp"

namespace cjs {
namespace {

std::string status_json(const Overview& core) {
  nlohmann::ordered_json status{{"pid", core.pid},
                                {"host", core.host},
                                {"server", core.server},
                                {"version", version()},
                                {"started", core.started},
                                {"state_directory", state_directory()},
                                {"unfinished_jobs", core.unfinished_jobs},
                                {"jobs_with_copies", core.active.size()},
                                {"config_error", core.config_error},
                                {"clusters", nlohmann::ordered_json::object()}};
  for (const ClusterView& cluster : core.clusters) {
    status["clusters"][cluster.name] = {{"kind", cluster.kind},
                                        {"reachable", cluster.reachable},
                                        {"state", cluster.state},
                                        {"copies_waiting", cluster.copies_waiting},
                                        {"copies_running", cluster.copies_running},
                                        {"logins", cluster.logins},
                                        {"status_queries", cluster.status_queries},
                                        {"bytes_sent", cluster.bytes_sent},
                                        {"bytes_received", cluster.bytes_received}};
  }
  return status.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

std::string status_text(const Overview& core) {
  std::string text = fmt::format("Server {}: process {} on {}, state in {}\nUnfinished jobs: {}\n", core.server,
                                 core.pid, core.host, state_directory(), core.unfinished_jobs);
  if (!core.config_error.empty()) text += "The configuration has a mistake: " + core.config_error + "\n";
  text += fmt::format("\n{:<16} {:<7} {:>7} {:>7}  {}\n", "Cluster", "Kind", "Waiting", "Running", "Link");
  for (const ClusterView& cluster : core.clusters) {
    text += fmt::format("{:<16} {:<7} {:>7} {:>7}  {}\n", cluster.name, cluster.kind, cluster.copies_waiting,
                        cluster.copies_running, one_line(cluster.state));
  }
  return text;
}

void stop_running_core() {
  auto core = call_running_core("stop");
  // A core that has not stopped has its name in the lock. It may have lost its socket, or have crashed and left its
  // databases' logs unmerged.
  std::error_code absent;
  if (!core && std::filesystem::file_size(state_directory() + "/lock", absent) > 0 && !absent) core = call_core("stop");
  try {
    if (core) core->receive<Nothing>();
  } catch (const Disconnected&) {
    return;  // which is how it says that it has ended
  }
}

void await_sync() {
  Connection core = call_core("sync");
  core.send(Nothing{});
  ProgressLine().await({core.fd()}, [] { return transfers_of({}); });
  if (const int result = print(core.receive<Printout>())) throw CLI::RuntimeError(result);
}

void add_core_commands(CLI::App& app) {
  auto* status = app.add_subcommand("status", "Show the core and its links to the clusters");
  auto* json = status->add_flag("--json")->description("As JSON");
  status->callback([json] {
    const auto core = ask_core<Overview>("overview", Nothing{});
    print({json->count() > 0 ? status_json(core) : status_text(core)});
  });

  app.add_subcommand("stop", "End the core; jobs go on, and the next command starts it again")
      ->callback(stop_running_core);

  app.add_subcommand("sync", "Wait until every job that can will run with this machine switched off")
      ->callback(await_sync);
}

const CommandGroup core_commands{add_core_commands};

}  // namespace
}  // namespace cjs
