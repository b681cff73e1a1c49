#include "client/client.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"
#include "process/process.hpp"

namespace cjs {
namespace {

// `cjs-core --detach` returns once a core listens, or says why none can.
void start_core(const std::string& programs) {
  const std::string said = errors_from({programs + "/cjs-core", "--detach"});
  if (!said.empty()) throw Error(std::string(trim(said)), pbs_status::kCannotConnect);
}

struct Greeting {
  Connection core;
  CoreAge age;
};

std::optional<Greeting> greet(const std::string& verb, const CoreAge& successor = {}) {
  auto core = Connection::open(state_directory() + "/socket");
  if (!core) return std::nullopt;
  const std::string config = environment_value("CJS_CONFIG");
  try {
    core->send(Hello{.verb = verb,
                     .config = config.empty() ? "" : std::filesystem::absolute(config).string(),
                     .ssh_agent = environment_value("SSH_AUTH_SOCK"),
                     .successor = successor});
    auto age = core->receive<CoreAge>();
    return Greeting{std::move(*core), std::move(age)};
  } catch (const Disconnected&) {
    return std::nullopt;  // it was on its way out, and has been asked for nothing yet
  }
}

// Returns once it has ended. Another command may have replaced it already, and that core stays.
void stop_older_core(const CoreAge& successor) {
  try {
    if (auto greeting = greet("stop", successor)) greeting->core.receive<Nothing>();
  } catch (const Disconnected&) {
    return;  // which is how it says that it has ended
  }
}

// Nothing if no core runs, or if an older one did until now.
std::optional<Connection> call_current_core(const std::string& verb, const CoreAge& ours) {
  try {
    auto greeting = greet(verb);
    if (!greeting) return std::nullopt;
    if (greeting->age >= ours) return std::move(greeting->core);
  } catch (const Error&) {
    // An older core may not know the verb.
    if (const auto other = greet("overview"); other && other->age >= ours) throw;
  }
  stop_older_core(ours);
  return std::nullopt;
}

}  // namespace

CoreAge age_of_core(const std::string& programs) {
  struct stat program {};
  if (stat((programs + "/cjs-core").c_str(), &program) != 0) return {};
  CoreAge age{.written = program.st_mtime};
  for (const std::string& part : split(version(), '.')) age.release.push_back(parse_integer(part).value());
  return age;
}

std::optional<Connection> call_running_core(const std::string& verb) {
  auto greeting = greet(verb);
  return greeting ? std::optional(std::move(greeting->core)) : std::nullopt;
}

Connection call_core(const std::string& verb, const std::string& programs) {
  for (int tries = 0; tries < 3; ++tries) {
    if (auto core = call_current_core(verb, age_of_core(programs))) return std::move(*core);
    start_core(programs);
  }
  throw Error("cannot connect to server: the core does not stay up; see " + state_directory() + "/log",
              pbs_status::kCannotConnect);
}

int print(const Printout& printout) {
  write_all(STDOUT_FILENO, printout.out, "standard output");
  write_all(STDERR_FILENO, printout.err, "standard error");
  return printout.status;
}

}  // namespace cjs
