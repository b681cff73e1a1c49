#include "input.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "io.hpp"
#include "kernels.hpp"
#include "npy.hpp"

namespace matsum {
namespace {

template <class T>
T generated_element(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  const auto top = std::int32_t(bits >> 40);  // SplitMix64's last step leaves these 24 bits as they are
  if constexpr (std::is_integral_v<T>) return T(top % 1000);
  return T(top) / (1 << 24);
}

class Generated : public Input {
 public:
  Generated(const Matrix& shape, std::uint64_t seed) : Input(shape), seed_(seed) {}

  void load(Workers& workers, const Window& window, char* out) override {
    const std::uint64_t first = window.row * matrix.columns + window.column;
    workers.run([&](unsigned worker) {
      const Share share(window.elements(), worker, workers.count());
      with_element(matrix.type, [first, share, out, seed = seed_](auto zero) {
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

class NpyFile : public Input {
 public:
  NpyFile(std::string path, File file, const NpyHeader& header)
      : Input(header.matrix),
        path_(std::move(path)),
        file_(std::move(file)),
        start_(header.bytes),
        column_major_(header.column_major && matrix.rows > 1 && matrix.columns > 1),
        big_endian_(header.big_endian) {}

  void load(Workers& workers, const Window& window, char* out) override {
    // A low window takes a few bytes from every column, so the whole file would be read again for each window.
    if (column_major_ && window.row == 0 && window.rows < std::min(matrix.rows, min_rows_to_gather)) transpose_file();
    workers.run([&](unsigned worker) {
      if (column_major_) return gather(window, Share(window.columns, worker, workers.count()), out);
      const Share share(window.elements(), worker, workers.count());
      read(window.row * matrix.columns + window.column + share.begin, share.end - share.begin,
           out + share.begin * size_);
    });
    if (!big_endian_) return;
    for (char* element = out; element != out + window.elements() * size_; element += size_) {
      std::reverse(element, element + size_);
    }
  }

 private:
  static constexpr std::uint64_t min_rows_to_gather = 64;

  void read(std::uint64_t first, std::size_t count, char* out) const {
    read_at(file_.get(), start_ + first * size_, out, count * size_, path_);
  }

  // Reads some columns of any rectangle of a column-major file into their row-major places.
  void gather(const Window& area, Share columns, char* out) const {
    constexpr std::size_t piece_elements = 1 << 16;
    const std::size_t height = std::min<std::size_t>(area.rows, piece_elements / 16);
    const std::size_t width = piece_elements / height;
    std::vector<char> piece(piece_elements * size_);
    for (std::size_t left = columns.begin; left < columns.end; left += width) {
      for (std::size_t top = 0; top < area.rows; top += height) {
        const std::size_t wide = std::min(width, columns.end - left);
        const std::size_t tall = std::min(height, area.rows - top);
        const std::uint64_t first = (area.column + left) * matrix.rows + area.row + top;
        const std::size_t at_once = tall == matrix.rows ? wide : 1;  // whole columns follow each other
        for (std::size_t column = 0; column < wide; column += at_once) {
          read(first + column * matrix.rows, tall * at_once, &piece[column * tall * size_]);
        }
        with_element(matrix.type, [&](auto zero) {
          place<sizeof zero>(piece.data(), tall, wide, out + (top * area.columns + left) * size_, area.columns);
        });
      }
    }
  }

  template <std::size_t size>
  static void place(const char* piece, std::size_t rows, std::size_t columns, char* out, std::size_t out_columns) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t column = 0; column < columns; ++column) {
        std::memcpy(out + (row * out_columns + column) * size, piece + (column * rows + row) * size, size);
      }
    }
  }

  // Goes on from a row-major copy, made in rectangles that are long enough both to read and to write.
  void transpose_file() {
    constexpr std::uint64_t area_elements = 1 << 20;
    const std::uint64_t height = std::min<std::uint64_t>(matrix.rows, 1024);
    const std::uint64_t width = area_elements / height;
    File copy = scratch_file();
    std::vector<char> rows(area_elements * size_);
    for (std::uint64_t left = 0; left < matrix.columns; left += width) {
      for (std::uint64_t top = 0; top < matrix.rows; top += height) {
        const Window area{top, left, std::uint32_t(std::min(height, matrix.rows - top)),
                          std::uint32_t(std::min(width, matrix.columns - left))};
        gather(area, Share(area.columns, 0, 1), rows.data());
        for (std::size_t row = 0; row < area.rows; ++row) {
          write_at(copy.get(), ((top + row) * matrix.columns + left) * size_, &rows[row * area.columns * size_],
                   area.columns * size_, "a row-major copy of " + path_ + " in $TMPDIR");
        }
      }
    }
    file_ = std::move(copy);
    start_ = 0;
    column_major_ = false;
  }

  const std::size_t size_ = size_of(matrix.type);
  std::string path_;
  File file_;
  std::uint64_t start_;
  bool column_major_;
  bool big_endian_;
};

template <class T>
void widen_from(std::size_t count, char* data) {
  while (count-- > 0) {
    T narrow;
    std::memcpy(&narrow, data + count * sizeof narrow, sizeof narrow);
    const double wide = narrow;
    std::memcpy(data + count * sizeof wide, &wide, sizeof wide);
  }
}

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
  const Matrix& matrix = header.matrix;
  if (bytes < header.bytes + matrix.bytes()) {
    throw Failure(path + ": the file is cut off: " + matrix.shape() + " " + name_of(matrix.type) + " needs " +
                  std::to_string(header.bytes + matrix.bytes()) + " bytes and it has " + std::to_string(bytes));
  }
  return std::make_unique<NpyFile>(path, std::move(file), header);
}

std::unique_ptr<Input> generate(const Matrix& matrix, std::uint64_t seed) {
  return std::make_unique<Generated>(matrix, seed);
}

void widen(Type from, std::size_t count, char* data) {
  if (from == Type::int32) widen_from<std::int32_t>(count, data);
  if (from == Type::float32) widen_from<float>(count, data);
}

}  // namespace matsum
