// cjs retry, pause and resume.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>

#include "base/text.hpp"
#include "cli/cjs/command.hpp"
#include "client/client.hpp"
#include "config/yaml.hpp"

namespace cjs {
namespace {

// Slurm writes 12[3] as 12_3.
JobId job_typed(const std::string& typed) {
  const std::vector<std::string> parts = split(typed, '_');
  const bool is_slurms = parts.size() == 2 && parse_integer(parts[0]) && parse_integer(parts[1]);
  return ask_core<JobId>("resolve", is_slurms ? fmt::format("{}[{}]", parts[0], parts[1]) : typed);
}

void retry_jobs(const std::vector<std::string>& typed_ids, bool anywhere) {
  int status = 0;
  for (const std::string& typed : typed_ids) {
    try {
      print({ask_core<std::string>(anywhere ? "retry anywhere" : "retry", job_typed(typed))});
    } catch (const Error& error) {
      status = print({.err = fmt::format("cjs: {}\n", error.what()), .status = error.status()});
    }
  }
  if (status != 0) throw CLI::RuntimeError(status);
}

void pause_cluster(const std::string& name, const std::string& time) {
  const auto seconds = time.empty() ? std::nullopt : parse_duration_text(time);
  if (!time.empty() && seconds.value_or(0) <= 0)
    throw Error(fmt::format("'{}' is not a time such as 30m, 12h, 2d or 01:30:00", one_line(time)), 2);
  print({ask_core<std::string>("pause", std::vector{name, seconds ? std::to_string(*seconds) : ""})});
}

const CommandGroup kPlacementCommands([](CLI::App& app) {
  const auto ids = std::make_shared<std::vector<std::string>>();
  CLI::App* retry = app.add_subcommand("retry", "Run a finished job, or an array's failed subjobs, again");
  retry->add_option("ID", *ids, "A job, a subjob or a whole array")->required();
  const auto* anywhere = retry->add_flag("--anywhere")->description("Do not keep away from where it failed");
  retry->footer("It keeps its id and script, and gets the files as they are now.");
  retry->callback([ids, anywhere] { retry_jobs(*ids, anywhere->count() > 0); });

  const auto name = std::make_shared<std::string>();
  const auto time = std::make_shared<std::string>();
  CLI::App* pause = app.add_subcommand("pause", "Start no jobs on a cluster for a time");
  pause->add_option("NAME", *name, "A cluster or a pool")->required();
  pause->add_option("TIME", *time, "Such as 30m, 12h or 2d; default: until `cjs resume`");
  pause->footer("Jobs that wait there are withdrawn, and those that run there go on.");
  pause->callback([name, time] { pause_cluster(*name, *time); });

  CLI::App* resume = app.add_subcommand("resume", "End a cluster's pause, and forget that jobs have failed there");
  resume->add_option("NAME", *name, "A cluster or a pool")->required();
  resume->callback([name] { print({ask_core<std::string>("resume", *name)}); });
});

}  // namespace
}  // namespace cjs
