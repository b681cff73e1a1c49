#pragma once

#include <string>
#include <vector>

namespace cjs {

// Given the words after `cjs stripe`, which it reads as it does inside a job. Returns the exit status.
int stripe_main(const std::vector<std::string>& arguments);

}  // namespace cjs
