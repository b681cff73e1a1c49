#include "replay/replay.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>

#include "base/text.hpp"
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
  std::string sweep;
  std::int64_t every_hours = replay::Sweep{}.every_hours;
};

void replay_sweeps(const std::vector<replay::Workload>& sites, const ReplayOptions& options) {
  std::vector<std::int64_t> sweep;
  for (const std::string& word : split(options.sweep, ',')) sweep.push_back(parse_integer(word).value_or(0));
  const auto is_sound = [](std::int64_t number) { return number > 0 && number <= 1'000'000; };
  if (sweep.size() < 3 || sweep.size() > 4 || !std::ranges::all_of(sweep, is_sound) || sweep[1] > sweep[2])
    throw Error("--sweep is JOBS,SECONDS,WALLTIME[,CPUS]: numbers up to a million, with SECONDS at most WALLTIME", 2);
  replay::Conditions conditions = options.conditions;
  conditions.sweep = {sweep[0], sweep[1], sweep[2], sweep.size() > 3 ? sweep[3] : 1, options.every_hours};
  std::vector<replay::Result> results;
  for (const replay::Strategy& strategy : replay::strategies_for_sweeps())
    results.push_back(replay::replay(sites, strategy, conditions));
  fmt::print("{}", sweeps_table(results, replay::replay(sites, {}, {})));
}

void run_replay(const ReplayOptions& options) {
  if (options.logs.size() == 1 ? options.split == 0 && options.sweep.empty() : options.split != 0) {
    throw Error("replay takes several logs, one for each site, or one log and --split SITES", 2);
  }
  std::vector<replay::Workload> sites;
  sites.reserve(options.logs.size());
  for (const std::string& path : options.logs) sites.push_back(replay::read_workload(path));
  sites =
      options.split != 0 ? replay::split_in_time(sites.front(), options.split) : replay::side_by_side(std::move(sites));
  if (!options.sweep.empty()) return replay_sweeps(sites, options);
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
  CLI::Option* sweep =
      command.add_option("--sweep", options->sweep, "Judge packing instead, by adding arrays of short jobs")
          ->type_name("JOBS,SECONDS,WALLTIME[,CPUS]")
          ->excludes("--csv", "--estimates", "--share");
  command.add_option("--every", options->every_hours, "Hours between those arrays")
      ->check(CLI::Range(1, 100'000))
      ->needs(sweep)
      ->capture_default_str();
  command.callback([options] { run_replay(*options); });
});

}  // namespace
}  // namespace cjs
