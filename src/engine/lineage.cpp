// Notices a store that has been copied, or has gone back in time, and holds the jobs that may have run without it.
//
// Each core has a random epoch, and counts its commits. It leaves both as a mark in every spool that it works in, and
// brings the count up to date with whatever it changes there. A mark that the store does not know, or that is ahead of
// it, was left by another copy of the store. Where the driver sees that the store has been moved, its jobs wait until
// every cluster has shown that nothing else has happened.
#include <algorithm>

#include "base/text.hpp"
#include "engine/turn.hpp"

namespace cjs::engine {
namespace {

// A spool that is no longer configured has not shown its marks. The job may have run in any that it was accepted under,
// that it has a copy in, or that was configured when the store was left.
bool has_all_its_clusters(State& state, const Job& job) {
  const auto is_configured = [&](const Entries& then) {
    return missing_clusters(then, *state.configuration.entries).empty();
  };
  const auto is_in_view = [&](const race::Copy& copy) {
    return state.cluster_of(copy) && !state.cluster_of(copy)->is_former;
  };
  return is_configured(state.accepted_under(job)) &&
         is_configured(state.entries_named(state.store.setting("left under"))) &&
         std::ranges::all_of(job.race.copies, is_in_view);
}

// Returns whether there was any job.
bool set_frozen(Turn& turn, bool frozen) {
  const std::vector<JobId> ids = turn.state.store.unfinished_up_to(turn.state.lineage.inherited_number);
  turn.edit([&](JobTable::Edit& change) {
    for (const JobId id : ids) {
      // Nobody could release a runner, and all that it can do is run what has been offered.
      if (is_runner(id)) {
        change.job(id).race.is_shared = true;
        continue;
      }
      if (frozen || has_all_its_clusters(turn.state, change.job(id))) change.apply(id, race::Freeze{frozen});
      if (!frozen && change.job(id).held) change.apply(id, race::Withdraw{});  // a frozen race had put that off
    }
  });
  return !ids.empty();
}

// Stores that share a branch have not yet noticed each other.
void start_branch(State& state) {
  state.lineage.branch = state.lineage.epoch + (state.lineage.branch.starts_with(state.lineage.epoch) ? "-2" : "");
  state.store.set_setting("branch", state.lineage.branch);
}

void set_lineage(State& state, const std::string& doubt) {
  state.store.set_setting("lineage", doubt);
  state.lineage.is_unchecked = doubt == "unchecked";
}

}  // namespace

void on(Turn& turn, const Started& event) {
  State& state = turn.state;
  state.store.set_setting("id", state.store_id);
  state.store.set_setting("epoch " + state.lineage.epoch, "0");
  state.lineage.branch = state.store.setting("branch");
  state.lineage.is_unchecked = state.store.setting("lineage") == "unchecked";
  if (state.lineage.branch.empty() || event.moved) start_branch(state);
  if (!event.moved) return;
  turn.log("the state directory has been moved, copied or restored");
  if (!state.lineage.is_unchecked) state.store.set_setting("left under", state.store.setting("last configuration"));
  // A core that was copied while it ran may still be running, and may not have left its next mark yet.
  const bool may_be_a_move = event.was_stopped && state.store.setting("lineage") != "forked";
  if (set_frozen(turn, true)) set_lineage(state, may_be_a_move ? "unchecked" : "forked");
}

Mark mark_of(const State& state) {
  return {state.lineage.epoch, state.lineage.commits, state.last_number, state.lineage.branch};
}

void read_marks(Turn& turn, Cluster& cluster, const std::vector<Mark>& marks) {
  State& state = turn.state;
  for (const Mark& mark : marks) {
    if (mark.epoch == state.lineage.epoch) continue;
    if (parse_integer(state.store.setting("epoch " + mark.epoch)).value_or(-1) >= mark.commits) {
      cluster.to_tidy.old_marks.push_back(mark.epoch);
    } else if (state.store.setting("other branch " + mark.branch).empty()) {
      turn.log(cluster.config->name + ": another copy of this state directory, or a later one, has worked there");
      if (mark.branch == state.lineage.branch) start_branch(state);
      state.store.set_setting("other branch " + mark.branch, "seen");
      state.last_number = std::max(state.last_number, std::min<std::int64_t>(mark.last_number, INT32_MAX));
      state.store.set_setting("last_number", std::to_string(state.last_number));
      set_lineage(state, "forked");
      set_frozen(turn, true);
    }
  }
  state.lineage.checked.insert(cluster.key);
  if (!state.lineage.is_unchecked || !state.configuration.error.empty() || !clusters_to_check(state).empty()) return;
  set_lineage(state, "");
  set_frozen(turn, false);
}

std::vector<std::string> clusters_to_check(const State& state) {
  std::vector<std::string> names;
  if (!state.lineage.is_unchecked) return names;
  for (const auto& [name, entry] : state.configuration.entries->entries) {
    if (!state.lineage.checked.contains(entry.key)) names.push_back(name);
  }
  return names;
}

}  // namespace cjs::engine
