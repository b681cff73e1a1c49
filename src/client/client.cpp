#include "client/client.hpp"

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

}  // namespace

std::optional<Connection> call_running_core(const std::string& verb) {
  auto core = Connection::open(state_directory() + "/socket");
  if (!core) return std::nullopt;
  const std::string config = environment_value("CJS_CONFIG");
  try {
    core->send(Hello{.verb = verb,
                     .config = config.empty() ? "" : std::filesystem::absolute(config).string(),
                     .ssh_agent = environment_value("SSH_AUTH_SOCK")});
    core->receive<Nothing>();
  } catch (const Disconnected&) {
    return std::nullopt;  // it was on its way out, and has been asked for nothing yet
  }
  return core;
}

Connection call_core(const std::string& verb, const std::string& programs) {
  for (int tries = 0; tries < 3; ++tries) {
    if (auto core = call_running_core(verb)) return std::move(*core);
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
