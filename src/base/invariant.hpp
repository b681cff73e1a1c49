#pragma once

#include <stdexcept>
#include <string>

namespace cjs {

// Checked in every build. The step that breaks one is not committed, and none of its commands is run.
inline void invariant(bool holds, const char* what) {
  if (!holds) throw std::logic_error(std::string("broken invariant: ") + what);
}

}  // namespace cjs
