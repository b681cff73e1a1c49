// Arrays in Fortran order, in which the first index changes fastest.
#pragma once

#include "matrix.hpp"

namespace matsum {

// An array's elements in a file.
struct ArrayFile {
  File file;
  std::string name;
  std::uint64_t start = 0;
  std::size_t element_size = 0;

  void read(std::uint64_t first, std::size_t count, char* out) const {
    read_at(file.get(), start + first * element_size, out, count * element_size, name);
  }
};

// A part of an array.
struct Box {
  Shape corner;
  Shape lengths;
};

// Reads a box of an array in Fortran order, and leaves it in `out` in row-major order.
void read_box(const ArrayFile& array, const Shape& shape, const Box& box, std::vector<char>& out);

// A row-major copy in $TMPDIR. It is made in boxes that are long enough both to read and to write.
ArrayFile row_major_copy(const ArrayFile& array, const Shape& shape);

}  // namespace matsum
