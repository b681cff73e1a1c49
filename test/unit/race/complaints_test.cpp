#include "race/complaints.hpp"

#include <catch2/catch.hpp>

namespace cjs::race {
namespace {

constexpr std::int64_t kADay = 86'400'000;

// Tries whenever the pause allows. Returns when the refusal became final.
std::int64_t final_after(SubmitResult::Kind kind, Circumstances circumstances) {
  Pause pause;
  circumstances.longest_pause = 60'000;
  while (circumstances.now < kADay && !is_final(pause, {kind, "words"}, circumstances)) circumstances.now = pause.until;
  return std::min(circumstances.now, kADay);
}

}  // namespace

TEST_CASE("a complaint becomes final by repeating, sooner at the prompt and much later for a request taken before") {
  using enum SubmitResult::Kind;
  CHECK(final_after(mistake, {.at_the_prompt = true}) == 500);
  CHECK(final_after(complaint, {.at_the_prompt = true}) == kFinalAtThePromptMs);
  CHECK(final_after(mistake, {}) == kFinalMs);
  CHECK(final_after(complaint, {.taken_before = true, .at_the_prompt = true}) == kFinalIfTakenBeforeMs);
  CHECK(final_after(limit, {}) == kADay);
  CHECK(final_after(trouble, {}) == kADay);
}

TEST_CASE("complaints with other answers between them start anew") {
  Pause pause;
  for (std::int64_t now = 0; now < 10 * kFinalMs; now += 1000) {
    const auto kind = now % 5000 == 0 ? SubmitResult::Kind::trouble : SubmitResult::Kind::complaint;
    CHECK_FALSE(is_final(pause, {kind, "words"}, {now, 1000}));
  }
}

}  // namespace cjs::race
