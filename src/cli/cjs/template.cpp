// cjs template: directories of job scripts and sources that qsub runs as they are.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "cli/cjs/command.hpp"

namespace cjs {
namespace {

std::filesystem::path template_root() { return std::filesystem::path(program_directory()) / "../share/cjs/templates"; }

std::vector<std::string> template_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(template_root()))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

// A template's README starts with a line that describes it.
void list_templates() {
  for (const std::string& name : template_names()) {
    const std::string readme = read_file(template_root() / name / "README");
    fmt::print("{:<14}{}\n", name, readme.substr(0, readme.find('\n')));
  }
}

void copy_template(const std::string& name, const std::filesystem::path& target) {
  namespace fs = std::filesystem;
  const auto names = template_names();
  if (std::ranges::count(names, name) == 0) {
    throw Error(fmt::format("there is no template {}; the nearest is {}", name, nearest(name, names)));
  }
  if (fs::exists(target) && !(fs::is_directory(target) && fs::is_empty(target))) {
    throw Error(fmt::format("{} exists and is not an empty directory", target.string()));
  }
  const fs::path source = template_root() / name;
  fs::create_directories(target);
  for (const auto& entry : fs::recursive_directory_iterator(source)) {
    const fs::path copy = target / entry.path().lexically_relative(source);
    if (entry.is_directory()) {
      fs::create_directory(copy);
    } else {
      write_file(copy, read_file(entry.path()), 0644);
    }
  }
  fmt::print("Made {}. Its README says what to submit.\n", target.string());
}

const CommandGroup template_commands([](CLI::App& app) {
  CLI::App* group = app.add_subcommand("template", "Ready-made jobs to run and to copy from")->require_subcommand(1);
  group->add_subcommand("list", "List the templates")->callback(list_templates);
  CLI::App* make = group->add_subcommand("new", "Copy a template into a new directory");
  const CLI::Option* name = make->add_option("template", "Its name")->required();
  const CLI::Option* directory = make->add_option("directory", "A new or empty directory")->required();
  make->callback([=] { copy_template(name->as<std::string>(), directory->as<std::string>()); });
});

}  // namespace
}  // namespace cjs
