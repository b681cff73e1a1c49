// A script that installs its own packages, with uv or pip. That is done here, once, and the script is edited to skip
// it.
#pragma once

#include "software/commands.hpp"
#include "software/uses.hpp"

namespace cjs {

class ProjectUses {
 public:
  explicit ProjectUses(Uses& uses) : uses_(uses) {}

  // With all of the job's own script, before and after its statements are read.
  void begin(const std::vector<Statement>& statements);
  void finish(const std::vector<Statement>& statements);

  // Returns whether the statement's work has been done here.
  bool read_making(const Statement& statement);
  // Returns whether it runs pip.
  bool read_install(const Statement& statement);
  // Whether the script would have made an environment there.
  bool is_made_at(const std::string& pattern) const { return made_at_.contains(pattern); }

 private:
  bool add_to_uv(const UvCommand& command);
  void read_uv(const Statement& statement, const UvCommand& command);
  void make_from_installs(const std::vector<Statement>& statements, const std::string& python);
  bool skip_if_done(const Statement& statement);

  Uses& uses_;
  UvCommand uv_;  // all that the script asks of its project, since one build serves for all of it
  Uses::Number synced_;
  std::vector<InstallCommand> installs_;
  bool can_make_ = true;
  Uses::Number made_;                           // from `installs_`
  std::map<std::string, std::size_t> made_at_;  // by pattern
};

}  // namespace cjs
