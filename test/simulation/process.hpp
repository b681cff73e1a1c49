// A simulated process is a coroutine. While it pauses anything else may happen, its own death included.
#pragma once

#include <coroutine>
#include <cstdint>
#include <utility>

namespace cjs::simulation {

using Milliseconds = std::int64_t;

// `co_yield delay` pauses, and `co_await process` runs another to its end.
class Process {
 public:
  struct promise_type {
    Milliseconds pause = 0;
    Process* awaited = nullptr;

    Process get_return_object() { return Process(Handle::from_promise(*this)); }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(Milliseconds delay) {
      pause = delay;
      return {};
    }
    static void return_void() {}
    static void unhandled_exception() { throw; }
  };
  using Handle = std::coroutine_handle<promise_type>;

  Process() = default;
  explicit Process(Handle handle) : handle_(handle) {}
  Process(Process&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Process& operator=(Process other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Process() {
    if (handle_) handle_.destroy();
  }

  // Runs until the next pause, and returns its length; -1 at the end.
  Milliseconds step() {
    while (handle_ && !handle_.done()) {
      promise_type& promise = handle_.promise();
      if (promise.awaited != nullptr) {
        if (const Milliseconds pause = promise.awaited->step(); pause >= 0) return pause;
        promise.awaited = nullptr;
      }
      handle_.resume();
      if (!handle_.done() && promise.awaited == nullptr) return promise.pause;
    }
    return -1;
  }

  static bool await_ready() { return false; }
  void await_suspend(Handle caller) { caller.promise().awaited = this; }
  static void await_resume() {}

 private:
  Handle handle_;
};

}  // namespace cjs::simulation
