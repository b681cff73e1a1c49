// cjs doctor: checks each cluster, from the login to a real job whose result must come home.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <deque>
#include <filesystem>
#include <future>
#include <thread>

#include "admin/client.hpp"
#include "admin/messages.hpp"
#include "base/text.hpp"
#include "cli/cjs/command.hpp"
#include "embedded/hazards.hpp"
#include "embedded/trial.hpp"

namespace cjs {
namespace {

constexpr std::size_t kExaminedAtOnce = 16;
constexpr std::chrono::milliseconds kTrialLook{200};

struct DoctorOptions {
  std::vector<std::string> clusters;
  std::string queue;
  std::string account;
  std::vector<std::string> resources;
  Seconds patience = 120;
  bool no_job = false;
};

// A job that copies a file, in a directory of its own. That is under the home directory, because a cluster on this
// machine uses it in place, and its nodes do not see our /tmp.
class Trial {
 public:
  Trial() : directory_(home_directory() + "/cjs-doctor-" + random_hex(8)) {}
  ~Trial() {
    std::error_code ignored;
    if (!in_use_) std::filesystem::remove_all(directory_, ignored);
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // What the job found on its node. trial.sh leaves a file for each, with the cause and the cure.
  std::vector<Check> hazards(bool is_host) const {
    std::vector<Check> found;
    const auto add = [&](const std::string& subject, Check::Outcome outcome) {
      const std::vector<std::string> lines = split(file_text(subject), '\n');
      if (lines.size() >= 2) found.push_back({subject, outcome, lines[0], lines[1]});
    };
    add("programs", Check::Outcome::note);
    if (is_host) add("logout", Check::Outcome::failed);
    return found;
  }

  Check run(const std::string& cluster, const DoctorOptions& options) {
    const Accepted job = submit(cluster, options);
    const std::int64_t began = steady_milliseconds();
    const JobDetails details = wait(job.id, options.patience);
    if (details.row.state == 'F') return judge(details, job.text, steady_milliseconds() - began);
    ask_core<Printout>("pbs", Invocation{"qdel", {job.text}});
    wait(job.id, 10);
    return failure(
        fmt::format("{} had not ended after {} s, and is deleted: {}", job.text, options.patience, details.comment),
        "if the cluster is only busy, give a longer --wait or a quicker --queue");
  }

  static Check failure(const std::string& text, const std::string& remedy) {
    return {"job", Check::Outcome::failed, text, remedy};
  }
  static constexpr const char* kIfRefused =
      "if the site wants a queue, account or resource, try -q, -A or -l here, then put `queues: {workq: NAME}`, "
      "`account` or `directives` in its entry";

 private:
  Accepted submit(const std::string& cluster, const DoctorOptions& options) {
    std::filesystem::create_directory(directory_);
    directory_ = std::filesystem::canonical(directory_);
    write_file(directory_ + "/question", directory_);
    write_file(directory_ + "/job", fmt::format("#!/bin/sh\n{}{}", embedded::hazards, embedded::trial));
    std::vector<std::string> words = split_words("-N doctor -m n -j oe -o output -l walltime=120");
    words.insert(words.end(), {"-q", options.queue + "@" + cluster});
    if (!options.account.empty()) words.insert(words.end(), {"-A", options.account});
    for (const std::string& resource : options.resources) words.insert(words.end(), {"-l", resource});
    words.push_back(directory_ + "/job");
    return ask_core<Accepted>("submit", read_submission(words, directory_));
  }

  JobDetails wait(JobId id, Seconds patience) {
    for (const std::int64_t end = steady_milliseconds() + patience * 1000;; std::this_thread::sleep_for(kTrialLook)) {
      auto details = ask_core<JobDetails>("details", id);
      in_use_ = details.row.state != 'F';
      if (!in_use_ || steady_milliseconds() >= end) return details;
    }
  }

  std::string file_text(const std::string& name) const {
    return std::filesystem::exists(directory_ + "/" + name) ? read_file(directory_ + "/" + name) : "";
  }

  Check judge(const JobDetails& job, const std::string& id, std::int64_t milliseconds) const {
    if (job.ending == Ending::refused) return failure(job.comment, kIfRefused);
    if (job.exit_status != 0 || file_text("answer") != directory_) {
      return failure(
          fmt::format("{} brought no result: {} {}", id, job.comment, trim(file_text("output")).substr(0, 300)),
          "check `setup` in its entry, and that the compute nodes see `spool` and `shared_paths`");
    }
    return {"job", Check::Outcome::ok,
            fmt::format("{} ran on {}, and its result was home in {:.1f} s", id, job.exec_host,
                        static_cast<double>(milliseconds) / 1000)};
  }

  std::string directory_;
  bool in_use_ = false;
};

bool has_failure(const std::vector<Check>& checks) {
  return std::ranges::count(checks, Check::Outcome::failed, &Check::outcome) > 0;
}

std::vector<Check> examine_cluster(const ClusterOutline& cluster, const DoctorOptions& options) {
  auto checks = ask_core<std::vector<Check>>("check", cluster.name);
  if (options.no_job || has_failure(checks)) return checks;
  if (cluster.open_for && *cluster.open_for < 180) {
    checks.push_back(
        {"job", Check::Outcome::note, "not tried, as its window is closed or closing", "try again while it is open"});
    return checks;
  }
  try {
    Trial trial;
    checks.push_back(trial.run(cluster.name, options));
    std::ranges::copy(trial.hazards(cluster.is_host), std::back_inserter(checks));
  } catch (const Error& error) {
    checks.push_back(Trial::failure(error.what(), Trial::kIfRefused));
  }
  return checks;
}

void print_checks(const std::string& cluster, const std::vector<Check>& checks) {
  constexpr std::array kOutcomes{"ok", "note", "FAILED"};
  std::string text = cluster + "\n";
  for (const Check& check : checks) {
    text += fmt::format("  {:<7}{:<10}{}\n", kOutcomes.at(static_cast<std::size_t>(check.outcome)), check.subject,
                        one_line(replace_all(check.text, "\n", " ")));
    if (!check.remedy.empty()) text += fmt::format("{:19}to mend: {}\n", "", one_line(check.remedy));
  }
  print({text});
}

void run_doctor(const DoctorOptions& options) {
  const Status status = read_status();
  if (!status.overview.config_error.empty()) throw Error(status.overview.config_error);
  const std::vector<std::string> names = chosen_clusters(status.config, options.clusters);
  std::deque<std::future<std::vector<Check>>> running;
  std::size_t failures = 0;
  for (std::size_t started = 0, shown = 0; shown < names.size(); ++shown) {
    for (; started < names.size() && running.size() < kExaminedAtOnce; ++started) {
      running.push_back(
          std::async(std::launch::async, examine_cluster, status.config.cluster(names[started]), options));
    }
    const std::vector<Check> checks = running.front().get();
    running.pop_front();
    print_checks(names[shown], checks);
    if (has_failure(checks)) ++failures;
  }
  if (failures > 0) throw Error(fmt::format("{} of {} clusters failed a check", failures, names.size()));
}

const CommandGroup kDoctorCommand([](CLI::App& app) {
  const auto options = std::make_shared<DoctorOptions>();
  CLI::App* doctor =
      app.add_subcommand("doctor", "Check clusters, through to a tiny job, and say how to mend what fails");
  doctor->add_option("cluster", options->clusters, "Clusters or pools; default: all");
  doctor->add_option("-q,--queue", options->queue, "The job's queue");
  doctor->add_option("-A,--account", options->account, "The job's account");
  doctor->add_option("-l,--resource", options->resources, "A resource for the job, as for qsub")
      ->allow_extra_args(false);
  doctor->add_option("--wait", options->patience, "Seconds to wait for the job; default: 120")
      ->check(CLI::Range(1, 604800));
  doctor->add_flag("--no-job", options->no_job, "Submit nothing");
  doctor->callback([options] { run_doctor(*options); });
});

}  // namespace
}  // namespace cjs
