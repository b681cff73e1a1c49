// The GPU kernels' own code, run on the CPU for every thread of a launch.
#include "cuda/kernels.hpp"

#include <catch2/catch.hpp>
#include <random>
#include <vector>

#include "cuda/elements.hpp"
#include "cuda/window.hpp"

namespace matsum {
namespace {

using Values = std::vector<std::uint32_t>;

template <class Body>
void launch(std::uint32_t blocks, std::uint32_t threads, Body body) {
  for (std::uint32_t block = 0; block < blocks; ++block) {
    for (std::uint32_t thread = 0; thread < threads; ++thread) body(Lane{block, blocks, thread, threads});
  }
}

// Counts the writes to it, since two threads that write one element would still leave the right value here.
struct Cell {
  std::uint32_t value = 0;
  int writes = 0;
  Cell() = default;
  Cell(const Cell&) = default;
  explicit Cell(std::uint32_t initial) : value(initial) {}
  Cell& operator=(const Cell& other) {
    value = other.value;
    ++writes;
    return *this;
  }
  Cell operator+(const Cell& other) const { return Cell(value + other.value); }
};

// Has room at the end, where a write would be out of bounds.
std::vector<Cell> guarded(std::size_t count) { return std::vector<Cell>(2 * count + 64); }

bool written_once(const std::vector<Cell>& cells, const Values& expected) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (i < expected.size() ? cells[i].writes != 1 || cells[i].value != expected[i] : cells[i].writes != 0)
      return false;
  }
  return true;
}

// The indices of each tile's elements, found without Tiling.
std::vector<Values> cut_into_tiles(std::uint32_t rows, std::uint32_t columns, std::uint32_t side) {
  const std::uint32_t across = (columns + side - 1) / side;
  std::vector<Values> tiles(across * ((rows + side - 1) / side));
  for (std::uint32_t i = 0; i < rows * columns; ++i)
    tiles[i / columns / side * across + i % columns / side].push_back(i);
  return tiles;
}

TEST_CASE("the tiled kernels write each element once, from the client that it was dealt to") {
  std::mt19937 random(1);
  const auto up_to = [&](std::uint32_t highest) { return std::uint32_t(random() % highest + 1); };
  for (int round = 0; round < 400; ++round) {
    const std::uint32_t rows = up_to(35), columns = up_to(35), side = up_to(round % 4 == 0 ? 50 : 9);
    const std::uint32_t clients = up_to(12), threads = round % 8 == 0 ? 1024 : up_to(70);
    CAPTURE(rows, columns, side, clients, threads);
    const std::uint32_t count = rows * columns;
    std::vector<Cell> a, b;
    Values sums, tiled;
    for (std::uint32_t i = 0; i < count; ++i) {
      a.emplace_back(i);
      b.emplace_back(i << 16);
      sums.push_back(i + (i << 16));
    }
    const auto expected = cut_into_tiles(rows, columns, side);
    Values owners;
    for (std::uint32_t number = 0; number < expected.size(); ++number) {
      for (const std::uint32_t i : expected[number]) tiled.push_back(sums[i]);
      owners.resize(tiled.size(), number % clients);
    }

    const Tiling tiling(rows, columns, side);
    auto tiles = guarded(count);
    bool dealt_in_turn = true;
    launch(clients, threads, [&](Lane lane) {
      sum_tiles_lane(lane, tiling, a.data(), b.data(), tiles.data());
      if (lane.thread + 1 < threads) return;
      for (std::uint32_t i = 0; i < count; ++i) dealt_in_turn &= (tiles[i].writes == 1) == (owners[i] <= lane.block);
    });
    REQUIRE(written_once(tiles, tiled));
    REQUIRE(dealt_in_turn);

    auto c = guarded(count);
    launch(clients, threads, [&](Lane lane) { exchange_lane(lane, tiling, tiles.data(), c.data()); });
    REQUIRE(written_once(c, sums));
  }
}

TEMPLATE_TEST_CASE("the fast kernel covers any count of elements and no more", "", std::uint8_t, std::uint16_t,
                   std::uint32_t, std::uint64_t, Half, float, double, Complex<float>, Complex<double>) {
  constexpr std::size_t room = 200;
  constexpr std::uint32_t threads = 8;
  for (std::size_t count = 1; count < 140; ++count) {
    alignas(16) TestType a[room];
    alignas(16) TestType b[room];
    std::vector<TestType> expected(room);
    for (std::size_t i = 0; i < room; ++i) {
      a[i] = element_from<TestType>(int(i));
      b[i] = element_from<TestType>(int(1000 + i));
      expected[i] = element_from<TestType>(int(i < count ? 1000 + 2 * i : i));
    }
    // In place, so that a sum made twice shows.
    launch(direct_blocks<TestType>(count, threads), threads, [&](Lane lane) { sum_direct_lane(lane, count, a, b, a); });
    CAPTURE(count);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the very bits must be equal
    REQUIRE(std::memcmp(a, expected.data(), sizeof a) == 0);
  }
}

TEST_CASE("indices within the largest window fit in 32 bits") {
  const std::uint64_t capacity = max_window_elements;
  for (const std::uint64_t columns : {std::uint64_t{1}, std::uint64_t{16385}, std::uint64_t{65537}, capacity}) {
    for (const std::uint32_t side : {1, 8, 4094, 16382, 65536}) {
      const Window window = window_at({capacity, columns}, 0, capacity, side);
      const Tiling tiling(window.rows, window.columns, side);
      CAPTURE(columns, side);
      CHECK(std::uint64_t{tiling.count} * tiling.height * tiling.width < std::uint64_t{1} << 31);
      CHECK(tiling.in_tiles(window.elements() - 1) == window.elements() - 1);
    }
  }
}

TEST_CASE("windows cover a matrix in row-major order") {
  std::mt19937 random(2);
  for (int round = 0; round < 500; ++round) {
    const Matrix matrix{random() % 30 + 1, random() % 30 + 1};
    const std::uint64_t capacity = random() % 200 + 1, tile = random() % 9;
    std::uint64_t first = 0;
    bool sound = true;
    while (sound && first < matrix.elements()) {
      const Window w = window_at(matrix, first, capacity, tile);
      sound = w.row * matrix.columns + w.column == first && w.elements() > 0 && w.elements() <= capacity &&
              w.column + w.columns <= matrix.columns && (w.rows == 1 || w.columns == matrix.columns);
      first += w.elements();
    }
    CAPTURE(matrix.rows, matrix.columns, capacity, tile);
    REQUIRE(sound);
    REQUIRE(first == matrix.elements());
  }
}

TEST_CASE("windows reach past 2^32 elements") {
  const Window tall = window_at({10'000'000'000, 3}, 15'000'000'000, 100, 8);
  CHECK((tall.row == 5'000'000'000 && tall.rows == 32 && tall.columns == 3));
  const Window wide = window_at({2, 10'000'000'000}, 19'999'999'990, 100, 8);
  CHECK((wide.row == 1 && wide.column == 9'999'999'990 && wide.elements() == 10));
}

}  // namespace
}  // namespace matsum
