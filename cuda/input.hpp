#pragma once

#include <memory>
#include <string>

#include "matrix.hpp"
#include "stripe/workers.hpp"
#include "window.hpp"

namespace matsum {

class Input {
 public:
  explicit Input(const Array& described) : array(described), matrix(matrix_of(described)) {}
  virtual ~Input() = default;
  // Fills `out` with the window, row-major and little-endian, in the type of the sum.
  virtual void load(Workers& workers, const Window& window, Type type, char* out) = 0;

  const Array array;
  const Matrix matrix;
};

std::unique_ptr<Input> open_npy(const std::string& path);
// Element i is made from output i of SplitMix64 with this seed: an integer below 1000, or 100 if it has one byte, or a
// fraction in [0, 1).
std::unique_ptr<Input> generate(const Array& array, std::uint64_t seed);

}  // namespace matsum
