// Directives are pasted from web pages and word processors, which change blanks, dashes and quotes.
#pragma once

#include <string>
#include <string_view>

namespace cjs {

// Without blanks and invisible characters of any kind at its start, and without plain blanks at its end.
std::string_view trim_pasted(std::string_view line);

// A directive's text with plain blanks, plain dashes where a word starts, and plain quotes around values. A dash or an
// apostrophe inside a word may be meant, and stays.
std::string as_typed(std::string_view text);

}  // namespace cjs
