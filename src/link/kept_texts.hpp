// The far shell reads its requests a byte at a time, and most of a request is functions that it has had before. So the
// agent keeps their texts in variables. A script comes out the same however it is cut up. Pure.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cjs {

// What one agent has been told to keep. Its requests must be sent in the order in which they were quoted.
class KeptTexts {
 public:
  struct Quoted {
    std::vector<std::string> assignments;  // for the agent's own shell, first
    std::string word;                      // which then expands to the script
  };
  Quoted quote(std::string_view script);

 private:
  std::map<std::string, std::size_t, std::less<>> numbers_;
  std::size_t bytes_ = 0;
};

// As sh_quote(), but on one line: newlines are taken from the variable cjs_nl.
std::string quote_on_one_line(std::string_view text);

}  // namespace cjs
