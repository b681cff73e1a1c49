// Whatever a cluster sends, the parser gives the same replies whole as in bits, or refuses it both ways.
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "link/frames.hpp"
#include "link/link.hpp"

namespace {

std::optional<std::vector<std::pair<int, std::string>>> replies_in(std::string_view stream, std::size_t step) {
  cjs::ReplyParser parser("W", 200);
  std::vector<std::pair<int, std::string>> replies;
  try {
    for (std::size_t at = 0; at < stream.size(); at += step) {
      for (const cjs::Reply& reply : parser.feed(stream.substr(at, step))) {
        replies.emplace_back(reply.status, reply.output);
      }
    }
  } catch (const cjs::LinkError&) {
    return std::nullopt;
  }
  return replies;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::string_view stream(reinterpret_cast<const char*>(data) + 1, size - 1);
  if (replies_in(stream, size) != replies_in(stream, 1 + data[0] % 16)) std::abort();
  return 0;
}
