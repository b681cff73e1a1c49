// Who sums what, and what one GPU thread does. None of it needs CUDA, so the tests run the same code on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define MATSUM_ANYWHERE __host__ __device__
#else
#define MATSUM_ANYWHERE
#endif

namespace matsum {

MATSUM_ANYWHERE inline std::uint32_t least(std::uint32_t a, std::uint32_t b) { return a < b ? a : b; }

// Part `index` of `count` nearly equal parts of [0, total).
struct Share {
  std::size_t begin;
  std::size_t end;
  MATSUM_ANYWHERE Share(std::size_t total, std::size_t index, std::size_t count)
      : begin(total * index / count), end(total * (index + 1) / count) {}
};

struct Tile {
  std::uint32_t rows;
  std::uint32_t columns;
  std::uint32_t in_matrix;  // where its first element is
  std::uint32_t in_tiles;
};

// A window cut into tiles, which are numbered row by row; those at the edges may be smaller. Phase 1 leaves the sums
// in a buffer that has tile after tile, each in row-major order. Tile k there belongs to client k mod clients.
struct Tiling {
  std::uint32_t rows;
  std::uint32_t columns;
  std::uint32_t height;
  std::uint32_t width;
  std::uint32_t across;
  std::uint32_t count;

  Tiling(std::uint32_t window_rows, std::uint32_t window_columns, std::uint32_t side)
      : rows(window_rows),
        columns(window_columns),
        height(least(side, rows)),
        width(least(side, columns)),
        across((columns + width - 1) / width),
        count(across * ((rows + height - 1) / height)) {}

  MATSUM_ANYWHERE Tile tile(std::uint32_t number) const { return tile_at(number / across, number % across); }

  MATSUM_ANYWHERE Tile tile_at(std::uint32_t down, std::uint32_t right) const {
    const std::uint32_t top = down * height;
    const std::uint32_t left = right * width;
    const std::uint32_t tall = least(height, rows - top);
    return {tall, least(width, columns - left), top * columns + left, top * columns + left * tall};
  }

  // Where in the buffer of tiles an element of the window is.
  MATSUM_ANYWHERE std::uint32_t in_tiles(std::uint32_t element) const {
    const std::uint32_t row = element / columns;
    const std::uint32_t column = element % columns;
    const Tile home = tile_at(row / height, column / width);
    return home.in_tiles + row % height * home.columns + column % width;
  }
};

// A GPU thread's place in its launch.
struct Lane {
  std::uint32_t block;
  std::uint32_t blocks;
  std::uint32_t thread;
  std::uint32_t threads;
};

// Phase 1. A block is a client, and its threads spread over all of its tiles, so that small tiles keep them busy too.
template <class T>
MATSUM_ANYWHERE void sum_tiles_lane(Lane lane, Tiling tiling, const T* a, const T* b, T* tiles) {
  const std::uint32_t area = tiling.height * tiling.width;
  const std::uint32_t dealt = (tiling.count + lane.blocks - 1 - lane.block) / lane.blocks;
  for (std::uint32_t i = lane.thread; i < dealt * area; i += lane.threads) {
    const Tile tile = tiling.tile(lane.block + i / area * lane.blocks);
    const std::uint32_t row = i % area / tiling.width;
    const std::uint32_t column = i % tiling.width;
    if (row >= tile.rows || column >= tile.columns) continue;
    const std::uint32_t from = tile.in_matrix + row * tiling.columns + column;
    tiles[tile.in_tiles + row * tile.columns + column] = T(a[from] + b[from]);
  }
}

// Phase 2. Each client fetches its share from the others' tiles.
template <class T>
MATSUM_ANYWHERE void exchange_lane(Lane lane, Tiling tiling, const T* tiles, T* c) {
  const Share share(tiling.rows * tiling.columns, lane.block, lane.blocks);
  for (std::size_t i = share.begin + lane.thread; i < share.end; i += lane.threads) {
    c[i] = tiles[tiling.in_tiles(std::uint32_t(i))];
  }
}

// What a thread loads or stores with one instruction.
template <class T>
struct alignas(16) Pack {
  static constexpr std::size_t size = 16 / sizeof(T);
  T values[size];
};

template <class T>
std::uint32_t direct_blocks(std::size_t elements, std::uint32_t threads) {
  const std::size_t per_block = Pack<T>::size * threads;
  return std::uint32_t((elements + per_block - 1) / per_block);
}

// The fast path: one pack a thread, straight into place. The thread after the last whole pack does what is left.
template <class T>
MATSUM_ANYWHERE void sum_direct_lane(Lane lane, std::size_t elements, const T* a, const T* b, T* c) {
  const std::size_t pack = std::size_t{lane.block} * lane.threads + lane.thread;
  if (pack < elements / Pack<T>::size) {
    Pack<T> sum = reinterpret_cast<const Pack<T>*>(a)[pack];
    const Pack<T> other = reinterpret_cast<const Pack<T>*>(b)[pack];
    for (std::size_t i = 0; i < Pack<T>::size; ++i) sum.values[i] = T(sum.values[i] + other.values[i]);
    reinterpret_cast<Pack<T>*>(c)[pack] = sum;
  } else {
    for (std::size_t i = pack * Pack<T>::size; i < elements; ++i) c[i] = T(a[i] + b[i]);
  }
}

}  // namespace matsum
