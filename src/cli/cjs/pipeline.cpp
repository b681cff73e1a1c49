// cjs pipeline run, status, wait, log, cancel, plan and timeline.
#include <sys/stat.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>

#include "base/text.hpp"
#include "cli/cjs/command.hpp"
#include "client/client.hpp"

namespace cjs {
namespace {

StringMap pipeline_request(const CLI::App& command) {
  const mode_t mask = umask(0);
  umask(mask);
  StringMap request{{"action", command.get_name()}, {"umask", std::to_string(mask)}};
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() > 0) request[lower(option->get_single_name())] = option->results().back();
  }
  if (request.contains("file")) request["file"] = std::filesystem::absolute(request["file"]);
  return request;
}

// A terminal's line is rewritten; a log gets one now and then.
int await_pipeline(const std::string& id) {
  constexpr Seconds kLogEvery = 10;
  const bool at_terminal = isatty(STDERR_FILENO) != 0;
  const std::string clear_line = at_terminal ? "\r\033[K" : "";
  std::string logged;
  for (Seconds last_logged = 0;;) {
    try {
      const auto news = ask_core<Printout>("pipeline", StringMap{{"action", "wait"}, {"id", id}});
      if (news.status != kMoreFollows) return print({news.out, clear_line + news.err, news.status});
      if (at_terminal) {
        print({"", clear_line + news.err});
      } else if (news.err != logged && now() >= last_logged + kLogEvery) {
        print({"", (logged = news.err) + "\n"});
        last_logged = now();
      }
    } catch (const Disconnected&) {
      sleep(1);  // the next request starts another core
    }
  }
}

void run_pipeline_command(const CLI::App& command) {
  const StringMap request = pipeline_request(command);
  int status = 0;
  if (command.get_name() == "wait") {
    status = await_pipeline(request.at("id"));
  } else {
    const auto answer = ask_core<Printout>("pipeline", request);
    status = print(answer);
    if (request.contains("wait")) status = await_pipeline(std::string(trim(answer.out)));
  }
  if (status != 0) throw CLI::RuntimeError(status);
}

const CommandGroup kPipelineCommands([](CLI::App& app) {
  CLI::App* group = app.add_subcommand("pipeline", "Pass many files through a chain of programs on idle PCs");
  group->require_subcommand(1);
  const auto add = [group](const char* name, const char* purpose, const std::string& argument) {
    CLI::App* command = group->add_subcommand(name, purpose);
    command->add_option(argument)
        ->description(argument == "ID" ? "The run's number" : "The pipeline's YAML file")
        ->required();
    command->callback([command] { run_pipeline_command(*command); });
    return command;
  };
  CLI::App* run =
      add("run", "Start a run of the items that are new, changed or set aside, and print its number", "FILE");
  CLI::Option* wait = run->add_flag("--wait")->description("Show its progress until it ends");
  run->add_flag("-n,--dry-run")->description("Only say which items would be computed, and why")->excludes(wait);
  run->add_flag("--force")->description("Compute the unchanged items too");
  run->add_flag("--prune")->description("Remove the results of items that are no longer among the inputs");
  CLI::App* status = add("status", "Show one run, or list them all", "ID");
  status->add_flag("--json")->description("As JSON")->needs(status->get_option("ID")->required(false));
  add("wait", "Show a run's progress until it ends; fail unless every item was delivered", "ID");
  add("log", "Print what the commands wrote to standard error and output", "ID")
      ->add_option("ITEM")
      ->description("Only for this item");
  add("cancel", "Stop a run; the results that have come home stay", "ID")
      ->add_flag("--finish")
      ->description("Only stop watching, and finish the items that have arrived");
  add("timeline", "Print a picture, as SVG, of what each PC did when", "ID");
  CLI::App* plan = add("plan", "Predict how long a run takes, from the last one or from given seconds", "FILE");
  plan->add_option("--receive")
      ->description("For a segment to receive an item: one time, or one for each segment with commas");
  plan->add_option("--compute")->description("To compute it, likewise");
  plan->add_option("--send")->description("To send it on, likewise");
  plan->add_option("--allocate")->description("To reach the PCs and send the code");
  plan->add_option("--collect")->description("To bring a result home");
  plan->add_option("--items")->description("How many items; default: as many as match the input");
});

}  // namespace
}  // namespace cjs
