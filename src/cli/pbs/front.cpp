#include "cli/pbs/front.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "base/linux.hpp"
#include "base/text.hpp"
#include "client/client.hpp"
#include "job/manual.hpp"

namespace cjs {
namespace {

constexpr int kNotFound = 127;

// Any installation of cjs is known by the core that lies beside its programs, or above those with Slurm's names.
bool is_ours(const std::filesystem::path& program) {
  const auto directory = std::filesystem::canonical(program).parent_path();
  return std::filesystem::exists(directory / "cjs-core") ||
         (directory.filename() == "slurm" && std::filesystem::exists(directory.parent_path() / "cjs-core"));
}

// The core does no I/O for qalter, so it is told by a trailing slash that a path is a directory.
void mark_directories(std::vector<std::string>& arguments) {
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    if (!arguments[at].starts_with("-o") && !arguments[at].starts_with("-e")) continue;
    const bool glued = arguments[at].size() > 2;
    if (!glued && ++at == arguments.size()) return;
    std::error_code missing;
    if (std::filesystem::is_directory(arguments[at].substr(glued ? 2 : 0), missing) && !arguments[at].ends_with('/')) {
      arguments[at] += '/';
    }
  }
}

int send_invocation(const std::string& program, const std::vector<std::string>& arguments) {
  Invocation invocation{program, arguments};
  if (program == "qalter") {
    invocation.directory = std::filesystem::current_path();
    mark_directories(invocation.arguments);
  }
  if (program == "pbsnodes") survey_if_needed();
  return run_in_core("pbs", invocation);
}

}  // namespace

void step_aside(const std::string& program, std::vector<std::string> arguments) {
  std::vector<std::string> others;
  for (const std::string& directory : split(environment_value("PATH"), ':')) {
    std::error_code missing;
    const auto candidate = std::filesystem::path(directory) / program;
    if (!std::filesystem::equivalent(candidate, program_path(), missing)) others.push_back(directory);
  }
  // A wrapper script that leads back here would not be seen above.
  const auto rounds = parse_integer(environment_value("CJS_STEPPED_ASIDE")).value_or(0);
  constexpr int kMostRounds = 8;
  for (const std::string& directory : rounds < kMostRounds ? others : std::vector<std::string>{}) {
    const auto candidate = std::filesystem::absolute(std::filesystem::path(directory) / program);
    if (access(candidate.c_str(), X_OK) != 0 || std::filesystem::is_directory(candidate)) continue;
    if (is_ours(candidate)) continue;
    setenv("CJS_STEPPED_ASIDE", std::to_string(rounds + 1).c_str(), 1);
    arguments.insert(arguments.begin(), candidate);
    replace_process(std::move(arguments));
  }
}

void survey_if_needed() {
  std::vector<std::string> unseen;
  std::vector<std::string> old;
  const auto overview = ask_core<Overview>("overview", Nothing{});
  if (overview.clusters.empty()) throw Error(overview.config_error);  // only a mistake leaves none
  for (const ClusterView& cluster : overview.clusters) {
    if (cluster.surveyed == 0 && cluster.link != ClusterView::Link::down) unseen.push_back(cluster.name);
    if (cluster.has_old_survey(now())) old.push_back(cluster.name);
  }
  if (!old.empty()) ask_core<Overview>("resurvey", old);
  if (!unseen.empty()) ask_core<Overview>("survey", unseen);
}

int run_in_core(const std::string& verb, const Invocation& invocation) {
  Connection core = call_core(verb);
  core.send(invocation);
  int status = kMoreFollows;
  while (status == kMoreFollows) status = print(core.receive<Printout>());
  return status;
}

void replace_process(std::vector<std::string> command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(command.at(0).c_str(), words.data());
  throw_errno(command[0]);
}

int run_program(const std::string& program, const std::vector<std::string>& arguments, std::string_view label,
                const std::function<int()>& work) {
  try {
    // Our agent wants the cluster's own program, and we came first on its PATH.
    if (environment_value("CJS_AGENT") != "1") return work();
    step_aside(program, arguments);
    throw Error("the only " + program + " on this PATH is that of cjs; set `path:` in the cluster's entry", kNotFound);
  } catch (const std::exception& failure) {
    fmt::print(stderr, "{}: {}{}\n", program, label, replace_all(failure.what(), "\n", "\n  "));
    const auto* error = dynamic_cast<const Error*>(&failure);
    return error != nullptr ? error->status() : 1;
  }
}

int run_front(const std::string& program, const std::vector<std::string>& arguments, FrontBody body) {
  return run_program(program, arguments, "", [&] {
    const std::string first = arguments.empty() ? "" : arguments[0];
    if (first == "--help") return print({help_of(program)});
    if (first == "--version")
      return print({fmt::format("pbs_version = {}\ncjs_version = {}\n", kPbsVersion, version())});
    return body(program, arguments);
  });
}

int command_main(const std::string& program, const std::vector<std::string>& arguments) {
  return run_front(program, arguments, send_invocation);
}

}  // namespace cjs
