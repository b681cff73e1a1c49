// The heavy half of base/wire.hpp: include it in one .cpp file per folder.
//
// The encoding is CBOR, so strings may hold any bytes. Fields go by name, and a missing one keeps its default: adding
// a field is compatible with what is stored, while renaming one, or reordering an enum, needs a migration.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "base/wire.hpp"
#include "cjs/error.hpp"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};

namespace cjs {

std::string to_bytes(const nlohmann::json& value);
nlohmann::json from_bytes(std::string_view bytes);

template <class T>
std::string encode(const T& value) {
  return to_bytes(nlohmann::json(value));
}

template <class T>
T decode(std::string_view bytes) {
  try {
    return from_bytes(bytes).get<T>();
  } catch (const nlohmann::json::exception& error) {
    throw Error(std::string("damaged data: ") + error.what());
  }
}

}  // namespace cjs

#define CJS_READ_FIELD(field) \
  if (const auto found = in.find(#field); found != in.end()) found->get_to(value.field);

#define CJS_WRITE_CHANGED_FIELD(field) \
  if (value.field != fresh.field) out[#field] = value.field;

#define CJS_READER(Type, ...)                                                                             \
  inline void from_json(const nlohmann::json& in, Type& value) /* NOLINT(bugprone-macro-parentheses) */ { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(CJS_READ_FIELD, __VA_ARGS__))                                \
  }

// In the type's own namespace: names its fields.
#define CJS_FIELDS(Type, ...)                                                         \
  inline void to_json(nlohmann::json& nlohmann_json_j, const Type& nlohmann_json_t) { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__));         \
  }                                                                                   \
  CJS_READER(Type, __VA_ARGS__)

// The same, but fields at their defaults are left out, which is quicker. Changing a default then needs a migration.
#define CJS_SPARSE_FIELDS(Type, ...)                                                \
  inline void to_json(nlohmann::json& out, const Type& value) {                     \
    static const Type& fresh = *new Type; /* NOLINT(bugprone-macro-parentheses) */  \
    out = nlohmann::json::object();                                                 \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(CJS_WRITE_CHANGED_FIELD, __VA_ARGS__)) \
  }                                                                                 \
  CJS_READER(Type, __VA_ARGS__)

// In namespace cjs, once per program: makes encode() and decode() for the type.
#define CJS_WIRE(...)                              \
  template std::string encode(const __VA_ARGS__&); \
  template __VA_ARGS__ decode<__VA_ARGS__>(std::string_view);
