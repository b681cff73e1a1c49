#include "stripe/workers.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace cjs::stripe {

unsigned available_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

Workers::Workers(unsigned count) : count_(count) {
  try {
    for (unsigned worker = 1; worker < count; ++worker) threads_.emplace_back(&Workers::serve, this, worker);
  } catch (...) {
    stop();
    throw;
  }
}

Workers::~Workers() { stop(); }

void Workers::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  started_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::run(const Task& task) {
  {
    const std::lock_guard lock(mutex_);
    task_ = &task;
    busy_ = count_;
    ++round_;
  }
  started_.notify_all();
  perform(0);
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [this] { return busy_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Workers::serve(unsigned worker) {
  for (std::uint64_t done = 0;; ++done) {
    {
      std::unique_lock lock(mutex_);
      started_.wait(lock, [&] { return stopping_ || round_ > done; });
      if (stopping_) return;
    }
    perform(worker);
  }
}

void Workers::perform(unsigned worker) {
  std::exception_ptr error;
  try {
    (*task_)(worker);
  } catch (...) {
    error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  if (error) error_ = error;
  if (--busy_ == 0) finished_.notify_one();
}

}  // namespace cjs::stripe
