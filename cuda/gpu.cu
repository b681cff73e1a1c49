// Each slot has a stream of its own, so one window is uploaded while another is summed or downloaded, the CPU loads
// the next, and the servers write the last.
#include <vector>

#include "device.hpp"
#include "gpu.cuh"

namespace matsum {
namespace {

struct Slot {
  explicit Slot(const Plan& plan)
      : host_a(pinned_memory(plan.window_bytes)),
        host_b(pinned_memory(plan.window_bytes)),
        host_c(pinned_memory(plan.window_bytes)),
        a(device_memory(plan.window_bytes)),
        b(device_memory(plan.window_bytes)),
        c(device_memory(plan.window_bytes)),
        tiles(plan.tile == 0 ? DeviceMemory() : device_memory(plan.window_bytes)) {}

  void mark(const Event& event) { CUDA_CHECK(cudaEventRecord(event.get(), stream.get())); }

  PinnedMemory host_a, host_b, host_c;
  DeviceMemory a, b, c, tiles;
  Stream stream = new_stream();
  Event begun = new_event();
  Event uploaded = new_event();
  Event summed = new_event();
  Event exchanged = new_event();
  Event downloaded = new_event();
  std::size_t bytes = 0;
};

template <class T>
T* as(const DeviceMemory& memory) {
  return reinterpret_cast<T*>(memory.get());
}

template <class T>
void launch_phases(const Plan& plan, const Window& window, Slot& slot) {
  const cudaStream_t stream = slot.stream.get();
  if (plan.tile == 0) {
    launch_sum_direct<T>(stream, window.elements(), as<T>(slot.a), as<T>(slot.b), as<T>(slot.c));
    slot.mark(slot.summed);
    return;
  }
  const Tiling tiling(window.rows, window.columns, plan.tile);
  sum_tiles_kernel<T>
      <<<plan.clients, client_threads, 0, stream>>>(tiling, as<T>(slot.a), as<T>(slot.b), as<T>(slot.tiles));
  CUDA_CHECK(cudaGetLastError());
  slot.mark(slot.summed);
  // The stream runs its kernels in order, which is the barrier between the phases.
  exchange_kernel<T><<<plan.clients, client_threads, 0, stream>>>(tiling, as<T>(slot.tiles), as<T>(slot.c));
  CUDA_CHECK(cudaGetLastError());
}

// Fails if they were not built for this GPU, while the CPU can still take over, and keeps the loading out of the times.
template <class T>
void load_kernels() {
  cudaFuncAttributes attributes;
  CUDA_CHECK(cudaFuncGetAttributes(&attributes, sum_direct_kernel<T>));
  CUDA_CHECK(cudaFuncGetAttributes(&attributes, sum_tiles_kernel<T>));
  CUDA_CHECK(cudaFuncGetAttributes(&attributes, exchange_kernel<T>));
}

template <class Work>
void with_gpu_element(Type type, Work work) {
  if (!gpu_can_sum(type)) throw Failure("a GPU has no " + type.name());
  with_one_of<Flag, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, Half, float, double, Complex<float>,
              Complex<double>>(type_to_sum_in(type), work);
}

class Gpu : public Device {
 public:
  // Device 0 is the first of those that the scheduler left in $CUDA_VISIBLE_DEVICES.
  explicit Gpu(const Plan& plan) : plan_(plan) {
    CUDA_CHECK(cudaSetDevice(0));
    CUDA_CHECK(cudaGetDeviceProperties(&properties_, 0));
    if (plan_.clients == 0) plan_.clients = properties_.multiProcessorCount;
    with_gpu_element(plan_.type, [](auto zero) { load_kernels<decltype(zero)>(); });
    while (slots_.size() < plan_.slots) slots_.push_back(std::make_unique<Slot>(plan_));
  }

  // After a failure elsewhere, copies may still be using the memory that is about to be freed.
  ~Gpu() override {
    for (const auto& slot : slots_) Release<cudaStream_t, cudaStreamSynchronize>()(slot->stream.get());
  }

  bool is_gpu() const override { return true; }

  std::string description() const override {
    return std::string(properties_.name) + ", " + std::to_string(properties_.multiProcessorCount) + " multiprocessors";
  }

  std::uint32_t clients() const override { return plan_.clients; }

  Buffers buffers(unsigned index) override {
    const Slot& slot = *slots_[index];
    return {slot.host_a.get(), slot.host_b.get(), slot.host_c.get()};
  }

  void start(unsigned index, const Window& window) override {
    Slot& slot = *slots_[index];
    const cudaStream_t stream = slot.stream.get();
    slot.bytes = window.elements() * plan_.type.size;
    slot.mark(slot.begun);
    CUDA_CHECK(cudaMemcpyAsync(slot.a.get(), slot.host_a.get(), slot.bytes, cudaMemcpyHostToDevice, stream));
    CUDA_CHECK(cudaMemcpyAsync(slot.b.get(), slot.host_b.get(), slot.bytes, cudaMemcpyHostToDevice, stream));
    slot.mark(slot.uploaded);
    with_gpu_element(plan_.type, [&](auto zero) { launch_phases<decltype(zero)>(plan_, window, slot); });
    slot.mark(slot.exchanged);
    CUDA_CHECK(cudaMemcpyAsync(slot.host_c.get(), slot.c.get(), slot.bytes, cudaMemcpyDeviceToHost, stream));
    slot.mark(slot.downloaded);
  }

  void finish(unsigned index) override {
    const Slot& slot = *slots_[index];
    CUDA_CHECK(cudaEventSynchronize(slot.downloaded.get()));
    seconds.upload += seconds_between(slot.begun, slot.uploaded);
    seconds.sum += seconds_between(slot.uploaded, slot.summed);
    if (plan_.tile != 0) seconds.exchange += seconds_between(slot.summed, slot.exchanged);
    seconds.download += seconds_between(slot.exchanged, slot.downloaded);
  }

  const char* tiles(unsigned index) override {
    const Slot& slot = *slots_[index];
    host_tiles_.resize(slot.bytes);
    CUDA_CHECK(cudaMemcpy(host_tiles_.data(), slot.tiles.get(), slot.bytes, cudaMemcpyDeviceToHost));
    return host_tiles_.data();
  }

 private:
  Plan plan_;
  cudaDeviceProp properties_{};
  std::vector<std::unique_ptr<Slot>> slots_;
  std::vector<char> host_tiles_;
};

}  // namespace

std::unique_ptr<Device> open_gpu(const Plan& plan) { return std::make_unique<Gpu>(plan); }

}  // namespace matsum
