// `cjs pipeline run`: finds what has changed since the last run, and starts one for that.
#pragma once

#include "base/wire.hpp"
#include "pipeline/engine/engine.hpp"

namespace cjs::pipeline {

inline constexpr std::size_t kMaxFileBytes = 100'000;

// Equal for runs of the same commands, whose measured times can be reused.
std::string signature_of(const Spec& spec);
std::string input_text(const Spec& spec);

Printout start_run(Engine& engine, const StringMap& request);

}  // namespace cjs::pipeline
