// usage: program ROWS COLUMNS >result.npy
// Prints the array of kernel.hpp a band of rows at a time, so it may be larger than any memory. nvcc builds this for a
// GPU, and any C++ compiler for the CPU alone.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "kernel.hpp"

namespace {

constexpr std::uint64_t band_bytes = 16 << 20;

// The status tells `cjs stripe put` to keep the earlier result.
[[noreturn]] void fail(const char* why) {
  std::fprintf(stderr, "%s\n", why);
  std::exit(1);
}

void print(const void* data, std::size_t bytes) {
  if (std::fwrite(data, 1, bytes, stdout) != bytes || std::fflush(stdout) != 0) fail("cannot write the output");
}

void print_npy_header(std::uint64_t rows, std::uint64_t columns) {
  std::string header = std::string("\x93NUMPY\x01\x00\x76\x00", 10) + "{'descr': '" + numpy_type +
                       "', 'fortran_order': False, 'shape': (" + std::to_string(rows) + ", " + std::to_string(columns) +
                       "), }";
  header.resize(127, ' ');
  header += '\n';
  print(header.data(), header.size());
}

struct Band {
  std::uint64_t rows;  // of the whole array
  std::uint64_t columns;
  std::uint64_t first_row;
  std::uint64_t elements;
};

// A launch has whole blocks, so the last threads may be past the band's end.
ANYWHERE void run_thread(std::uint64_t thread, Band band, Element* out) {
  if (thread >= band.elements) return;
  out[thread] = element_at(band.first_row + thread / band.columns, thread % band.columns, band.rows, band.columns);
}

constexpr unsigned threads_per_block = 256;
unsigned blocks_for(Band band) { return unsigned((band.elements + threads_per_block - 1) / threads_per_block); }

void fill_on_cpu(Band band, Element* out) {
  const std::uint64_t threads = std::uint64_t{blocks_for(band)} * threads_per_block;
  for (std::uint64_t thread = 0; thread < threads; ++thread) run_thread(thread, band, out);
}

#ifdef __CUDACC__
__global__ void kernel(Band band, Element* out) {
  run_thread(std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x, band, out);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

bool has_gpu() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

void fill_on_gpu(Band band, Element* out) {
  static Element* on_device = nullptr;  // no band is larger than the first
  if (on_device == nullptr) check(cudaMalloc(&on_device, band.elements * sizeof(Element)));
  kernel<<<blocks_for(band), threads_per_block>>>(band, on_device);
  check(cudaGetLastError());
  check(cudaMemcpy(out, on_device, band.elements * sizeof(Element), cudaMemcpyDeviceToHost));
}
#endif

std::uint64_t length_from(const char* text) {
  char* end = nullptr;
  const std::uint64_t length = std::strtoull(text, &end, 10);
  if (*end != '\0' || length == 0 || length > 1U << 30) fail("ROWS and COLUMNS are numbers from 1 to 2^30");
  return length;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) fail("usage: program ROWS COLUMNS");
  const std::uint64_t rows = length_from(argv[1]);
  const std::uint64_t columns = length_from(argv[2]);
  auto fill = fill_on_cpu;
#ifdef __CUDACC__
  if (has_gpu()) fill = fill_on_gpu;
#endif
  std::fprintf(stderr, "running on the %s\n", fill == fill_on_cpu ? "CPU" : "GPU");

  const std::uint64_t band_rows = std::clamp<std::uint64_t>(band_bytes / sizeof(Element) / columns, 1, rows);
  std::vector<Element> values(band_rows * columns);
  print_npy_header(rows, columns);
  for (std::uint64_t row = 0; row < rows; row += band_rows) {
    const Band band{rows, columns, row, std::min(band_rows, rows - row) * columns};
    fill(band, values.data());
    print(values.data(), band.elements * sizeof(Element));
  }
}
