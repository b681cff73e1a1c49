#pragma once

#include <vector>

namespace CLI {
class App;
}

namespace cjs {

// A file in this folder adds its subcommands to `cjs` with one constant of this type, and help.cpp has their places in
// the help. A callback fails by throwing Error, or CLI::RuntimeError(status) if it has already said why.
struct CommandGroup {
  using Adder = void (*)(CLI::App&);
  explicit CommandGroup(Adder adder) { all().push_back(adder); }
  static std::vector<Adder>& all() {
    static std::vector<Adder> adders;
    return adders;
  }
};

}  // namespace cjs
