#include "pipeline/engine/inputs.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <memory>
#include <span>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "pipeline/engine/contents.hpp"
#include "stage/paths.hpp"

namespace cjs::pipeline {
namespace {

constexpr std::size_t kMaxItems = 1'000'000;

}  // namespace

StringMap list_inputs(const Spec& spec) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  glob((literal_glob(spec.input_directory) + "/" + spec.input_pattern).c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr,
       &found);
  if (found.gl_pathc > kMaxItems) {
    throw Error(fmt::format("{}: more than {} files match the input", spec.input_directory, kMaxItems));
  }
  const bool holds_output = is_within(spec.output, spec.input_directory);
  StringMap inputs;
  for (const char* match : std::span(found.gl_pathv, found.gl_pathc)) {
    const std::string path = path_from("/", match);
    if (!is_within(path, spec.input_directory) || (holds_output && is_within(path, spec.output))) continue;
    // A directory that holds the results or the pipeline itself would change with every run.
    if (is_within(spec.output, path) || is_within(spec.directory, path) || path == spec.input_directory) continue;
    if (name_of(path).starts_with(kPartialPrefix)) continue;
    if (std::string stamp = stamp_of(path); !stamp.empty()) {
      inputs[path_below(spec.input_directory, path)] = std::move(stamp);
    }
  }
  return inputs;
}

}  // namespace cjs::pipeline
