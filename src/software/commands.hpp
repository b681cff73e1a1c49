// What a statement asks of conda, uv, pip or venv. Pure.
#pragma once

#include <optional>

#include "software/statements.hpp"

namespace cjs {

struct CondaCommand {
  enum class Kind { activate, run, change, other };
  Kind kind = Kind::other;
  std::size_t first = 0;  // the index of conda's own word, or of `source`
  bool is_sourced = false;
  std::optional<Statement::Word> environment;  // none: base, or for `run` the active one
};
std::optional<CondaCommand> conda_command(const Statement& statement);

// `uv run` or `uv sync`, in a project.
struct UvCommand {
  std::size_t first = 0;
  std::string directory;             // from where the project is looked for; empty if that is not known
  std::vector<std::string> options;  // for `uv sync`
  std::vector<std::string> extras;   // for `uv pip install`, from --with
  bool syncs = true;
};
std::optional<UvCommand> uv_command(const Statement& statement);

// `pip install`, `python -m pip install`, `uv pip install` or `uv pip sync`.
struct InstallCommand {
  std::string directory;
  std::vector<std::string> arguments;  // for `uv pip install`
  std::vector<std::string> files;      // of requirements and constraints
  bool is_known = true;                // all that it installs
};
std::optional<InstallCommand> install_command(const Statement& statement);

// `python -m venv`, `virtualenv` or `uv venv`.
struct VenvCommand {
  std::string pattern;  // of its directory
  std::string python;
  bool is_plain = true;  // it has no packages of the cluster's
};
std::optional<VenvCommand> venv_command(const Statement& statement);

}  // namespace cjs
