#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace matsum {

enum class Type { int32, float32, float64 };

inline std::size_t size_of(Type type) { return type == Type::float64 ? 8 : 4; }

inline std::string name_of(Type type) {
  return type == Type::int32 ? "int32" : type == Type::float32 ? "float32" : "float64";
}

inline std::optional<Type> type_named(const std::string& name) {
  for (const Type type : {Type::int32, Type::float32, Type::float64}) {
    if (name == name_of(type)) return type;
  }
  return std::nullopt;
}

// Calls `work` with a zero of the type that sums are made in. Unsigned sums wrap around, as NumPy's int32 does.
template <class Work>
void with_element(Type type, Work work) {
  if (type == Type::int32) work(std::uint32_t{});
  if (type == Type::float32) work(float{});
  if (type == Type::float64) work(double{});
}

struct Matrix {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  Type type = Type::int32;

  // Far above any real matrix, and low enough that no count of bytes overflows.
  static constexpr std::uint64_t max_elements = std::uint64_t{1} << 56;
  bool too_large() const { return rows > max_elements || columns > max_elements / (rows == 0 ? 1 : rows); }

  std::uint64_t elements() const { return rows * columns; }
  std::uint64_t bytes() const { return elements() * size_of(type); }
  std::string shape() const { return std::to_string(rows) + "x" + std::to_string(columns); }
};

}  // namespace matsum
