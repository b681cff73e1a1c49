// The options that an entry adds to every submission, in `directives` and `commands`.
#pragma once

#include "cjs/adapter.hpp"
#include "config/yaml.hpp"

namespace cjs {

// Fails at the first one that would do harm beside cjs's own. Those that cjs's own simply override are let be.
void check_submit_options(const Yaml& entry, const SubmitSyntax& syntax);

}  // namespace cjs
