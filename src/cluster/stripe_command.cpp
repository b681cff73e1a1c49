#include "cluster/stripe_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"
#include "embedded/stripe.hpp"
#include "route/srun.hpp"

namespace cjs {

std::vector<PackedFile> stripe_command(const CopyPlan& plan) {
  if (std::ranges::count(provided_commands(plan.spec), "cjs") == 0) return {};
  const std::string programs = program_directory();
  if (plan.cluster.login.is_local())
    return {{"bin/cjs", fmt::format("#!/bin/sh\nexec {} \"$@\"\n", sh_quote(programs + "/cjs")), 0700}};
  // Under bin/, since anything else in the copy would come home as a result.
  std::vector<PackedFile> files{
      {"bin/cjs", fmt::format("#!/bin/sh\n{}{}", sh_settings({{"directory", plan.directory}}), embedded::stripe), 0700},
      {"bin/stripe/sent", read_file(programs + "/cjs-stripe"), 0700}};
  for (const auto& source : std::filesystem::directory_iterator(programs + "/../share/cjs/stripe"))
    files.push_back({"bin/stripe/" + source.path().filename().string(), read_file(source.path())});
  return files;
}

}  // namespace cjs
