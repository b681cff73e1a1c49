#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <memory>

#include "base/system.hpp"
#include "cjs/error.hpp"
#include "cli/cjs/command.hpp"
#include "config/config.hpp"

namespace cjs {
namespace {

struct SiteServeOptions {
  std::string socket;
  std::string directory;
  std::vector<std::string> admins;
};

// The service is a program of its own because `cjs` links no database.
void become_gateway(const SiteServeOptions& options) {
  const Config config = load_config(environment_value("CJS_CONFIG"));
  const std::string socket = options.socket.empty() ? config.site : options.socket;
  if (socket.empty()) throw Error("name the socket with `site:` in the configuration, or with --socket");
  std::vector<std::string> words{program_directory() + "/cjs-site", std::filesystem::absolute(socket),
                                 options.directory.empty() ? state_directory() + "/gateway" : options.directory,
                                 config.sendmail};
  words.insert(words.end(), options.admins.begin(), options.admins.end());
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  execv(arguments[0], arguments.data());
  throw_errno(words[0]);
}

const CommandGroup kSiteCommands([](CLI::App& app) {
  auto options = std::make_shared<SiteServeOptions>();
  auto* serve = app.add_subcommand("site", "The gateway that many users share")
                    ->require_subcommand(1)
                    ->add_subcommand("serve", "Hold the ledger, job numbers, job list and node status for all users");
  serve->add_option("--socket", options->socket, "Where to listen (default: `site` in the configuration)");
  serve->add_option("--state", options->directory, "The ledger's directory (default: gateway/ in the state directory)");
  serve->add_option("--admin", options->admins, "Admins besides root and the user who runs it");
  serve->callback([options] { become_gateway(*options); });
});

}  // namespace
}  // namespace cjs
