#include "race/race.hpp"

#include <algorithm>
#include <utility>

namespace cjs::race {
namespace {

constexpr const char* kVanished =
    "its copy left the queue without starting (was it deleted there, or can the nodes not see the spool?)";

Copy* copy_of(Race& race, int serial) { return const_cast<Copy*>(race.find(serial)); }

// One listing can miss a job that is moving between queues or servers. One that is known to be ending needs no second.
constexpr int kMissesToBeGone = 2;
bool has_left_scheduler(const Copy& copy) {
  return copy.misses >= (copy.seen.exit || copy.cancelled ? 1 : kMissesToBeGone);
}

// A purge takes the verdict before the later records, and anyone may then write `lose` in its place.
bool has_go(const Sight& sight) { return sight.verdict == Verdict::go || !sight.taken_by.empty() || sight.runs > 0; }

bool is_claiming(const Copy& copy) { return copy.is_waiting() && copy.claimed_at != 0 && !copy.unwanted; }

// Only for a copy whose script cannot begin any more.
void drop(Race& race, Copy& copy) {
  if (copy.phase == Phase::preparing || copy.misses >= kMissesToBeGone) copy.cancelled = true;
  copy.phase = Phase::over;
  if (race.holder == copy.serial) race.holder = 0;
}

void drop_failed(Race& race, Copy& copy, const std::string& why) {
  if (!copy.unwanted && ++race.failed_starts[copy.cluster] >= kMaxFailedStarts) {
    race.refusals[copy.cluster] = "the job failed to start " + std::to_string(kMaxFailedStarts) + " times: " + why;
  }
  drop(race, copy);
}

void give_up(Race& race, Copy& copy) {
  if (!copy.is_waiting()) return;
  copy.unwanted = true;
  if (race.holder != copy.serial || copy.phase == Phase::preparing) drop(race, copy);
}

void give_up_all(Race& race, int except = 0) {
  for (Copy& copy : race.copies) {
    if (copy.serial != except) give_up(race, copy);
  }
}

void lose_track(Race& race, Copy& copy) {
  copy.retired = true;  // whatever the purge has left may be part of a result
  drop(race, copy);
  race.outcome = race.rerun ? Outcome::none : Outcome::unknown;
  give_up_all(race);
}

void on_missing(Race& race, Copy& copy) {
  if (race.holder != copy.serial) return drop(race, copy);
  copy.seen.present = false;
  // Otherwise the scheduler's next listing decides.
  if (copy.phase == Phase::ended || copy.remote_id.empty() || has_left_scheduler(copy)) lose_track(race, copy);
}

// Records only accumulate, so of two looks the later one shows no less.
bool is_older(const Sight& sight, const Sight& other) {
  const auto progress = [](const Sight& of) { return 2 * of.runs + (of.exit ? 1 : 0) + (of.taken_by.empty() ? 0 : 1); };
  return progress(sight) < progress(other);
}

void on_go(Race& race, Copy& copy, const Seen& event) {
  const Sight& sight = event.sight;
  copy.phase = Phase::won;
  give_up_all(race, copy.serial);
  // Of a copy that was submitted twice, the job to watch is the one that got in.
  if (!sight.taken_by.empty() && sight.taken_by != copy.remote_id) {
    copy.remote_id = sight.taken_by;
    copy.misses = 0;
    copy.cancelled = false;
  }
  if (!is_older(sight, copy.seen)) copy.seen = sight;

  const auto& exit = copy.seen.exit;
  if (exit && exit->cause == Exit::Cause::unstarted) {
    drop_failed(race, copy, "its files could not be set up (is the quota full?)");
  } else if (exit && (exit->cause != Exit::Cause::interrupted || copy.cancelled)) {
    copy.phase = Phase::ended;
    copy.cancelled = true;
  } else if (event.after_seal && has_left_scheduler(copy) && !sight.taken_by.empty()) {
    copy.phase = Phase::ended;
    // After one miss it may yet be on its way back into the queue, so it is cancelled before it is collected.
    copy.cancelled = copy.cancelled || copy.misses >= kMissesToBeGone;
  }
}

struct Handler {
  Race& race;

  void operator()(const Place& event) const {
    if (!race.is_open()) return;
    race.copies.push_back({++race.last_serial, event.cluster, event.directory, event.now});
    race.unattended = event.unattended;
  }

  void operator()(const GiveUp& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || !copy->is_waiting()) return;
    if (event.refusal && !copy->unwanted) race.refusals[copy->cluster] = *event.refusal;
    give_up(race, *copy);
  }

  void operator()(const Withdraw& /*event*/) const {
    give_up_all(race);
    race.refusals.clear();
    race.failed_starts.clear();
  }

  void operator()(const Park& /*event*/) const {
    race.unattended = true;
    const Copy* holder = race.find(race.holder);
    if (holder != nullptr && holder->phase == Phase::queued && holder->entrusted && !holder->unwanted) {
      give_up_all(race, race.holder);
    }
  }

  void operator()(const Delete& /*event*/) const {
    race.deleted = true;
    race.rerun = false;
    give_up_all(race);
  }

  void operator()(const Rerun& /*event*/) const {
    if (race.deleted) return;
    if (race.outcome == Outcome::unknown) race.outcome = Outcome::none;
    race.rerun = race.winner() != nullptr;
  }

  void operator()(const Prepared& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->phase != Phase::preparing) return;
    copy->phase = Phase::submitting;
    copy->entrusted = event.entrusted;
  }

