#include "replay/replay.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>

#include "cjs/error.hpp"
#include "cli/cjs/command.hpp"
#include "replay/report.hpp"

namespace cjs {
namespace {

struct ReplayOptions {
  std::vector<std::string> logs;
  std::int64_t split = 0;
  replay::Conditions conditions;
  bool csv = false;
};

void run_replay(const ReplayOptions& options) {
  if ((options.logs.size() == 1) != (options.split != 0)) {
    throw Error("replay takes several logs, one for each site, or one log and --split SITES", 2);
  }
  std::vector<replay::Workload> sites;
  sites.reserve(options.logs.size());
  for (const std::string& path : options.logs) sites.push_back(replay::read_workload(path));
  sites =
      options.split != 0 ? replay::split_in_time(sites.front(), options.split) : replay::side_by_side(std::move(sites));
  if (options.conditions.asks_estimates) {
    const replay::Strategy race = replay::strategies_for(sites.size()).back();
    replay::Conditions told = options.conditions;
    told.sites_estimate = true;
    fmt::print("{}",
               estimates_table(replay::replay(sites, race, told), replay::replay(sites, race, options.conditions)));
    return;
  }
  std::vector<replay::Result> results;
  for (const replay::Strategy& strategy : replay::strategies_for(sites.size())) {
    results.push_back(replay::replay(sites, strategy, options.conditions));
  }
  fmt::print("{}", options.csv ? replay::as_csv(results) : replay::as_table(results));
}

const CommandGroup kReplayCommand([](CLI::App& app) {
  const auto options = std::make_shared<ReplayOptions>();
  CLI::App& command = *app.add_subcommand("replay", "Replay workload logs on simulated sites, with and without racing");
  command.add_option("logs", options->logs, "SWF logs, plain or gzipped: one for each site")->required();
  command.add_option("--split", options->split, "Cut one log in time into so many equal sites")
      ->check(CLI::Range(2, 64));
  command.add_option("--share", options->conditions.share_percent, "Percentage of users who leave their home site")
      ->check(CLI::Range(1, 100))
      ->capture_default_str();
  command.add_option("--latency", options->conditions.latency, "Seconds for each step between a core and a site")
      ->check(CLI::Range(0, 30))
      ->capture_default_str();
  command.add_option("--seed", options->conditions.seed, "Picks those users, and the random sites")
      ->capture_default_str();
  command.add_flag("--estimates", options->conditions.asks_estimates, "Judge the estimates of starts instead")
      ->excludes(command.add_flag("--csv", options->csv, "Print CSV"));
  command.callback([options] { run_replay(*options); });
});

}  // namespace
}  // namespace cjs
