#include "base/shell_library.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "base/text.hpp"

namespace cjs {

ShellLibrary::ShellLibrary(std::initializer_list<std::string_view> files) {
  for (std::string_view rest : files) {
    std::string_view* current = nullptr;
    while (!rest.empty()) {
      const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      const std::string_view name = leading_name(line);
      if (!name.empty() && line.substr(name.size()).starts_with("() ")) {
        current = &(functions_[name] = line);
      } else if (current != nullptr && line != "\n") {
        *current = {current->begin(), line.end()};
      }
      rest.remove_prefix(line.size());
    }
  }
}

// An argument that happens to be a function's name only adds a definition that is not called.
std::string ShellLibrary::script(std::string_view commands) const {
  std::string text;
  std::set<std::string_view> defined;
  for (std::vector unread{commands}; !unread.empty();) {
    std::string_view rest = unread.back();
    unread.pop_back();
    while (!rest.empty()) {
      const std::string_view name = leading_name(rest);
      rest.remove_prefix(std::max<std::size_t>(name.size(), 1));
      const auto function = functions_.find(name);
      if (function == functions_.end() || !defined.insert(name).second) continue;
      text += function->second;
      unread.push_back(function->second);
    }
  }
  return text.append(commands);
}

}  // namespace cjs
