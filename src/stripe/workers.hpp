#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace cjs::stripe {

// How many CPUs this process may use.
unsigned available_cpus();

// Threads that stay, since a window is summed in about the time it takes to start a few.
class Workers {
 public:
  using Task = std::function<void(unsigned worker)>;

  explicit Workers(unsigned count);
  ~Workers();

  unsigned count() const { return count_; }
  // Runs the task once for each worker, the caller being worker 0. Throws what one of them threw.
  void run(const Task& task);

 private:
  void serve(unsigned worker);
  void perform(unsigned worker);
  void stop();

  const unsigned count_;
  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  const Task* task_ = nullptr;
  std::uint64_t round_ = 0;
  unsigned busy_ = 0;
  bool stopping_ = false;
  std::exception_ptr error_;
  std::vector<std::thread> threads_;
};

}  // namespace cjs::stripe
