// Something wrong in what the user typed: OpenPBS's line and exit status, which programs know, then our explanation.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "cjs/error.hpp"

namespace cjs {

class Mistake : public Error {
 public:
  // The status of a bad command line, which also shows the usage.
  static constexpr int kUsage = 2;

  Mistake(const std::string& headline, int status, std::string explanation = "", bool shows_usage = false)
      : Error(headline, status), explanation_(std::move(explanation)), shows_usage_(shows_usage) {}
  static Mistake usage(const std::string& headline, std::string explanation = "") {
    return {headline, kUsage, std::move(explanation), true};
  }

  const std::string& explanation() const { return explanation_; }
  // Everything for standard error, without a last newline.
  std::string text(std::string_view program) const;

 private:
  std::string explanation_;
  bool shows_usage_;
};

// Thrown with the cause by the parser of one value. Its caller knows the option and the line.
class BadValue : public Error {
 public:
  using Error::Error;
};

}  // namespace cjs
