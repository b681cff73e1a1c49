#pragma once

#include "stripe/array.hpp"
#include "stripe/io.hpp"

namespace matsum {

using namespace cjs::stripe;

// An array as the sum sees it: its last axis runs along a row, and all the others down the rows.
struct Matrix {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;

  std::uint64_t elements() const { return rows * columns; }
};

inline Matrix matrix_of(const Array& array) {
  const std::uint64_t columns = array.shape.empty() ? 1 : array.shape.back();
  return {columns == 0 ? 0 : array.elements() / columns, columns};
}

}  // namespace matsum
