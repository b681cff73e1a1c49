#include "link/kept_texts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace cjs {
namespace {

constexpr std::size_t kLongestText = 8 << 10;
// Beyond that, the variables are used again. All our own functions together take less.
constexpr std::size_t kMostBytes = 128 << 10;

// Where the name of the next function begins, or the text's size.
std::size_t next_function(std::string_view text, std::size_t from) {
  std::size_t at = text.find("() ", from);
  if (at == text.npos) return text.size();
  while (at > from && is_name_letter(text[at - 1])) --at;
  return at;
}

// Of a text that begins with a function, less the commands that follow it.
std::size_t function_size(std::string_view text) {
  std::size_t size = text.find('\n') + 1;
  for (const std::string_view end : {"\n}\n", "\n)\n"}) {
    if (const std::size_t at = text.rfind(end); at != text.npos) size = std::max(size, at + end.size());
  }
  return size;
}

}  // namespace

std::string quote_on_one_line(std::string_view text) { return replace_all(sh_quote(text), "\n", R"('"$cjs_nl"')"); }

KeptTexts::Quoted KeptTexts::quote(std::string_view script) {
  if (bytes_ > kMostBytes) *this = {};
  Quoted quoted;
  std::size_t done = 0;
  for (std::size_t at = next_function(script, 0), next = 0; at < script.size() && bytes_ <= kMostBytes; at = next) {
    next = next_function(script, std::min(script.find('\n', at), script.size()));
    const std::string_view text = script.substr(at, function_size(script.substr(at, next - at)));
    if (text.empty() || text.size() > kLongestText) continue;
    auto kept = numbers_.find(text);
    if (kept == numbers_.end()) {
      kept = numbers_.emplace(text, numbers_.size()).first;
      bytes_ += text.size();
      quoted.assignments.push_back(fmt::format("cjs_{}={}", kept->second, quote_on_one_line(text)));
    }
    if (done < at) quoted.word += quote_on_one_line(script.substr(done, at - done));
    quoted.word += fmt::format("\"$cjs_{}\"", kept->second);
    done = at + text.size();
  }
  quoted.word += quote_on_one_line(script.substr(done));
  return quoted;
}

}  // namespace cjs
