// What `cjs` says about its commands.
#pragma once

#include <string>

namespace CLI {
class App;
}

namespace cjs {

// Every subcommand of `app`, in groups, the everyday ones first.
std::string grouped_help(const CLI::App& app);

}  // namespace cjs
