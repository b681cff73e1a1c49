#include "cli/cjs/stripe.hpp"

#include <CLI/CLI.hpp>

#include "base/system.hpp"
#include "cli/cjs/command.hpp"
#include "config/config.hpp"
#include "stripe/command.hpp"

namespace cjs {
namespace {

// For the help, and for the nearest to a mistyped name.
const CommandGroup stripe_commands([](CLI::App& app) {
  CLI::App* group = app.add_subcommand("stripe", stripe::command_summary)->require_subcommand(1);
  for (const std::string& name : stripe::subcommand_names()) group->add_subcommand(name);
});

}  // namespace

int stripe_main(const std::vector<std::string>& arguments) {
  return stripe::run_command(arguments, [] { return load_config(environment_value("CJS_CONFIG")).storage; });
}

}  // namespace cjs
