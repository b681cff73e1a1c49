// NumPy's arrays: the types of their elements, their shapes, and the header that makes a .npy file of them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cjs::stripe {

// As in NumPy's codes, such as "i8": the kind is b, i, u, f or c, and the size is in bytes.
struct Type {
  char kind = 'i';
  std::size_t size = 4;

  constexpr bool operator==(const Type& other) const { return kind == other.kind && size == other.size; }
  constexpr bool operator!=(const Type& other) const { return !(*this == other); }
  std::string code() const { return kind + std::to_string(size); }
  std::string name() const;  // "int64"
};

inline constexpr std::array<Type, 16> all_types{{{'b', 1},
                                                 {'i', 1},
                                                 {'i', 2},
                                                 {'i', 4},
                                                 {'i', 8},
                                                 {'u', 1},
                                                 {'u', 2},
                                                 {'u', 4},
                                                 {'u', 8},
                                                 {'f', 2},
                                                 {'f', 4},
                                                 {'f', 8},
                                                 {'f', 16},
                                                 {'c', 8},
                                                 {'c', 16},
                                                 {'c', 32}}};

std::optional<Type> type_named(const std::string& name);

using Shape = std::vector<std::uint64_t>;

struct Array {
  Shape shape;  // empty: a single number
  Type type;

  static constexpr std::size_t max_dimensions = 64;
  // Far above any real array, and low enough that no count of bytes overflows.
  static constexpr std::uint64_t max_elements = std::uint64_t{1} << 56;
  bool too_large() const;

  std::uint64_t elements() const;
  std::uint64_t bytes() const { return elements() * type.size; }
  std::string shape_text() const;  // "2x3x4", or "scalar"
  std::string text() const { return shape_text() + " " + type.name(); }
};

// Reads what shape_text() writes.
std::optional<Shape> parse_shape(const std::string& text);

inline const std::string npy_magic = "\x93NUMPY";
// For row-major, little-endian elements.
std::string npy_header(const Array& array);

}  // namespace cjs::stripe
