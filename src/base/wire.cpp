#include "base/job_fields.hpp"

namespace cjs {

std::string to_bytes(const nlohmann::json& value) {
  std::string bytes;
  nlohmann::json::to_cbor(value, bytes);
  return bytes;
}

nlohmann::json from_bytes(std::string_view bytes) { return nlohmann::json::from_cbor(bytes); }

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
