#include "base/job_fields.hpp"

namespace cjs {
namespace {

// The library's CBOR reader recurses without a limit, so what to_bytes() never writes is refused before it looks:
// deep nesting, tags and items of indefinite length.
void check_nesting(std::string_view bytes) {
  constexpr std::size_t kMaxDepth = 32;
  enum Major { kBytes = 2, kText, kArray, kMap, kTag };
  const auto take = [&](std::uint64_t count) {
    if (count > bytes.size()) throw Error("damaged data: it ends too soon");
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  };
  for (std::vector<std::uint64_t> items_left{1}; !items_left.empty();) {
    if (items_left.back()-- == 0) {
      items_left.pop_back();
      continue;
    }
    const auto head = static_cast<unsigned char>(take(1)[0]);
    const int major = head >> 5;
    const int minor = head & 31;
    if (major == kTag || minor > 27 || items_left.size() > kMaxDepth) throw Error("damaged data: nested too deeply");
    std::uint64_t length = minor < 24 ? minor : 0;
    for (const unsigned char byte : take(minor < 24 ? 0 : 1U << (minor - 24))) length = length << 8 | byte;
    if (major == kBytes || major == kText) take(length);
    if (major == kArray || major == kMap) {
      items_left.push_back(std::min<std::uint64_t>(length, bytes.size() + 1) * (major == kMap ? 2 : 1));
    }
  }
}

}  // namespace

std::string to_bytes(const nlohmann::json& value) {
  std::string bytes;
  nlohmann::json::to_cbor(value, bytes);
  return bytes;
}

nlohmann::json from_bytes(std::string_view bytes) {
  check_nesting(bytes);
  return nlohmann::json::from_cbor(bytes);
}

inline void to_json(nlohmann::json& out, const Nothing& /*value*/) { out = nullptr; }
inline void from_json(const nlohmann::json& /*in*/, Nothing& /*value*/) {}

CJS_WIRE(Nothing)
CJS_WIRE(Printout)
CJS_WIRE(std::string)
CJS_WIRE(std::vector<std::string>)
CJS_WIRE(StringMap)
CJS_WIRE(JobId)
CJS_WIRE(JobSpec)
CJS_WIRE(Survey)

}  // namespace cjs
