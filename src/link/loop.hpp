// The two threads that move the bytes of all links. Asio is slow to compile, so only loop.cpp includes it.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <vector>

namespace cjs {

// Ends when any of the descriptors is ready, or at the limit. It makes them non-blocking.
struct Wait {
  std::chrono::milliseconds limit{};
  std::vector<int> to_read;
  int to_write = -1;  // if any, one of `to_read`
};

// Must not block or throw. Returns what to wait for before the next call, or nothing when its work is over.
using LoopStep = std::function<std::optional<Wait>()>;

// Calls `step` again and again, always on the same thread. Returns a function with which any thread cuts a wait short.
std::function<void()> run_on_loop(LoopStep step);
bool is_loop_thread();

// Blocks the calling thread, as a login may.
void wait_here(const Wait& wait);

}  // namespace cjs
