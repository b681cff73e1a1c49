#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/text.hpp"
#include "test/simulation/history.hpp"

namespace cjs::simulation {
namespace {

constexpr const char* kUsage = R"(usage:
  simulate jobs COUNT [FIRST_SEED]   check the promises in so many job histories
  simulate seed SEED [SAFEGUARD]     replay one seed, printing every step
  simulate without SAFEGUARD         succeed if, with it left out, a script is seen to start twice
A safeguard is revocation, read-back or commit-first.
)";
constexpr std::uint64_t kSeedsToFindADoubleStart = 100'000;

std::optional<Without> safeguard_named(const std::string& name) {
  if (name == "revocation") return Without::revocation;
  if (name == "read-back") return Without::read_back;
  if (name == "commit-first") return Without::commit_first;
  return std::nullopt;
}

int report(const History& history, std::uint64_t seed) {
  for (const auto& [promise, how] : history.broken) fmt::print("seed {}, {}\n", seed, how);
  return history.broken.empty() ? 0 : 1;
}

int check_jobs(JobStore& store, std::size_t wanted, std::uint64_t first_seed) {
  Tally tally;
  std::uint64_t seed = first_seed;
  std::size_t jobs = 0;
  for (; jobs < wanted; ++seed) {
    const History history = run_history(seed, store, Without::nothing, false, tally);
    if (report(history, seed) != 0) {
      fmt::print("to replay it: simulate seed {}\n", seed);
      return 1;
    }
    jobs += history.jobs;
  }
  for (const auto& [what, count] : tally) fmt::print("{:>10} {}\n", count, what);
  fmt::print("every promise held in {} job histories (seeds {} to {})\n", jobs, first_seed, seed - 1);
  return 0;
}

int find_double_start(JobStore& store, Without without) {
  Tally tally;
  for (std::uint64_t seed = 1; seed <= kSeedsToFindADoubleStart; ++seed) {
    const History history = run_history(seed, store, without, false, tally);
    if (!history.broken.contains(Promise::once)) continue;
    report(history, seed);
    return 0;
  }
  fmt::print("no script started twice: the simulation has gone blind\n");
  return 1;
}

int simulate(std::vector<std::string> words) {
  const bool too_many = words.size() > 3;
  words.resize(3);
  JobStore store(":memory:");
  const std::int64_t number = parse_integer(words[1]).value_or(0);
  if (too_many) words[0].clear();
  if (words[0] == "jobs" && number > 0 && (words[2].empty() || parse_integer(words[2]))) {
    return check_jobs(store, number, parse_integer(words[2]).value_or(1));
  }
  if (words[0] == "seed" && number > 0 && (words[2].empty() || safeguard_named(words[2]))) {
    Tally tally;
    return report(run_history(number, store, safeguard_named(words[2]).value_or(Without::nothing), true, tally),
                  number);
  }
  if (const auto without = safeguard_named(words[1]); words[0] == "without" && without) {
    return find_double_start(store, *without);
  }
  fmt::print(stderr, "{}", kUsage);
  return 2;
}

}  // namespace
}  // namespace cjs::simulation

int main(int argc, char** argv) { return cjs::simulation::simulate({argv + 1, argv + argc}); }
