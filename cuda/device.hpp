// Where phases 1 and 2 run.
#pragma once

#include <memory>
#include <string>

#include "matrix.hpp"
#include "stripe/workers.hpp"
#include "window.hpp"

namespace matsum {

// Windows under way at once: one being loaded, one being summed, two on their way to the servers.
constexpr unsigned slot_count = 4;

struct Plan {
  Type type;
  std::size_t window_bytes = 0;
  std::uint32_t tile = 0;       // 0: no tiles, each client sums its own share
  std::uint32_t clients = 0;    // 0: one for each thread or multiprocessor
  unsigned slots = slot_count;  // 1 if there is only one window, since a GPU's memory is slow to set up
};

// A slot's memory on the host.
struct Buffers {
  char* a = nullptr;
  char* b = nullptr;
  char* c = nullptr;
};

struct DeviceSeconds {
  double upload = 0;
  double sum = 0;
  double exchange = 0;
  double download = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual bool is_gpu() const = 0;
  virtual std::string description() const = 0;
  virtual std::uint32_t clients() const = 0;
  virtual Buffers buffers(unsigned slot) = 0;
  // Begins to sum the slot's a and b into its c.
  virtual void start(unsigned slot, const Window& window) = 0;
  // Returns when c is ready.
  virtual void finish(unsigned slot) = 0;
  // The buffer of tiles of the window last started, once that has finished. Only for a plan with tiles.
  virtual const char* tiles(unsigned slot) = 0;

  DeviceSeconds seconds;
};

std::unique_ptr<Device> open_cpu(const Plan& plan, Workers& workers);
// Throws Failure with the reason if no GPU can be used.
std::unique_ptr<Device> open_gpu(const Plan& plan);

// The CPU's fast path.
void sum_direct(Workers& workers, Type type, std::size_t elements, const void* a, const void* b, void* c);

}  // namespace matsum
