// What a script's words come to, as far as its own assignments and arithmetic tell.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

class ShellValues {
 public:
  // It stands where a value is not known, before the variable's name if there is one.
  static constexpr char kUnknown = '\1';
  // What a command in $( ) prints, if that is known.
  using Output = std::function<std::optional<std::int64_t>(std::string_view command)>;

  ShellValues(StringMap variables, Output output) : variables_(std::move(variables)), output_(std::move(output)) {}
  // It does not guess: a default value, a wildcard, a backslash or a command's output is unknown.
  static ShellValues strict(StringMap variables);

  // Takes a command's words as written, notes what it assigns, and gives the rest expanded and split at blanks.
  // Unless the command is `certain` to run, a variable that it would change becomes unknown.
  std::vector<std::string> run(const std::vector<std::string_view>& words, bool certain);
  // 0 unless it is a number.
  std::int64_t number(const std::string& name) const;
  // One word as written. Nothing if any of it is unknown.
  std::optional<std::string> known(std::string_view word) const;
  StringMap& variables() { return variables_; }

 private:
  std::string expand(std::string_view text, int depth = 0) const;
  std::string variable(std::string_view reference, int depth) const;
  std::string printed_by(std::string_view command, int depth) const;
  std::string calculate(std::string_view expression, int depth) const;
  void assign(std::string_view name, const std::string& value, bool certain);

  StringMap variables_;
  Output output_;
  bool is_strict_ = false;
};

}  // namespace cjs
