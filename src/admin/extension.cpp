// The core's half of `cjs cluster add`, `cjs doctor` and `cjs nodes`. The verbs are in admin/messages.hpp.
#include <fmt/format.h>

#include <algorithm>

#include "adapters/discover.hpp"
#include "admin/messages.hpp"
#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "embedded/doctor.hpp"
#include "extension/extension.hpp"

namespace cjs {
namespace {

constexpr std::chrono::seconds kAdminCommandLimit{60};
constexpr Seconds kTolerableSkew = 60;

std::string first_words(const Reply& reply) {
  const std::string_view said = trim(reply.output);
  return said.empty() ? fmt::format("exit status {}", reply.status)
                      : one_line(replace_all(said.substr(0, 300), "\n", " "));
}

std::string doctor_script(const std::string& commands) { return ShellLibrary{embedded::doctor}.script(commands); }

ClusterConfig named_cluster(const Config& config, const std::string& name) {
  const ClusterConfig* cluster = config.find(name);
  if (cluster == nullptr) throw Error("there is no cluster " + name);
  return *cluster;
}

std::vector<FoundScheduler> schedulers_to_try(Link& link, const ClusterConfig& cluster, bool find_kind) {
  if (!find_kind && !traits_of(cluster).has_queue) return {{cluster.kind, ""}};
  auto found = parse_discovery(link.run(discovery_command(cluster.path), kAdminCommandLimit).output);
  if (find_kind) return found;
  std::erase_if(found, [&](const FoundScheduler& scheduler) { return scheduler.kind != cluster.kind; });
  found.push_back({cluster.kind, cluster.path});
  return found;
}

DiscoveryStep discover_scheduler(Link& link, ClusterConfig cluster, bool find_kind) {
  std::string failures;
  for (const FoundScheduler& scheduler : schedulers_to_try(link, cluster, find_kind)) {
    cluster.kind = scheduler.kind;
    cluster.path = scheduler.path;
    const auto adapter = make_adapter(cluster);
    const Reply reply = link.run(adapter->survey_command(), kAdminCommandLimit);
    const auto survey = adapter->parse_survey(reply);
    // A kind that never lists its queues is tried last, and is what remains when nothing else fits.
    if (survey && (!find_kind || !survey->queues.empty() || !traits_of(cluster).lists_queues)) {
      return {.kind = to_string(cluster.kind), .path = cluster.path, .survey = *survey};
    }
    failures += fmt::format("\n  as {} in {}: {}", to_string(cluster.kind),
                            cluster.path.empty() ? "PATH" : cluster.path, first_words(reply));
  }
  // Taking it for a host would run jobs on somebody's login node.
  throw Error(
      fmt::format("the login works, but {}{}\nSay where its commands are with --path; for a machine without a "
                  "scheduler, use `cjs host register`.",
                  failures.empty() ? "there is no qsub or sbatch." : "no scheduler there answers:", failures));
}

void serve_discover(Connection& caller) {
  const auto request = caller.receive<DiscoveryRequest>();
  const ClusterConfig cluster = named_cluster(read_config_texts(request.files), request.cluster);
  const Prompter ask = [&](const std::string& prompt, bool echo) {
    caller.send(DiscoveryStep{.prompt = prompt.empty() ? "? " : prompt, .echo = echo});
    return caller.receive<std::string>();
  };
  const std::shared_ptr<Link> link = make_link(cluster.login);
  link->use_ssh_agent(request.ssh_agent);
  link->connect_now(request.at_terminal ? ask : nullptr);
  caller.send(discover_scheduler(*link, cluster, request.find_kind));
}

// The checks of one cluster that take no job. Each rests on those before it.
class ClusterChecks {
 public:
  ClusterChecks(Services& services, ClusterConfig cluster) : services_(services), cluster_(std::move(cluster)) {}

  std::vector<Check> run() {
    try {
      check_login();
      check_spool();
      check_clock();
      check_scheduler();
      check_shared_paths();
    } catch (const Error& error) {
      fail(error.what());
    }
    return checks_;
  }

