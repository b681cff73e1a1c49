#include "browse/scripts.hpp"

#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "embedded/browse.hpp"

namespace cjs {

std::string browse_script(const std::vector<std::string>& words) {
  // Never destroyed: callers are served until the process ends.
  static const ShellLibrary& library = *new ShellLibrary{embedded::browse};
  return library.script(sh_words(words));
}

}  // namespace cjs
