// A matrix is worked on one window at a time, so memory does not grow with it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "matrix.hpp"

namespace matsum {

// Whole rows, or a part of one row: either way one run of the row-major matrix.
struct Window {
  std::uint64_t row = 0;
  std::uint64_t column = 0;
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;

  std::uint32_t elements() const { return rows * columns; }
};

constexpr std::uint64_t max_window_bytes = 1 << 30;
// Keeps every index within a window, edge tiles counted as whole, in 32 bits.
constexpr std::uint64_t max_window_elements = 1 << 28;

// The largest window of at most `capacity` elements that starts at element `first`. It ends where a tile does, if a
// whole one fits.
inline Window window_at(const Matrix& matrix, std::uint64_t first, std::uint64_t capacity, std::uint64_t tile) {
  const auto take = [tile](std::uint64_t left, std::uint64_t room) {
    return std::uint32_t(left <= room ? left : tile == 0 || room < tile ? room : room - room % tile);
  };
  const std::uint64_t row = first / matrix.columns;
  const std::uint64_t column = first % matrix.columns;
  if (matrix.columns > capacity) return {row, column, 1, take(matrix.columns - column, capacity)};
  return {row, 0, take(matrix.rows - row, capacity / matrix.columns), std::uint32_t(matrix.columns)};
}

}  // namespace matsum