 private:
  void begin(const std::string& subject, const std::string& remedy) {
    current_ = {.subject = subject, .remedy = remedy};
  }
  void pass(const std::string& text) { checks_.push_back({current_.subject, Check::Outcome::ok, text}); }
  void fail(const std::string& text, Check::Outcome outcome = Check::Outcome::failed) {
    checks_.push_back({current_.subject, outcome, text, current_.remedy});
  }
  Reply ask(const std::string& script) { return endpoint_.link->run(script, kAdminCommandLimit); }

  void check_login() {
    begin("login", fmt::format("check `ssh` or `command` in its entry; `cjs login {}` asks for a password, a code or "
                               "trust in a host key",
                               cluster_.name));
    const auto link = services_.link(cluster_.name);
    link->connect_now(nullptr);
    pass(std::string(trim(link->quick(doctor_script("who_and_where")).output)));
  }

  void check_spool() {
    begin("spool", "set `spool` to a directory with free space that the login and compute nodes all see");
    endpoint_ = services_.endpoint(cluster_.name);
    const Reply reply = ask(doctor_script("try_spool " + sh_quote(endpoint_.spool + "/doctor-" + random_hex(12))));
    if (reply.status != 0) throw Error("cannot write, link and pack a file there: " + first_words(reply));
    pass(endpoint_.spool);
  }

  void check_clock() {
    begin("clock", "keep both machines' clocks by NTP");
    const Seconds before = now();
    const Seconds theirs = parse_integer(trim(endpoint_.link->quick("date +%s").output)).value_or(before);
    const Seconds skew = std::max(before - theirs, theirs - now());
    if (skew > kTolerableSkew) fail(fmt::format("{} s off this machine's", skew), Check::Outcome::note);
  }

  void check_scheduler() {
    begin("scheduler", "check `kind` and `path` in its entry, and whether the scheduler is up");
    const auto adapter = make_adapter(cluster_);
    const Reply listing = ask(adapter->list_command());
    if (!adapter->parse_list(listing)) throw Error("it does not list jobs: " + first_words(listing));
    const Reply status = ask(adapter->survey_command());
    const auto survey = adapter->parse_survey(status);
    if (!survey) throw Error("it does not list queues and nodes: " + first_words(status));
    if (!traits_of(cluster_).has_queue) return pass("none: cjs starts jobs itself");
    pass(fmt::format("{}; queues: {}, nodes: {}", to_string(cluster_.kind), survey->queues.size(),
                     survey->nodes.size()));
    check_queues(*survey);
  }

  void check_queues(const Survey& survey) {
    std::vector<std::string> names;
    for (const QueueInfo& queue : survey.queues) names.push_back(queue.name);
    begin("queues", "correct `queues` in its entry; it has " + join(names, ", "));
    for (const auto& [ours, theirs] : cluster_.queues.value_or(StringMap{})) {
      if (!theirs.empty() && !names.empty() && std::ranges::count(names, theirs) == 0)
        fail("it has no queue " + theirs);
    }
  }

  void check_shared_paths() {
    begin("shared", "take it out of `shared_paths`, and its files will be copied");
    for (const std::string& path : cluster_.shared_paths) {
      if (ask("test -d " + sh_quote(path)).status != 0) fail("it has no directory " + path);
    }
  }

  Services& services_;
  const ClusterConfig cluster_;
  Endpoint endpoint_;
  Check current_;
  std::vector<Check> checks_;
};

const ExtensionEntry admin_extension([](Services& services) {
  services.serve("discover", serve_discover);
  services.serve("outline", [&services](Connection& caller) {
    caller.receive<Nothing>();
    caller.send(outline_of(*services.config(), now()));
  });
  services.serve("rows", [&services](Connection& caller) {
    caller.receive<Nothing>();
    caller.send(services.server().list({}));
  });
  services.serve("check", [&services](Connection& caller) {
    const auto name = caller.receive<std::string>();
    caller.send(ClusterChecks(services, named_cluster(*services.config(), name)).run());
  });
  return std::make_unique<Extension>();
});

}  // namespace
}  // namespace cjs
