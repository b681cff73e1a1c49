#include "transpose.hpp"

#include <algorithm>

#include "elements.hpp"

namespace matsum {
namespace {

Shape reversed(Shape shape) {
  std::reverse(shape.begin(), shape.end());
  return shape;
}

// Counts on through axes `first` and later, the first of them fastest. False after the last index.
bool advance(Shape& index, const Shape& lengths, std::size_t first) {
  for (std::size_t axis = first; axis < index.size(); ++axis) {
    if (++index[axis] < lengths[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

// In Fortran order.
std::uint64_t position(const Shape& shape, const Shape& index) {
  std::uint64_t place = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) place = place * shape[axis] + index[axis];
  return place;
}

// Calls visit(where in the array, where in the box, count) for each unbroken run of a box, all in Fortran order.
template <class Visit>
void for_each_run(const Shape& shape, const Box& box, Visit visit) {
  std::size_t joined = 1;
  std::uint64_t count = box.lengths[0];
  for (; joined < shape.size() && box.lengths[joined - 1] == shape[joined - 1]; ++joined) count *= box.lengths[joined];
  const std::uint64_t corner = position(shape, box.corner);
  Shape index(shape.size());
  std::uint64_t done = 0;
  do {
    visit(corner + position(shape, index), done, count);
    done += count;
  } while (advance(index, box.lengths, joined));
}

template <std::size_t size>
void reverse_axes(const Shape& lengths, std::uint64_t elements, const char* from, char* to) {
  const std::uint64_t columns = lengths.back();
  const std::uint64_t stride = elements / columns * size;
  const Shape backwards = reversed(lengths);
  Shape index(lengths.size());
  do {
    std::uint64_t first = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) first = first * backwards[axis] + index[axis];
    const char* next = from + first * size;
    for (std::uint64_t column = 0; column < columns; ++column, to += size)
      std::memcpy(to, next + column * stride, size);
  } while (advance(index, backwards, 1));
}

// The lengths of the smallest box that has runs of this many elements in Fortran order.
Shape box_with_runs(const Shape& shape, std::uint64_t run) {
  Shape lengths;
  for (const std::uint64_t length : shape) {
    lengths.push_back(std::min(length, run));
    run = (run + length - 1) / length;
  }
  return lengths;
}

}  // namespace

void read_box(const ArrayFile& array, const Shape& shape, const Box& box, std::vector<char>& out) {
  const std::uint64_t elements = Array{box.lengths, {}}.elements();
  std::vector<char> as_stored(elements * array.element_size);
  for_each_run(shape, box, [&](std::uint64_t first, std::uint64_t done, std::uint64_t count) {
    array.read(first, count, &as_stored[done * array.element_size]);
  });
  out.resize(as_stored.size());
  with_one_of<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, Complex<double>, Complex<long double>>(
      {array.element_size > 8 ? 'c' : 'u', array.element_size},
      [&](auto zero) { reverse_axes<sizeof zero>(box.lengths, elements, as_stored.data(), out.data()); });
}

ArrayFile row_major_copy(const ArrayFile& array, const Shape& shape) {
  const std::size_t size = array.element_size;
  const std::uint64_t run = size <= 4 ? 1024 : size <= 8 ? 512 : 256;
  Shape steps = box_with_runs(shape, run);
  const Shape to_write = reversed(box_with_runs(reversed(shape), run));
  Shape boxes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    steps[axis] = std::max(steps[axis], to_write[axis]);
    boxes.push_back((shape[axis] + steps[axis] - 1) / steps[axis]);
  }
  ArrayFile copy{scratch_file(), "a row-major copy of " + array.name + " in $TMPDIR", 0, size};
  std::vector<char> rows;
  Shape index(shape.size());
  do {
    Box box;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      box.corner.push_back(index[axis] * steps[axis]);
      box.lengths.push_back(std::min(steps[axis], shape[axis] - box.corner.back()));
    }
    read_box(array, shape, box, rows);
    for_each_run(reversed(shape), {reversed(box.corner), reversed(box.lengths)},
                 [&](std::uint64_t first, std::uint64_t done, std::uint64_t count) {
                   write_at(copy.file.get(), first * size, &rows[done * size], count * size, copy.name);
                 });
  } while (advance(index, boxes, 0));
  return copy;
}

}  // namespace matsum
