#include "input.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "elements.hpp"
#include "npy.hpp"
#include "transpose.hpp"

namespace matsum {
namespace {

template <class T>
T generated_element(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  const auto top = std::int32_t(bits >> 40);  // SplitMix64's last step leaves these 24 bits as they are
  if constexpr (std::is_same_v<T, Flag>) {
    return {std::uint8_t(top % 2)};
  } else if constexpr (std::is_integral_v<T>) {
    return T(top % (sizeof(T) == 1 ? 100 : 1000));
  } else {
    return element_from<T>(float(top) / (1 << 24));
  }
}

class Generated : public Input {
 public:
  Generated(const Array& described, std::uint64_t seed) : Input(described), seed_(seed) {}

  void load(Workers& workers, const Window& window, Type type, char* out) override {
    const std::uint64_t first = window.row * matrix.columns + window.column;
    workers.run([&](unsigned worker) {
      const Share share(window.elements(), worker, workers.count());
      with_element(type, [first, share, out, seed = seed_](auto zero) {
        using T = decltype(zero);
        for (std::size_t i = share.begin; i < share.end; ++i) {
          reinterpret_cast<T*>(out)[i] = generated_element<T>(seed, first + i);
        }
      });
    });
  }

 private:
  std::uint64_t seed_;
};

using Converter = void (*)(const char* from, std::size_t count, char* to);

template <class From, class To>
void convert(const char* __restrict from, std::size_t count, char* __restrict to) {
  for (std::size_t i = 0; i < count; ++i) {
    From element;
    std::memcpy(&element, from + i * sizeof element, sizeof element);
    reinterpret_cast<To*>(to)[i] = element_from<To>(element);
  }
}

Converter converter(Type from, Type to) {
  Converter found = nullptr;
  with_value(from, [&](auto source) {
    using From = decltype(source);
    with_value(to, [&](auto target) {
      using To = decltype(target);
      if constexpr (type_of_sum(type_of<From>(), type_of<To>()) == type_of<To>()) found = convert<From, To>;
    });
  });
  return found;
}

void swap_bytes(char* data, std::size_t bytes, std::size_t size) {
  for (char* number = data; number != data + bytes; number += size) std::reverse(number, number + size);
}

class NpyFile : public Input {
 public:
  NpyFile(const std::string& path, File file, const NpyHeader& header)
      : Input(header.array),
        file_{std::move(file), path, header.bytes, array.type.size},
        big_endian_(header.big_endian) {
    std::copy_if(array.shape.begin(), array.shape.end(), std::back_inserter(long_axes_),
                 [](std::uint64_t length) { return length != 1; });
    column_major_ = header.column_major && long_axes_.size() > 1;
  }

  void load(Workers& workers, const Window& window, Type type, char* out) override {
    if (column_major_ && !can_gather(window)) {
      file_ = row_major_copy(file_, long_axes_);
      column_major_ = false;
    }
    workers.run([&](unsigned worker) {
      if (column_major_) return gather(window, Share(window.columns, worker, workers.count()), type, out);
      const Share share(window.elements(), worker, workers.count());
      read(window.row * matrix.columns + window.column + share.begin, share.end - share.begin, type,
           out + share.begin * type.size);
    });
  }

 private:
  // What is converted at once stays in the cache.
  static constexpr std::size_t piece_elements = 1 << 16;

  // A low window takes a few bytes from every column, so the whole file would be read again for each window.
  bool can_gather(const Window& window) const {
    constexpr std::uint64_t fewest_rows = 64;
    return long_axes_ == Shape{matrix.rows, matrix.columns} &&
           (window.row > 0 || (window.columns == matrix.columns && window.rows >= std::min(matrix.rows, fewest_rows)));
  }

  void to_little_endian(char* data, std::size_t count) const {
    if (big_endian_) swap_bytes(data, count * array.type.size, part_size(array.type));
  }

  void read(std::uint64_t first, std::size_t count, Type type, char* out) const {
    const bool is_as_wanted = type == array.type;
    const Converter widen = converter(array.type, type);
    std::vector<char> piece(is_as_wanted ? 0 : std::min(count, piece_elements) * array.type.size);
    for (std::size_t done = 0; done < count; done += piece_elements) {
      const std::size_t now = std::min(piece_elements, count - done);
      char* target = is_as_wanted ? out + done * type.size : piece.data();
      file_.read(first + done, now, target);
      to_little_endian(target, now);
      if (!is_as_wanted) widen(target, now, out + done * type.size);
    }
  }

  // Reads some columns of a window of a column-major matrix into their row-major places.
  void gather(const Window& window, Share columns, Type type, char* out) const {
    const std::size_t height = std::min<std::size_t>(window.rows, piece_elements / 16);
    const std::size_t width = piece_elements / height;
    const Converter widen = converter(array.type, type);
    std::vector<char> piece;
    for (std::size_t left = columns.begin; left < columns.end; left += width) {
      for (std::size_t top = 0; top < window.rows; top += height) {
        const std::size_t wide = std::min(width, columns.end - left);
        const std::size_t tall = std::min(height, window.rows - top);
        read_box(file_, long_axes_, {{window.row + top, window.column + left}, {tall, wide}}, piece);
        to_little_endian(piece.data(), tall * wide);
        for (std::size_t row = 0; row < tall; ++row) {
          widen(&piece[row * wide * array.type.size], wide, out + ((top + row) * window.columns + left) * type.size);
        }
      }
    }
  }

  ArrayFile file_;
  Shape long_axes_;  // the shape without the axes of length 1, which make no difference to the order
  bool column_major_ = false;
  bool big_endian_;
};

}  // namespace

std::unique_ptr<Input> open_npy(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail_errno(path);
  if (!S_ISREG(status.st_mode)) throw Failure(path + ": not a regular file");
  File file = open_file(path, "r");
  const auto bytes = std::uint64_t(status.st_size);
  std::string start(std::min<std::uint64_t>(bytes, max_npy_header_bytes), '\0');
  read_at(file.get(), 0, start.data(), start.size(), path);
  NpyHeader header;
  try {
    header = parse_npy_header(start);
  } catch (const Failure& failure) {
    throw Failure(path + ": " + failure.what());
  }
  const Array& array = header.array;
  if (bytes < header.bytes + array.bytes()) {
    throw Failure(path + ": the file is cut off: " + array.text() + " needs " +
                  std::to_string(header.bytes + array.bytes()) + " bytes and it has " + std::to_string(bytes));
  }
  return std::make_unique<NpyFile>(path, std::move(file), header);
}

std::unique_ptr<Input> generate(const Array& array, std::uint64_t seed) {
  return std::make_unique<Generated>(array, seed);
}

}  // namespace matsum