  void operator()(const Submitted& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr) return;
    if (copy->remote_id.empty()) copy->remote_id = event.remote_id;
    if (copy->phase != Phase::submitting) return;
    copy->phase = Phase::queued;
    copy->submitted_once = event.first_try;
  }

  void operator()(const Seen& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->phase == Phase::preparing || !copy->is_live()) return;
    const Sight& sight = event.sight;
    if (!sight.present) return on_missing(race, *copy);
    if (copy->phase == Phase::ended) return;
    copy->seen.present = true;
    copy->entrusted = copy->entrusted || sight.entrusted;
    if (!sight.claimed_by.empty() && copy->claimed_at == 0) {
      copy->claimed_at = std::max<std::int64_t>(event.now, 1);
      if (copy->remote_id.empty()) copy->remote_id = sight.claimed_by;
      copy->phase = std::max(copy->phase, Phase::queued);
    }
    if (sight.sealed) return drop_failed(race, *copy, kVanished);
    if (has_go(sight)) return on_go(race, *copy, event);
    if (sight.verdict != Verdict::lose) return;
    if (sight.lacked_inputs) return drop_failed(race, *copy, "its inputs were missing on the compute node");
    event.after_seal ? drop_failed(race, *copy, kVanished) : drop(race, *copy);
  }

  void operator()(const Listed& event) const {
    Copy* copy = copy_of(race, event.before.serial);
    if (copy == nullptr || !copy->is_live() || copy->phase == Phase::ended) return;
    // A winner can lack an id, if the reply to its submission was lost; the listing then goes by its token.
    if (event.before.phase < Phase::queued || copy->remote_id != event.before.remote_id) return;
    copy->misses = event.as == Listed::As::absent ? copy->misses + 1 : 0;
    if (copy->seen.present) {
      if (has_left_scheduler(*copy) && race.holder != copy->serial) drop_failed(race, *copy, kVanished);
    } else if (event.as == Listed::As::waiting && !event.before.seen.present) {
      // Still waiting after its directory had gone: it never began, or it was requeued and is due to run again.
      const bool may_run_again = copy->submitted_once && (race.rerunnable || copy->phase != Phase::won);
      may_run_again ? drop(race, *copy) : lose_track(race, *copy);
    } else if (has_left_scheduler(*copy)) {
      lose_track(race, *copy);
    }
  }

  void operator()(const Cancelled& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || (event.remote_id && *event.remote_id != copy->remote_id)) return;
    copy->cancelled = true;
    if (copy->phase == Phase::won && copy->seen.exit) copy->phase = Phase::ended;
  }

  void operator()(const Collected& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->phase != Phase::ended) return;
    const bool evicted = copy->seen.exit && copy->seen.exit->cause == Exit::Cause::evicted;
    const bool again = !race.deleted && (race.rerun || (evicted && race.rerunnable));
    race.outcome = again ? Outcome::none : Outcome::collected;
    copy->claimed_at = 0;  // the winner's wait is not a loss
    drop(race, *copy);
  }

  void operator()(const Retired& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->is_live() || copy->retired) return;
    copy->retired = true;
    if (copy->claimed_at != 0) race.gate_seconds += std::max<std::int64_t>(0, event.now - copy->claimed_at);
  }
};

void choose_holder(Race& race) {
  const auto claimant = std::ranges::find_if(race.copies, is_claiming);
  if (Copy* holder = copy_of(race, race.holder)) {
    if (claimant == race.copies.end() || holder->phase != Phase::preparing) return;
    drop(race, *holder);
  }
  if (claimant != race.copies.end()) {
    race.holder = claimant->serial;
  } else if (race.unattended) {
    const Copy* furthest = nullptr;
    for (const Copy& copy : race.copies) {
      if (copy.is_waiting() && (furthest == nullptr || copy.phase > furthest->phase)) furthest = &copy;
    }
    if (furthest != nullptr) race.holder = furthest->serial;
  }
}

std::optional<Action> action_for_holder(const Race& race, const Copy& copy) {
  if (copy.seen.present && has_left_scheduler(copy)) return Action::seal;
  if (copy.phase == Phase::won || !copy.seen.present) {
    return (race.deleted || race.rerun) && !copy.cancelled ? std::optional(Action::cancel) : std::nullopt;
  }
  if (is_claiming(copy)) return Action::grant;
  if (copy.unwanted || std::ranges::any_of(race.copies, is_claiming)) return Action::revoke;
  if (race.unattended && !copy.entrusted) return Action::entrust;
  return std::nullopt;
}

}  // namespace

const Copy* Race::find(int serial) const {
  const auto found = std::ranges::find(copies, serial, &Copy::serial);
  return found == copies.end() ? nullptr : &*found;
}

const Copy* Race::winner() const {
  const Copy* copy = find(holder);
  return copy != nullptr && !copy->is_waiting() ? copy : nullptr;
}

bool Race::has_live_copy() const { return std::ranges::any_of(copies, &Copy::is_live); }

void apply(Race& race, const Event& event) {
  std::visit(Handler{race}, event);
  if (race.holder == 0) race.rerun = false;
  choose_holder(race);
  std::erase_if(race.copies, [](const Copy& copy) { return !copy.is_live() && copy.retired && copy.cancelled; });
}

std::vector<Effect> effects(const Race& race) {
  std::vector<Effect> wanted;
  for (const Copy& copy : race.copies) {
    const auto want = [&](Action action) { wanted.push_back({action, copy.serial}); };
    if (copy.phase == Phase::preparing) {
      want(Action::prepare);
    } else if (copy.phase == Phase::ended) {
      want(copy.cancelled ? Action::collect : Action::cancel);
    } else if (copy.phase == Phase::over) {
      if (!copy.retired) want(Action::retire);
      if (!copy.cancelled) want(Action::cancel);
    } else {
      if (copy.phase == Phase::submitting && !copy.unwanted) want(Action::submit);
      if (race.holder != copy.serial) continue;
      if (const auto action = action_for_holder(race, copy)) want(*action);
    }
  }
  return wanted;
}

}  // namespace cjs::race
