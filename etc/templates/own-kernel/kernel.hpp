// What one thread computes. It needs no CUDA, so it can be tried on any machine.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

using Element = std::uint16_t;
constexpr const char* numpy_type = "<u2";  // NumPy's code for Element

// After how many steps this point of the plane has left the Mandelbrot set's circle.
ANYWHERE inline Element element_at(std::uint64_t row, std::uint64_t column, std::uint64_t rows, std::uint64_t columns) {
  const double real = -2 + 3.0 * double(column) / double(columns);
  const double imaginary = -1.5 + 3.0 * double(row) / double(rows);
  double x = 0;
  double y = 0;
  Element steps = 0;
  for (; steps < 255 && x * x + y * y <= 4; ++steps) {
    const double next_x = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next_x;
  }
  return steps;
}
