#include <sys/mman.h>

#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "device.hpp"
#include "elements.hpp"

namespace matsum {
namespace {

// The compiler makes vector code of this for whichever processor it builds for.
template <class T>
void add(std::size_t count, const T* __restrict a, const T* __restrict b, T* __restrict c) {
  for (std::size_t i = 0; i < count; ++i) c[i] = T(a[i] + b[i]);
}

#ifdef __x86_64__
bool has_avx2() { return __builtin_cpu_supports("avx2"); }

// An ordinary store first reads the line that it overwrites. These do not, which saves a quarter of the traffic.
template <class T>
__attribute__((target("avx2"))) void add_past_cache(std::size_t count, const T* a, const T* b, T* c) {
  typedef T Vector __attribute__((vector_size(32)));
  constexpr std::size_t step = sizeof(Vector) / sizeof(T);
  std::size_t i = 0;
  for (; i < count && reinterpret_cast<std::uintptr_t>(c + i) % 64 != 0; ++i) c[i] = T(a[i] + b[i]);
  for (; i + step <= count; i += step) {
    Vector x;
    Vector y;
    std::memcpy(&x, a + i, sizeof x);
    std::memcpy(&y, b + i, sizeof y);
    _mm256_stream_si256(reinterpret_cast<__m256i*>(c + i), (__m256i)(x + y));
  }
  _mm_sfence();
  add(count - i, a + i, b + i, c + i);
}
#else
bool has_avx2() { return false; }
#endif

template <class T>
void add_share(Share share, const T* a, const T* b, T* c) {
  const std::size_t count = share.end - share.begin;
#ifdef __x86_64__
  // Less than this stays in the core's cache for the next step.
  constexpr std::size_t cached_bytes = 256 << 10;
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 8) {
    if (count * sizeof(T) > cached_bytes && has_avx2()) {
      return add_past_cache(count, a + share.begin, b + share.begin, c + share.begin);
    }
  }
#endif
  add(count, a + share.begin, b + share.begin, c + share.begin);
}

template <class T>
void sum_tile(const Tiling& tiling, std::uint32_t number, const T* a, const T* b, T* tiles) {
  const Tile tile = tiling.tile(number);
  for (std::uint32_t row = 0; row < tile.rows; ++row) {
    const std::uint32_t from = tile.in_matrix + row * tiling.columns;
    add(tile.columns, a + from, b + from, tiles + tile.in_tiles + row * tile.columns);
  }
}

template <class T>
void fetch_share(const Tiling& tiling, Share share, const T* tiles, T* c) {
  for (auto i = std::uint32_t(share.begin); i < share.end;) {
    const std::uint32_t column = i % tiling.columns;
    const std::uint32_t to_edge = least(tiling.width - column % tiling.width, tiling.columns - column);
    const std::uint32_t count = least(to_edge, std::uint32_t(share.end - i));
    std::memcpy(c + i, tiles + tiling.in_tiles(i), count * sizeof(T));
    i += count;
  }
}

// Takes up memory only as it is used, in huge pages where the system has them.
class Pages {
 public:
  explicit Pages(std::size_t bytes)
      : bytes_(bytes), data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (data_ == MAP_FAILED) fail_errno("no memory for the windows (try a smaller --window)");
    madvise(data_, bytes, MADV_HUGEPAGE);
  }
  Pages(const Pages&) = delete;
  ~Pages() { munmap(data_, bytes_); }
  char* data() const { return static_cast<char*>(data_); }

 private:
  std::size_t bytes_;
  void* data_;
};

class Cpu : public Device {
 public:
  Cpu(const Plan& plan, Workers& workers)
      : plan_(plan),
        workers_(workers),
        a_(plan.window_bytes),
        b_(plan.window_bytes),
        tiles_(plan.window_bytes),
        c_(plan.window_bytes * plan.slots) {}

  bool is_gpu() const override { return false; }

  std::string description() const override {
    return std::to_string(workers_.count()) + (workers_.count() == 1 ? " thread" : " threads") +
           (plan_.tile == 0 && has_avx2() ? ", AVX2" : "");
  }

  std::uint32_t clients() const override { return plan_.clients != 0 ? plan_.clients : workers_.count(); }

  // start() is done with a and b when it returns, so the slots share them.
  Buffers buffers(unsigned slot) override { return {a_.data(), b_.data(), c_.data() + slot * plan_.window_bytes}; }

  void start(unsigned slot, const Window& window) override {
    const Buffers memory = buffers(slot);
    if (plan_.tile == 0) {
      seconds.sum += timed([&] { sum_direct(workers_, plan_.type, window.elements(), memory.a, memory.b, memory.c); });
      return;
    }
    with_element(plan_.type, [&](auto zero) {
      sum_by_tiles(Tiling(window.rows, window.columns, plan_.tile), reinterpret_cast<decltype(zero)*>(memory.c));
    });
  }

  void finish(unsigned) override {}
  const char* tiles(unsigned) override { return tiles_.data(); }

 private:
  template <class T>
  void sum_by_tiles(const Tiling& tiling, T* c) {
    const auto* a = reinterpret_cast<const T*>(a_.data());
    const auto* b = reinterpret_cast<const T*>(b_.data());
    auto* sums = reinterpret_cast<T*>(tiles_.data());
    const std::uint32_t count = clients();
    seconds.sum += time_clients([&](std::uint32_t client) {
      for (std::uint32_t number = client; number < tiling.count; number += count) sum_tile(tiling, number, a, b, sums);
    });
    seconds.exchange += time_clients([&](std::uint32_t client) {
      fetch_share(tiling, Share(tiling.rows * tiling.columns, client, count), sums, c);
    });
  }

  double time_clients(const Workers::Task& work) {
    return timed([&] {
      workers_.run([&](unsigned worker) {
        const Share mine(clients(), worker, workers_.count());
        for (std::size_t client = mine.begin; client < mine.end; ++client) work(unsigned(client));
      });
    });
  }

  Plan plan_;
  Workers& workers_;
  Pages a_;
  Pages b_;
  Pages tiles_;
  Pages c_;
};

}  // namespace

void sum_direct(Workers& workers, Type type, std::size_t elements, const void* a, const void* b, void* c) {
  with_element(type, [&](auto zero) {
    using T = decltype(zero);
    workers.run([&](unsigned worker) {
      add_share(Share(elements, worker, workers.count()), static_cast<const T*>(a), static_cast<const T*>(b),
                static_cast<T*>(c));
    });
  });
}

std::unique_ptr<Device> open_cpu(const Plan& plan, Workers& workers) { return std::make_unique<Cpu>(plan, workers); }

}  // namespace matsum
