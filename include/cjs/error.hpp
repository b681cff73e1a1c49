#pragma once

#include <stdexcept>
#include <string>

namespace cjs {

// A failure to tell the user about. It crosses the core's socket whole, and `status` becomes the exit status.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int status = 1) : std::runtime_error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// The request is sound but cannot be judged now, as while the configuration is being saved. Nothing was done.
class TryLater : public Error {
 public:
  using Error::Error;
};

}  // namespace cjs
