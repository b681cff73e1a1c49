// A simulated process is a coroutine. Between two of its steps anything else may happen, its own death included.
#pragma once

#include <coroutine>
#include <utility>

namespace cjs::simulation {

inline constexpr std::suspend_always kStep;

class Process {
 public:
  struct promise_type {
    Process get_return_object() { return Process(std::coroutine_handle<promise_type>::from_promise(*this)); }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { throw; }
  };

  Process() = default;
  explicit Process(std::coroutine_handle<> handle) : handle_(handle) {}
  Process(Process&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Process& operator=(Process other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Process() {
    if (handle_) handle_.destroy();
  }

  bool is_running() const { return handle_ && !handle_.done(); }
  // Whether there is more to do after this step.
  bool step() {
    handle_.resume();
    return is_running();
  }

 private:
  std::coroutine_handle<> handle_;
};

}  // namespace cjs::simulation
