#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/system.hpp"
#include "cjs/error.hpp"
#include "cli/cjs/command.hpp"

int main(int argc, char** argv) {
  CLI::App app("cjs makes several batch clusters look like one PBS server. Submit jobs with qsub.", "cjs");
  app.set_version_flag("--version", "cjs " + std::string(cjs::version()));
  app.require_subcommand(1);
  for (const auto add : cjs::CommandGroup::all()) add(app);
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "cjs: {}\n", error.what());
    const auto* ours = dynamic_cast<const cjs::Error*>(&error);
    return ours != nullptr ? ours->status() : 1;
  }
}
