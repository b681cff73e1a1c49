// The conda environments that a script activates, and the edits that let it do so where there is no conda.
#pragma once

#include "software/commands.hpp"
#include "software/uses.hpp"

namespace cjs {

class CondaUses {
 public:
  explicit CondaUses(Uses& uses) : uses_(uses) {}

  // Returns whether the statement runs nothing but conda.
  bool read(const Statement& statement);
  // False if the script needs a cluster's own conda for what it does: it changes environments, or activates one that
  // is not here.
  bool finish();

 private:
  void use(const Statement& statement, const CondaCommand& command);
  void edit_command(const Statement& statement, const CondaCommand& command);
  void edit_setting_up(const Statement& statement);

  Uses& uses_;
  std::vector<ScriptEdit> edits_;
  bool needs_real_conda_ = false;
};

// As of ROOT/etc/profile.d/conda.sh or ROOT/bin/conda; nothing if it is no such file.
std::optional<std::string> root_of_conda_file(const std::string& path);

}  // namespace cjs
