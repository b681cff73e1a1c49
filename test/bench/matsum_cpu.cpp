// What matsum.py loads, to time our sum and a STREAM-style one on the very arrays that NumPy adds.
#include "cuda/device.hpp"
#include "cuda/kernels.hpp"

extern "C" {

matsum::Workers* start_workers(unsigned count) { return new matsum::Workers(count); }
void stop_workers(matsum::Workers* workers) { delete workers; }

void our_add(matsum::Workers* workers, std::size_t count, const float* a, const float* b, float* c) {
  matsum::sum_direct(*workers, matsum::Type{'f', 4}, count, a, b, c);
}

// As STREAM's add: a plain loop, split evenly, and compiled with -O3 for this very processor.
void stream_add(matsum::Workers* workers, std::size_t count, const float* a, const float* b, float* c) {
  workers->run([=](unsigned worker) {
    const matsum::Share share(count, worker, workers->count());
    for (std::size_t i = share.begin; i < share.end; ++i) c[i] = a[i] + b[i];
  });
}
}
