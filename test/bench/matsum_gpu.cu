// Checks the fast kernel against cuBLAS geam, then prints the best times of both and of a copy, for matsum.py.
#include <cublas_v2.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "cuda/gpu.cuh"

namespace matsum {
namespace {

constexpr int side = 16384;
constexpr std::size_t elements = std::size_t{side} * side;
constexpr std::size_t bytes = elements * sizeof(float);

void check_blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw Failure("cuBLAS failed with status " + std::to_string(int(status)));
}

// Everything here is on the default stream, so it runs in order.
double seconds_each(const std::function<void()>& launch) {
  constexpr int launches = 10;
  const Event start = new_event();
  const Event end = new_event();
  CUDA_CHECK(cudaEventRecord(start.get()));
  for (int i = 0; i < launches; ++i) launch();
  CUDA_CHECK(cudaEventRecord(end.get()));
  CUDA_CHECK(cudaEventSynchronize(end.get()));
  return seconds_between(start, end) / launches;
}

void measure() {
  cudaDeviceProp properties{};
  CUDA_CHECK(cudaGetDeviceProperties(&properties, 0));
  const DeviceMemory memory = device_memory(3 * bytes);
  float* const a = reinterpret_cast<float*>(memory.get());
  float* const b = a + elements;
  float* const c = b + elements;
  std::vector<float> host(2 * elements);
  for (std::size_t i = 0; i < host.size(); ++i) host[i] = float(i * 2654435761U % 1000003) / 7;
  CUDA_CHECK(cudaMemcpy(a, host.data(), 2 * bytes, cudaMemcpyHostToDevice));
  for (std::size_t i = 0; i < elements; ++i) host[i] += host[elements + i];

  cublasHandle_t blas = nullptr;
  check_blas(cublasCreate(&blas));
  const float one = 1;
  const std::function<void()> rivals[] = {
      [&] { launch_sum_direct<float>(nullptr, elements, a, b, c); },
      [&] {
        check_blas(cublasSgeam(blas, CUBLAS_OP_N, CUBLAS_OP_N, side, side, &one, a, side, &one, b, side, c, side));
      },
      [&] { CUDA_CHECK(cudaMemcpyAsync(c, a, bytes, cudaMemcpyDeviceToDevice)); }};

  for (int sum = 0; sum < 2; ++sum) {
    CUDA_CHECK(cudaMemset(c, 0xff, bytes));
    rivals[sum]();
    float* const got = host.data() + elements;
    CUDA_CHECK(cudaMemcpy(got, c, bytes, cudaMemcpyDeviceToHost));
    if (!std::equal(host.data(), got, got)) throw Failure(sum == 0 ? "our sum is wrong" : "geam's sum is wrong");
  }

  double best[] = {1e9, 1e9, 1e9};
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < 3; ++i) best[i] = std::min(best[i], seconds_each(rivals[i]));
  }
  check_blas(cublasDestroy(blas));
  std::printf("{\"gpu\": \"%s\", \"kernel\": %g, \"geam\": %g, \"copy\": %g}\n", properties.name, best[0], best[1],
              best[2]);
}

}  // namespace
}  // namespace matsum

int main() {
  try {
    matsum::measure();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "matsum_gpu_bench: %s\n", error.what());
    return 1;
  }
}
