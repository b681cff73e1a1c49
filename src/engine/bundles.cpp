// Subjobs that share a directory. Each has a race of its own, and what they want done alike is done once for all.
#include <algorithm>
#include <ranges>

#include "engine/packs.hpp"
#include "race/evidence.hpp"

namespace cjs::engine {
namespace {

constexpr Seconds kSlowToEnd = 2;
constexpr Seconds kSlowToMakeWay = 5;

// In the order in which they run. Some may have left.
const std::vector<Token>& members_beside(const State& state, Token token) {
  return state.bundles.at(name_of_copy(state.copy(token)->run.directory)).members;
}

// Of those that have yet to be collected.
std::optional<Token> last_begun(const State& state, const std::vector<Token>& members) {
  for (auto token = members.rbegin(); token != members.rend(); ++token) {
    const race::Copy* copy = state.copy(*token);
    if (copy != nullptr && copy->is_live() && copy->run.seen.runs > 0) return *token;
  }
  return std::nullopt;
}

}  // namespace

void find_bundles(State& state) {
  for (const auto& [id, job] : state.jobs.active()) {
    for (const race::Copy& copy : job.race.copies) {
      if (copy.run.is_bundled) state.bundles[name_of_copy(copy.run.directory)].members.push_back({id, copy.serial});
    }
  }
}

std::vector<Token> copies_in(const State& state, const std::string& name) {
  std::vector<Token> tokens;
  if (const auto bundle = state.bundles.find(name); bundle != state.bundles.end()) {
    std::ranges::copy_if(bundle->second.members, std::back_inserter(tokens),
                         [&](Token token) { return state.copy(token) != nullptr; });
  } else if (const auto token = parse_token(state.store_id, name)) {
    const race::Copy* copy = state.copy(*token);
    if (copy != nullptr && name_of_copy(copy->run.directory) == name) tokens.push_back(*token);
  }
  return tokens;
}

std::vector<Token> served_by(const State& state, const Task& task) {
  if (!state.copy(task.token)->run.is_bundled) return {task.token};
  std::vector<Token> tokens;
  std::ranges::copy_if(members_beside(state, task.token), std::back_inserter(tokens), [&](Token token) {
    return is_wanted(state, {token, task.action});
  });
  return tokens;
}

Task task_under_way(const State& state, const std::string& name, race::Action action) {
  if (const auto bundle = state.bundles.find(name); bundle != state.bundles.end()) {
    for (const Token token : bundle->second.members) {
      const auto task = state.tasks.find({token, action});
      if (task != state.tasks.end() && task->second.busy) return task->first;
    }
  }
  return {parse_token(state.store_id, name).value(), action};
}

bool stands_for_bundle(const State& state, const Task& task) {
  const std::vector<Token>& members = members_beside(state, task.token);
  const auto wants_it = [&](Token token) { return is_wanted(state, {token, task.action}); };
  if (task.action != race::Action::collect) return *std::ranges::find_if(members, wants_it) == task.token;
  // The directory comes home once nothing can be written there any more.
  const auto is_ready = [&](Token token) {
    const race::Copy* copy = state.copy(token);
    return copy == nullptr || !copy->is_live() || wants_it(token);
  };
  const auto last = last_begun(state, members);
  return (last ? *last : *std::ranges::find_if(members, wants_it)) == task.token &&
         std::ranges::all_of(members, is_ready);
}

bool can_leave_bundle(const State& state, Token token) {
  const auto claim = [&](Token one) {
    const race::Copy& copy = *state.copy(one);
    return std::tuple(copy.is_live() || !copy.allocation.cancelled, copy.run.kept, copy.run.collected, one);
  };
  const std::vector<Token>& members = members_beside(state, token);
  return std::any_of(members.rbegin(), members.rend(),
                     [&](Token other) { return state.copy(other) != nullptr && claim(other) > claim(token); });
}

std::vector<Token> earlier_in_bundle(const State& state, Token token) {
  if (!state.copy(token)->run.is_bundled) return {};
  std::vector<Token> earlier = served_by(state, {token, race::Action::collect});
  std::erase(earlier, token);
  return earlier;
}

void see_to_bundles(Turn& turn) {
  State& state = turn.state;
  std::erase_if(state.bundles,
                [&](const auto& one) { return one.second.busy.empty() && copies_in(state, one.first).empty(); });
  for (const auto& [name, bundle] : state.bundles) {
    const auto last = last_begun(state, bundle.members);
    if (!last) continue;
    const race::Copy& copy = *state.copy(*last);
    const Seconds lasted = turn.now.wall - state.jobs.active().at(last->job).run_began;
    const bool is_over = copy.phase == race::Phase::ended || copy.run.seen.exit || race::has_left_scheduler(copy);
    if (lasted >= kSlowToEnd && !earlier_in_bundle(state, *last).empty()) collect_so_far(turn, last->job);
    if (!is_over && (lasted < kSlowToMakeWay || state.placing.parked)) continue;
    turn.edit([&, &members = bundle.members](JobTable::Edit& change) {
      for (const Token token : members) {
        const race::Copy* next = state.copy(token);
        if (next != nullptr && next->is_waiting() && !next->unwanted)
          change.apply(token.job, race::GiveUp{token.serial});
      }
    });
  }
}

}  // namespace cjs::engine
