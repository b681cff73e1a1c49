// --device auto, with test doubles for the GPU. They show what is chosen and that the bytes are right, and no speed.
#include <catch2/catch.hpp>
#include <filesystem>
#include <map>

#include "cuda/summation.hpp"
#include "stripe/reader.hpp"

namespace matsum {
namespace {

using Catch::Contains;

struct ScriptedTrial : Trial {
  Pace sum(bool on_gpu, std::uint64_t windows) override {
    const std::uint64_t now = std::min(windows, left);
    (on_gpu ? gpu_windows : cpu_windows) += now;
    left -= now;
    return on_gpu ? gpu : cpu;
  }
  double windows_left() const override { return double(left); }
  void start_gpu() override {
    was_started = true;
    if (!has_gpu) throw Failure("no driver");
  }

  std::uint64_t left = 1000;
  Pace cpu{0.4, 0.16, 0};
  Pace gpu{0.3, 0, 0};
  bool has_gpu = true;
  bool was_started = false;
  std::uint64_t cpu_windows = 0;
  std::uint64_t gpu_windows = 0;
};

TEST_CASE("auto goes on with the device that was faster") {
  ScriptedTrial trial;
  SECTION("the GPU") {
    CHECK(sum_on_faster_device(trial).empty());
    CHECK(trial.cpu_windows == trial_windows);
  }
  SECTION("the CPU") {
    trial.gpu.seconds = 0.5;
    CHECK_THAT(sum_on_faster_device(trial), Contains("0.5") && Contains("0.4"));
    CHECK(trial.gpu_windows == trial_windows);
  }
  SECTION("the only one") {
    trial.has_gpu = false;
    CHECK(sum_on_faster_device(trial) == "no driver");
  }
  CHECK(trial.cpu_windows + trial.gpu_windows == 1000);
}

TEST_CASE("auto starts no GPU that could not make up for its start") {
  ScriptedTrial trial;
  SECTION("a small sum") { trial.left = 60; }
  SECTION("slow servers") { trial.cpu.waiting_seconds = 0.2; }
  CHECK_THAT(sum_on_faster_device(trial), Contains("could not save"));
  CHECK((!trial.was_started && trial.left == 0));
}

// As late as a GPU may be: a slot's operands are read, and its sum is written, only when it is waited for.
class LateDevice : public Device {
 public:
  LateDevice(const Plan& plan, Workers& workers)
      : plan_(plan), workers_(workers), memory_(plan.window_bytes * 3 * plan.slots) {}
  bool is_gpu() const override { return true; }
  std::string description() const override { return "a test double"; }
  std::uint32_t clients() const override { return 1; }
  Buffers buffers(unsigned slot) override {
    char* a = &memory_[plan_.window_bytes * 3 * slot];
    return {a, a + plan_.window_bytes, a + 2 * plan_.window_bytes};
  }
  void start(unsigned slot, const Window& window) override {
    elements_[slot] = window.elements();
    std::fill_n(buffers(slot).c, plan_.window_bytes, 'x');
  }
  void finish(unsigned slot) override {
    sum_direct(workers_, plan_.type, elements_[slot], buffers(slot).a, buffers(slot).b, buffers(slot).c);
  }
  const char* tiles(unsigned) override { return nullptr; }

 private:
  Plan plan_;
  Workers& workers_;
  std::vector<char> memory_;
  std::map<unsigned, std::size_t> elements_;
};

TEST_CASE("a sum that changes device on the way has the same bytes") {
  std::string directory = std::filesystem::temp_directory_path() / "cjs-matsum-test.XXXXXX";
  REQUIRE(mkdtemp(directory.data()) != nullptr);
  const auto sum = [&](std::uint64_t windows_a_turn) {
    const Array array{{101, 13}, {'i', 8}};
    const Plan plan{array.type, 400};
    const auto a = generate(array, 1);
    const auto b = generate(array, 2);
    Workers workers(2);
    const auto cpu = open_cpu(plan, workers);
    LateDevice late(plan, workers);
    Striper striper("c", {64, {directory}}, array);
    Summation summation(*a, *b, plan, workers, striper);
    do {
      summation.advance(*cpu, windows_a_turn);
      summation.advance(late, windows_a_turn);
    } while (summation.windows_left() > 0);
    striper.commit();
    std::string bytes;
    Reader reader("c", {directory}, Reader::Parity::always, [](std::size_t, const std::string& fault) { FAIL(fault); });
    while (reader.next_round()) bytes += reader.block(0);
    return bytes;
  };
  const std::string on_cpu_alone = sum(UINT64_MAX);
  CHECK(on_cpu_alone.size() == 101 * 13 * 8);
  CHECK(sum(1) == on_cpu_alone);
  CHECK(sum(7) == on_cpu_alone);
  std::filesystem::remove_all(directory);
}

}  // namespace
}  // namespace matsum
