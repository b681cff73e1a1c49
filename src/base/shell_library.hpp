// Embedded .sh files that hold nothing but functions. A script carries only the functions that it uses, because a
// shell has to read and parse them all.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

namespace cjs {

class ShellLibrary {
 public:
  // The texts must outlive it. A function runs from a line that starts with "NAME() " to the next such line.
  ShellLibrary(std::initializer_list<std::string_view> files);

  // `commands`, after the functions that they name and those that these name in turn.
  std::string script(std::string_view commands) const;

 private:
  std::map<std::string_view, std::string_view> functions_;
};

}  // namespace cjs
