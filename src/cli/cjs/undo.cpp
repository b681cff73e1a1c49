// cjs undo
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>

#include "admin/client.hpp"
#include "cli/cjs/command.hpp"

namespace cjs {
namespace {

const CommandGroup kUndoCommand([](CLI::App& app) {
  const auto typed = std::make_shared<std::string>();
  CLI::App* undo = app.add_subcommand("undo", "Bring back the files that a finished job replaced or removed");
  undo->add_option("ID", *typed, "A job, a subjob or a whole array")->required();
  undo->footer("The job's own versions stay, beside them. What it only made is left alone.");
  undo->callback([typed] { fmt::print("{}", ask_core<std::string>("undo", ask_core<JobId>("resolve", *typed))); });
});

}  // namespace
}  // namespace cjs
