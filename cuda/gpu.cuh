// The kernels, and CUDA's resources with owners. The kernels' bodies are in kernels.hpp.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <string>

#include "elements.hpp"

#define CUDA_CHECK(call) ::matsum::check_cuda(call, #call)

namespace matsum {

inline void check_cuda(cudaError_t status, const char* call) {
  if (status != cudaSuccess) throw Failure(std::string(cudaGetErrorString(status)) + ", in " + call);
}

// A destructor cannot throw, and by then the result is either whole or given up.
template <class Handle, cudaError_t (*release)(Handle)>
struct Release {
  void operator()(Handle handle) const {
    const cudaError_t status = release(handle);
    if (status != cudaSuccess) std::fprintf(stderr, "cjs-matsum: releasing the GPU: %s\n", cudaGetErrorString(status));
  }
};

using DeviceMemory = std::unique_ptr<char, Release<void*, cudaFree>>;
using PinnedMemory = std::unique_ptr<char, Release<void*, cudaFreeHost>>;
using Stream = std::unique_ptr<CUstream_st, Release<cudaStream_t, cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Release<cudaEvent_t, cudaEventDestroy>>;

// Aligned to at least 256 bytes, which the 16-byte accesses rely on.
inline DeviceMemory device_memory(std::size_t bytes) {
  void* data = nullptr;
  CUDA_CHECK(cudaMalloc(&data, bytes));
  return DeviceMemory(static_cast<char*>(data));
}

inline PinnedMemory pinned_memory(std::size_t bytes) {
  void* data = nullptr;
  CUDA_CHECK(cudaMallocHost(&data, bytes));
  return PinnedMemory(static_cast<char*>(data));
}

inline Stream new_stream() {
  cudaStream_t stream = nullptr;
  CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

// Waiting for it sleeps, which leaves the CPU to the threads that load and send.
inline Event new_event() {
  cudaEvent_t event = nullptr;
  CUDA_CHECK(cudaEventCreateWithFlags(&event, cudaEventBlockingSync));
  return Event(event);
}

inline double seconds_between(const Event& from, const Event& to) {
  float milliseconds = 0;
  CUDA_CHECK(cudaEventElapsedTime(&milliseconds, from.get(), to.get()));
  return milliseconds / 1e3;
}

constexpr unsigned direct_threads = 256;
// A client is a single block, so it is as large as a block can be.
constexpr unsigned client_threads = 1024;

__device__ inline Lane this_lane() { return {blockIdx.x, gridDim.x, threadIdx.x, blockDim.x}; }

template <class T>
__global__ void __launch_bounds__(direct_threads)
    sum_direct_kernel(std::size_t elements, const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ c) {
  sum_direct_lane(this_lane(), elements, a, b, c);
}

template <class T>
__global__ void __launch_bounds__(client_threads)
    sum_tiles_kernel(Tiling tiling, const T* __restrict__ a, const T* __restrict__ b, T* __restrict__ tiles) {
  sum_tiles_lane(this_lane(), tiling, a, b, tiles);
}

template <class T>
__global__ void __launch_bounds__(client_threads)
    exchange_kernel(Tiling tiling, const T* __restrict__ tiles, T* __restrict__ c) {
  exchange_lane(this_lane(), tiling, tiles, c);
}

template <class T>
void launch_sum_direct(cudaStream_t stream, std::size_t elements, const T* a, const T* b, T* c) {
  sum_direct_kernel<<<direct_blocks<T>(elements, direct_threads), direct_threads, 0, stream>>>(elements, a, b, c);
  CUDA_CHECK(cudaGetLastError());
}

}  // namespace matsum
