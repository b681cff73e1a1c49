#include <fmt/format.h>

#include <cstdio>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "test/simulation/history.hpp"

namespace cjs::simulation {
namespace {

constexpr const char* kUsage = R"(usage:
  simulate histories COUNT [FIRST_SEED]   check the promises, and stop at the first that is broken
  simulate survey COUNT [FIRST_SEED]      the same, but go on and list every seed that fails
  simulate seed SEED                      replay one history, printing every step
)";

int check(std::int64_t first_seed, std::int64_t count, bool goes_on, bool tracing) {
  Tally tally;
  std::int64_t failures = 0;
  for (std::int64_t seed = first_seed; seed < first_seed + count; ++seed) {
    const std::string broken = run_history(seed, tracing, tally);
    if (broken.empty()) continue;
    fmt::print("seed {}: {}\n", seed, broken);
    std::fflush(stdout);
    if (!goes_on) return 1;
    ++failures;
  }
  for (const auto& [what, times] : tally) fmt::print("{:>10} {}\n", times, what);
  fmt::print("every promise held in {} of {} histories, from seed {}\n", count - failures, count, first_seed);
  return failures == 0 ? 0 : 1;
}

int simulate(const std::vector<std::string>& words) {
  const std::int64_t number = words.size() < 2 ? 0 : parse_integer(words[1]).value_or(0);
  const std::int64_t first_seed = words.size() < 3 ? 1 : parse_integer(words[2]).value_or(0);
  if (number > 0 && first_seed > 0 && words.size() <= 3) {
    if (words[0] == "histories" || words[0] == "survey") return check(first_seed, number, words[0] == "survey", false);
    if (words[0] == "seed" && words.size() == 2) return check(number, 1, false, true);
  }
  fmt::print(stderr, "{}", kUsage);
  return 2;
}

}  // namespace
}  // namespace cjs::simulation

int main(int argc, char** argv) { return cjs::simulation::simulate({argv + 1, argv + argc}); }
