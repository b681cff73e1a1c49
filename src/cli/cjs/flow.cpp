#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <unordered_set>

#include "base/text.hpp"
#include "cli/cjs/command.hpp"
#include "client/progress.hpp"
#include "flow/client.hpp"
#include "flow/graph.hpp"

namespace cjs {
namespace {

constexpr int kMostFailuresShown = 20;
constexpr std::string_view kNothingToDo = "all steps are up to date";

struct FlowOptions {
  std::string file;
  std::int64_t id = 0;
  bool wait = false;
  bool json = false;
  bool discard = false;
  bool dry_run = false;
  bool force = false;
  std::vector<std::string> forced_steps;

  std::vector<std::string> forced() const { return force ? std::vector<std::string>{""} : forced_steps; }
};

FlowClient flow_client() { return FlowClient(program_directory()); }

void print_flow(const FlowStatus& flow) {
  fmt::print("flow {}: {}  {}\n", flow.id, flow.state, one_line(flow.source));
  std::size_t width = 4;
  for (const StepStatus& step : flow.steps) width = std::max(width, step.name.size());
  const auto print_row = [&](const StepStatus& step) {
    const std::string job = step.state == "done" && step.job.empty() ? "up to date" : step.job;
    fmt::print("{}\n",
               trim(fmt::format("{:{}}  {:11}  {:14}  {}", one_line(step.name), width, step.state, job, step.cluster)));
  };
  print_row({"STEP", "STATE", "JOB", "CLUSTER"});
  for (const StepStatus& step : flow.steps) {
    print_row(step);
    if (!step.cause.empty()) fmt::print("    due: {}\n", one_line(step.cause));
    if (!step.reason.empty()) fmt::print("    {}\n", one_line(step.reason));
    for (const std::string& note : step.notes) fmt::print("    {}\n", one_line(note));
  }
}

void show_flows(const FlowOptions& options) {
  if (options.id != 0) {
    const FlowStatus flow = flow_client().status(options.id);
    return options.json ? fmt::print("{}", flow_as_json(flow)) : print_flow(flow);
  }
  const std::vector<FlowStatus> flows = flow_client().list();
  if (options.json) return fmt::print("{}", flows_as_json(flows));
  for (const FlowStatus& flow : flows) fmt::print("{:<6} {:10} {}\n", flow.id, flow.state, one_line(flow.source));
}

// Standard output has only the id, for scripts.
void await_flow(std::int64_t id) {
  std::fflush(stdout);
  std::unordered_set<std::string> told;
  const auto tell = [&](const StepStatus& step, const std::string& news) {
    if (told.insert(step.name + "\n" + step.job + "\n" + news).second)
      fmt::print(stderr, "{}: {}\n", one_line(step.name), one_line(news));
  };
  std::vector<std::string> jobs;
  const auto changed = [&](const FlowStatus& flow) {
    jobs.clear();
    for (const StepStatus& step : flow.steps) {
      if (step.state == "queued" && step.job.empty() && !step.reason.empty()) tell(step, step.reason);
      if (step.state == "waiting" || step.job.empty()) continue;
      if (step.state != "done" && step.state != "failed") jobs.push_back(step.job);
      for (const std::string& note : step.notes) tell(step, note);
      tell(step,
           fmt::format("{}{}{} (job {})", step.state, step.cluster.empty() ? "" : " on ", step.cluster, step.job));
      if (step.is_stranded) tell(step, step.reason);
    }
  };
  ProgressLine progress;
  const FlowStatus end = flow_client().wait(
      id, changed, [&](int fd) { progress.await({fd}, [&] { return jobs.empty() ? "" : transfers_of(jobs); }); });
  if (end.state == "succeeded") return;
  std::string message = fmt::format("flow {} {}; `cjs flow resume {}` goes on from here", id, end.state, id);
  int failures = 0;
  for (const StepStatus& step : end.steps) {
    if (step.state == "failed" && ++failures <= kMostFailuresShown)
      message += fmt::format("\nstep {}: {}", one_line(step.name), step.reason);
  }
  if (failures > kMostFailuresShown)
    message += fmt::format("\nand {} more; `cjs flow status {}` lists them", failures - kMostFailuresShown, id);
  throw Error(message);
}

void follow(const FlowStatus& flow, bool wait) {
  std::fflush(stdout);
  if (flow.state == "succeeded") return fmt::print(stderr, "{}\n", kNothingToDo);
  if (wait) await_flow(flow.id);
}

void print_due(const std::vector<DueStep>& steps) {
  if (steps.empty()) fmt::print(stderr, "{}\n", kNothingToDo);
  std::size_t width = 0;
  for (const DueStep& step : steps) width = std::max(width, step.name.size());
  for (const DueStep& step : steps)
    fmt::print("{:{}}  {:7}  {}\n", one_line(step.name), width, step.is_certain ? "runs" : "may run",
               one_line(step.cause));
}

void add_flow_commands(CLI::App& app) {
  const auto options = std::make_shared<FlowOptions>();
  CLI::App* flow = app.add_subcommand("flow", "Run steps whose intermediate files stay on the clusters");
  flow->require_subcommand(1);
  const auto add_id = [&](CLI::App* command) {
    return command->add_option("id", options->id, "As `cjs flow run` printed it")->check(CLI::PositiveNumber);
  };
  const auto add_wait = [&](CLI::App* command) {
    command->add_flag("--wait", options->wait, "Report its progress until it ends; fail unless it succeeds");
  };
  const auto add_running = [&](CLI::App* command) {
    add_wait(command);
    command->add_flag("-n,--dry-run", options->dry_run, "Only say which steps would run, and why");
    command->add_flag("--force", options->force, "Run all steps, even those that are up to date");
    command->add_option("--force-step", options->forced_steps, "The same for one step; it may be given again")
        ->type_name("NAME")
        ->allow_extra_args(false);
  };

  CLI::App* run =
      flow->add_subcommand("run", "Start those of a flow's steps that are not up to date, and print its id");
  run->add_option("file", options->file, "Its YAML file")->required();
  add_running(run);
  run->callback([options] {
    const FlowDescription description = read_flow_file(options->file);
    if (options->dry_run) return print_due(flow_client().dry_run(description, options->forced()));
    const FlowStatus started = flow_client().start(description, options->forced());
    fmt::print("{}\n", started.id);
    follow(started, options->wait);
  });

  CLI::App* status = flow->add_subcommand("status", "Show a flow's steps and routes, or list all flows");
  add_id(status);
  add_wait(status);
  status->get_option("--wait")->needs("id");
  status->add_flag("--json", options->json, "As JSON");
  status->callback([options] {
    if (options->wait) await_flow(options->id);
    show_flows(*options);
  });

  CLI::App* cancel = flow->add_subcommand("cancel", "Delete a flow's jobs, and submit no more");
  add_id(cancel)->required();
  cancel->add_flag("--discard", options->discard, "Also remove its intermediate files");
  cancel->callback([options] { flow_client().cancel(options->id, options->discard); });

  CLI::App* resume = flow->add_subcommand("resume", "Run again what has failed or changed, under the same id");
  add_id(resume)->required();
  add_running(resume);
  resume->callback([options] {
    const FlowClient client = flow_client();
    if (options->dry_run) return print_due(client.dry_run(client.describe_anew(options->id), options->forced()));
    follow(client.resume(options->id, options->forced()), options->wait);
  });

  CLI::App* graph = flow->add_subcommand("graph", "Print a flow's steps and files for Graphviz");
  graph->add_option("flow", options->file, "Its YAML file, or its id")->required();
  graph->callback([options] {
    const auto id = parse_integer(options->file);
    fmt::print("{}", plan_as_dot(id ? flow_client().plan(*id) : flow_client().plan(read_flow_file(options->file))));
  });
}

const CommandGroup kFlowCommands(add_flow_commands);

}  // namespace
}  // namespace cjs
