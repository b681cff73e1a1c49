// A command line, for programs that are built where there is no library to read one.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "stripe/manifest.hpp"

namespace cjs::stripe {

struct BadUsage : Failure {
  using Failure::Failure;
};

class Arguments {
 public:
  // Throws BadUsage for an option that is neither one of the `flags` nor one of those `with_values`.
  Arguments(const std::vector<std::string>& words, const std::set<std::string>& flags,
            const std::set<std::string>& with_values);

  bool has(const std::string& option) const { return values_.count(option) != 0; }
  // Calls `apply` for each value of the option. A Failure there becomes BadUsage, with the option's name.
  void take(const std::string& option, const std::function<void(const std::string&)>& apply) const;

  std::vector<std::string> operands;
  std::optional<std::vector<std::string>> after_dashes;  // what follows "--"

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

std::uint64_t count_between(const std::string& text, std::uint64_t lowest, std::uint64_t highest);

using ServerSource = std::function<std::vector<std::string>()>;
// Those of --server, else the lines of $CJS_STORAGE, else the configured ones. Throws BadUsage if there are none.
std::vector<std::string> choose_servers(const Arguments& arguments, const ServerSource& configured);

}  // namespace cjs::stripe
