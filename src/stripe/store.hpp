// Stripes what a file, a pipe or a program gives. Memory depends on the layout, and not on how much that is.
#pragma once

#include "stripe/manifest.hpp"

namespace cjs::stripe {

struct CommandFailed : Failure {
  CommandFailed(const std::string& what, int exit_status) : Failure(what), status(exit_status) {}
  int status;
};

// "-" is standard input.
Manifest store_file(const std::string& name, const Layout& layout, const std::string& path);
// Only if it exits with 0. Throws CommandFailed otherwise.
Manifest store_output(const std::string& name, const Layout& layout, const std::vector<std::string>& command);

}  // namespace cjs::stripe
