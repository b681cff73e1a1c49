#include "summation.hpp"

namespace matsum {

Pace Summation::advance(Device& device, std::uint64_t count, Dump* dump) {
  const Stopwatch watch;
  Pace pace;
  const std::size_t size = plan_.type.size;
  // A GPU works on one window while the next is loaded.
  const std::size_t lead = device.is_gpu() && dump == nullptr ? 1 : 0;
  std::deque<std::pair<unsigned, Window>> started;
  const auto send_oldest = [&] {
    const auto [slot, window] = started.front();
    started.pop_front();
    device.finish(slot);
    if (dump != nullptr) dump->add(slot, window);
    striper_.send(device.buffers(slot).c, window.elements() * size);
  };
  for (std::uint64_t turn = 0; turn < count && elements_done_ < a_.matrix.elements(); ++turn, ++windows_) {
    const Window window = window_at(a_.matrix, elements_done_, plan_.window_bytes / size, plan_.tile);
    const auto slot = unsigned(turn % plan_.slots);
    load_seconds_ += timed([&] {
      a_.load(workers_, window, plan_.type, device.buffers(slot).a);
      b_.load(workers_, window, plan_.type, device.buffers(slot).b);
    });
    // Until this slot's c has gone out.
    pace.waiting_seconds += timed([&] { striper_.wait(plan_.slots - 1 - started.size()); });
    pace.summing_seconds += timed([&] { device.start(slot, window); });
    started.emplace_back(slot, window);
    if (started.size() > lead) send_oldest();
    elements_done_ += window.elements();
  }
  while (!started.empty()) send_oldest();
  striper_.wait(0);
  pace.seconds = watch.seconds();
  return pace;
}

double Summation::windows_left() const {
  if (elements_done_ == 0) return 0;
  return double(a_.matrix.elements() - elements_done_) / double(elements_done_) * double(windows_);
}

}  // namespace matsum
