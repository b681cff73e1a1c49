#include "simulated_lab.hpp"

namespace cjs::pipeline {
namespace {

void add_random_run(SimulatedLab& lab, int items) {
  auto& random = lab.random;
  Spec spec = SimulatedLab::spec_of(1 + random() % 4, 1 + random() % 2);
  spec.buffer = 1 + random() % 3;
  spec.watch = random() % 4 == 0;
  std::vector<Millis> costs;
  for (Segment& segment : spec.segments) {
    if (random() % 4 == 0) segment.pinned = {lab.names[random() % lab.names.size()]};
    costs.push_back(static_cast<Millis>(50 + random() % 2000));
  }
  lab.start(spec, costs, items);
}

}  // namespace

TEST_CASE("whatever breaks, each item is delivered once or, if it always fails, set aside") {
  constexpr int kItems = 12;
  const unsigned seed = GENERATE(range(0U, 60U));
  CAPTURE(seed);
  SimulatedLab lab(static_cast<int>(1 + seed % 6), seed);
  auto& random = lab.random;
  const int runs = static_cast<int>(1 + random() % 3);
  for (int run = 0; run < runs; ++run) add_random_run(lab, kItems);
  for (auto& [name, pc] : lab.board.pcs) pc.slots = static_cast<std::int64_t>(1 + random() % 3);
  lab.failing_moves_in_100 = 4;
  lab.fails = [](const StepOnPc& spot) { return spot.step.item % 11 == 0; };
  for (int fault = 0; fault < 12; ++fault) {
    const auto at = static_cast<Millis>(random() % 40'000);
    const std::string name = lab.names[random() % lab.names.size()];
    lab.slowness[name] = static_cast<Millis>(1 + random() % 3);
    lab.after(at, [&lab, name, fault] { fault % 6 == 0 ? lab.crash() : lab.switch_off(name); });
    lab.after(at + 1 + static_cast<Millis>(random() % 8000), [&lab, name] { lab.switch_on(name); });
  }
  lab.finish();
  for (ItemId item = 1; item <= runs * kItems; ++item) {
    REQUIRE(lab.deliveries[item] == (item % 11 == 0 ? 0 : 1));
    REQUIRE(lab.set_aside.contains(item) == (item % 11 == 0));
  }
  for (const auto& [name, pc] : lab.board.pcs) REQUIRE(pc.steps.empty());
}

TEST_CASE("receiving and sending overlap with computing") {
  SimulatedLab lab(4, 1);
  lab.start(SimulatedLab::spec_of(4, 1), {3000, 3000, 3000, 3000}, 30);
  lab.finish();
  CHECK(lab.ends[1] <= 5 * 100 + 4 * 3000 + 29 * 3000);
}

TEST_CASE("a slow segment holds back the ones before it") {
  SimulatedLab lab(2, 1);
  lab.start({.buffer = 3, .segments = {{.pinned = {"pc1"}}, {.pinned = {"pc2"}}}}, {10, 5000}, 40);
  lab.finish();
  CHECK(lab.most_under_way == (3 + kBeyondBuffer) + (3 + 1));  // pc2 has sent its result before pc1 refills
  CHECK(lab.computed_on == std::map<std::string, int>{{"pc1", 40}, {"pc2", 40}});
}

TEST_CASE("PCs move to the slowest segment") {
  SimulatedLab lab(8, 1);
  lab.start(SimulatedLab::spec_of(4, 2), {1000, 4000, 1000, 2000}, 100);
  std::vector<int> split(4);
  lab.after(30'000, [&] {
    for (const auto& [name, pc] : lab.board.pcs) ++split.at(*pc.parts.at(1).segments.begin());
  });
  lab.finish();
  CHECK(split == std::vector{1, 4, 1, 2});
  CHECK(lab.ends[1] < (8500 + 99'000) * 105 / 100);
}

TEST_CASE("a fast PC takes more items, and the run does not end waiting for a slow one") {
  SimulatedLab lab(2, 1);
  lab.slowness["pc2"] = 10;
  lab.start(SimulatedLab::spec_of(1, 2), {1000}, 55);
  lab.finish();
  CHECK(lab.computed_on["pc2"] <= 5);
  CHECK(lab.ends[1] < 52'000);
}

TEST_CASE("all slots are kept busy, and a larger PC takes its share") {
  const Millis cost = GENERATE(100, 5000);
  SimulatedLab lab(3, 1);
  lab.hop = 20;
  lab.board.pcs["pc1"].slots = 2;
  lab.board.pcs["pc2"].slots = 4;
  lab.board.pcs["pc3"].slots = 10;
  lab.start(SimulatedLab::spec_of(1, 3), {cost}, 16 * 12);
  lab.finish();
  CHECK(lab.ends[1] <= 13 * cost + 2 * lab.hop);
}

TEST_CASE("a PC that has a person, or that no account pays for, is given nothing") {
  SimulatedLab lab(3, 1);
  lab.board.pcs["pc1"].is_attended = true;
  lab.board.runs.at(lab.start(SimulatedLab::spec_of(1, 3), {1000}, 5)).unfunded = {"pc2"};
  lab.finish();
  CHECK(lab.computed_on == std::map<std::string, int>{{"pc3", 5}});
}

TEST_CASE("runs share a pool that is too small evenly") {
  SimulatedLab lab(4, 1);
  lab.start(SimulatedLab::spec_of(2, 2), {1000, 1000}, 30);
  lab.start(SimulatedLab::spec_of(2, 2), {1000, 1000}, 30);
  lab.finish();
  CHECK(lab.ends[1] < 33'000);
  CHECK(lab.ends[2] < 33'000);
}

TEST_CASE("a PC on which everything fails costs no item") {
  SimulatedLab lab(3, 1);
  lab.fails = [](const StepOnPc& spot) { return spot.pc == "pc1"; };
  lab.start(SimulatedLab::spec_of(2, 1), {1000, 1000}, 40);
  lab.finish();
  CHECK(lab.deliveries.size() == 40);
  CHECK(lab.computed_on["pc1"] < 12);
}

TEST_CASE("after a night's end, only what was being computed is computed again") {
  SimulatedLab lab(4, 1);
  lab.start(SimulatedLab::spec_of(4, 1), {1000, 1000, 1000, 4000}, 30);
  lab.after(30'500, [&] { std::ranges::for_each(lab.names, [&](const auto& name) { lab.switch_off(name); }); });
  lab.after(90'000, [&] { std::ranges::for_each(lab.names, [&](const auto& name) { lab.switch_on(name); }); });
  lab.finish();
  CHECK(lab.computations <= 4 * 30 + 4);
}

TEST_CASE("a PC is lent to rerunnable jobs while its run has no items") {
  SimulatedLab lab(2, 1);
  lab.start({.watch = true, .segments = {{}}}, {1000}, 1);
  const Pc& pc = lab.board.pcs["pc1"];
  lab.after(500, [&] { CHECK(lending(lab.board, pc, lab.time) == Lending::working); });
  lab.finish();
  CHECK(lending(lab.board, pc, lab.time) == Lending::waiting);
  CHECK(lending(lab.board, pc, lab.time + 5000) == Lending::rerunnable_jobs);
  CHECK(lending(lab.board, lab.board.pcs["pc2"], lab.time) == Lending::free);
}

}  // namespace cjs::pipeline
