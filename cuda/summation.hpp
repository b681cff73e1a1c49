// Passes the windows of A and B through a device, and their sums on.
#pragma once

#include "choice.hpp"
#include "dump.hpp"
#include "input.hpp"
#include "stripe/striper.hpp"

namespace matsum {

class Summation {
 public:
  Summation(Input& a, Input& b, const Plan& plan, Workers& workers, Striper& striper)
      : a_(a), b_(b), plan_(plan), workers_(workers), striper_(striper) {}

  // The next windows, or as many as are left. They have been sent when it returns, so another device may go on.
  Pace advance(Device& device, std::uint64_t count, Dump* dump = nullptr);

  double windows_left() const;
  std::uint64_t windows_done() const { return windows_; }
  double load_seconds() const { return load_seconds_; }

 private:
  Input& a_;
  Input& b_;
  const Plan plan_;
  Workers& workers_;
  Striper& striper_;
  std::uint64_t elements_done_ = 0;
  std::uint64_t windows_ = 0;
  double load_seconds_ = 0;
};

}  // namespace matsum
