// Writing a cluster's entry into a file that belongs to the user.
#pragma once

#include <string>
#include <vector>

#include "cjs/adapter.hpp"

namespace cjs {

// YAML that reads back as exactly this text, or these.
std::string yaml_word(const std::string& text);
std::string yaml_list(const std::vector<std::string>& texts);

// "key: value" lines for the queues that it lists, for limits that hold in all of them, and for the size of their
// nodes.
std::vector<std::string> survey_lines(const Survey& survey);

// `text` with one more entry at the end of `clusters`, and every other byte as it was. `file` is for messages.
std::string with_entry(const std::string& text, const std::string& file, const std::string& name,
                       const std::vector<std::string>& lines);

}  // namespace cjs
