// The header of NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>

#include "matrix.hpp"

namespace matsum {

struct NpyHeader {
  Array array;
  bool column_major = false;
  bool big_endian = false;
  std::size_t bytes = 0;  // where the elements start
};

constexpr std::size_t max_npy_header_bytes = 1 << 17;

// Given the start of a file. Throws Failure with the cause.
NpyHeader parse_npy_header(const std::string& start);

}  // namespace matsum
