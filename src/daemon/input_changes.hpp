#pragma once

#include <map>
#include <string>

#include "stage/stage.hpp"

namespace cjs {

// For one qstat: tells which waiting jobs' inputs have changed here since their snapshots. It looks for half a second
// in all, so neither a hung disk nor thousands of snapshots hold the command up.
class InputChanges {
 public:
  explicit InputChanges(Stager& stager) : stager_(stager) {}
  // To go after the job's comment; empty if there is nothing to say.
  std::string remark_on(const std::string& snapshot);

 private:
  Stager& stager_;
  std::int64_t milliseconds_left_ = 500;
  std::map<std::string, std::string> known_;
};

}  // namespace cjs
