#include "stripe/array.hpp"

#include "stripe/io.hpp"

namespace cjs::stripe {

std::string Type::name() const {
  if (kind == 'b') return "bool";
  return (kind == 'i' ? "int" : kind == 'u' ? "uint" : kind == 'f' ? "float" : "complex") + std::to_string(8 * size);
}

std::optional<Type> type_named(const std::string& name) {
  for (const Type type : all_types) {
    if (name == type.name()) return type;
  }
  return std::nullopt;
}

bool Array::too_large() const {
  std::uint64_t room = max_elements;
  for (const std::uint64_t length : shape) room /= length == 0 ? 1 : length;
  return room == 0 || shape.size() > max_dimensions;
}

std::uint64_t Array::elements() const {
  std::uint64_t count = 1;
  for (const std::uint64_t length : shape) count *= length;
  return count;
}

std::string Array::shape_text() const {
  std::string text;
  for (const std::uint64_t length : shape) text += (text.empty() ? "" : "x") + std::to_string(length);
  return shape.empty() ? "scalar" : text;
}

std::optional<Shape> parse_shape(const std::string& text) {
  Shape shape;
  if (text == "scalar") return shape;
  for (const std::string& piece : pieces_of(text, 'x')) {
    const auto length = parse_count(piece);
    if (!length) return std::nullopt;
    shape.push_back(*length);
  }
  return shape;
}

std::string npy_header(const Array& array) {
  std::string tuple;
  for (const std::uint64_t length : array.shape) tuple += (tuple.empty() ? "" : ", ") + std::to_string(length);
  if (array.shape.size() == 1) tuple += ',';
  std::string dict = std::string("{'descr': '") + (array.type.size == 1 ? '|' : '<') + array.type.code() +
                     "', 'fortran_order': False, 'shape': (" + tuple + "), }";
  // As NumPy does: room for the first length to grow to 21 digits, and then the elements at a multiple of 64.
  if (!array.shape.empty()) dict.append(21 - std::to_string(array.shape[0]).size(), ' ');
  dict.append(64 - (dict.size() + 11) % 64, ' ');
  dict += '\n';
  return npy_magic + std::string{1, 0, char(dict.size() & 255), char(dict.size() >> 8)} + dict;
}

}  // namespace cjs::stripe
