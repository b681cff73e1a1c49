#pragma once

#include <memory>
#include <string>

#include "matrix.hpp"
#include "window.hpp"
#include "workers.hpp"

namespace matsum {

class Input {
 public:
  explicit Input(const Matrix& shape) : matrix(shape) {}
  virtual ~Input() = default;
  // Fills `out` with the window, row-major and little-endian.
  virtual void load(Workers& workers, const Window& window, char* out) = 0;

  const Matrix matrix;
};

std::unique_ptr<Input> open_npy(const std::string& path);
// Element i is made from output i of SplitMix64 with this seed: an integer in [0, 1000) or a fraction in [0, 1).
std::unique_ptr<Input> generate(const Matrix& matrix, std::uint64_t seed);

// Turns elements of another type into float64 in place, as NumPy does before it adds two types.
void widen(Type from, std::size_t count, char* data);

}  // namespace matsum
