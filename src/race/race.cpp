#include "race/race.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "race/evidence.hpp"

namespace cjs::race {
namespace {

constexpr const char* kVanished =
    "its copy left the queue without starting (was it deleted there, or can the nodes not see the spool?)";

Copy* copy_of(Race& race, int serial) { return const_cast<Copy*>(race.find(serial)); }

bool is_claiming(const Copy& copy) { return copy.is_waiting() && copy.claimed_at != 0 && !copy.unwanted; }

// A node names its job without the cluster or server that it was moved to.
bool is_same_id(const std::string& id, const std::string& other) {
  return id.substr(0, id.find_first_of(";@")) == other.substr(0, other.find_first_of(";@"));
}

// Only for a copy whose script cannot begin any more.
void drop(Race& race, Copy& copy) {
  if (copy.phase == Phase::preparing || copy.doubt.id_reused) copy.cancelled = true;
  copy.phase = Phase::over;
  if (race.holder == copy.serial) race.holder = 0;
}

// Only what is sure to be the job's or the cluster's own doing `counts` towards a refusal.
void drop_failed(Race& race, Copy& copy, const std::string& why, bool counts, bool for_room = false) {
  if (!copy.unwanted && !race.deleted && !race.rerun && !race.frozen) {
    Setback& setback = race.setbacks[copy.cluster];
    setback = {setback.count + 1, why, for_room};
    if (counts && ++race.failed_starts[copy.cluster] >= kMaxFailedStarts) {
      race.refusals[copy.cluster] = "the job failed to start " + std::to_string(kMaxFailedStarts) + " times: " + why;
    }
  }
  drop(race, copy);
}

void drop_vanished(Race& race, Copy& copy) {
  const bool has_ended = copy.site.state == SiteState::ended;
  const bool has_words = has_ended && !copy.site.words.empty();
  drop_failed(race, copy, kVanished + (has_words ? ": " + copy.site.words : ""), has_ended);
}

void on_lose(Race& race, Copy& copy, const Sight& sight) {
  const auto or_else = [&](const char* words) { return sight.loss_words.empty() ? words : sight.loss_words; };
  switch (sight.loss) {
    case Loss::race:
      return drop(race, copy);
    case Loss::sealed:
      return drop_vanished(race, copy);
    case Loss::inputs:
      return drop_failed(race, copy, "its inputs were missing on the compute node: " + or_else("no reason"), true);
    case Loss::room:
      return drop_failed(race, copy, "its files could not be set up: " + or_else("is the quota full?"), false, true);
    case Loss::impossible:
      return drop_failed(race, copy, or_else("its files cannot be set up"), true);
  }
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
  const bool was_seen_running = copy.seen.runs > 0;
  copy.kept = true;  // whatever comes back may be part of a result
  drop(race, copy);
  if (race.frozen && !was_seen_running) return;
  race.outcome = race.rerun ? Outcome::none : Outcome::unknown;
  give_up_all(race);
}

// A holder whose gate has lost its records: only its scheduler can tell whether the script has yet to begin.
void judge_without_records(Race& race, Copy& copy, const Answered& answer) {
  if (answer.reply == Answered::Reply::never_submitted) {
    copy.cancelled = true;
    return drop(race, copy);
  }
  if (copy.doubt.missing_for < kMissingSeconds) return;
  if (outwaited_its_directory(copy, answer.poll) && !copy.seen.has_job_files) {
    const bool was_requeued = copy.seen.exit && copy.seen.exit->cause == Exit::Cause::interrupted;
    copy.submitted_once && (copy.is_waiting() || was_requeued) ? drop(race, copy) : lose_track(race, copy);
  } else if (has_left_scheduler(copy) && !copy.seen.has_job_files) {
    lose_track(race, copy);
  } else if (has_left_scheduler(copy) || outwaited_its_directory(copy, answer.poll)) {
    copy.phase = Phase::ended;
    copy.cancelled = copy.cancelled || copy.doubt.id_reused;
    give_up_all(race, copy.serial);
  }
}

// Runs only move on, so of two looks the later one shows no less.
bool is_older(const Sight& sight, const Sight& other) {
  const auto progress = [](const Sight& of) {
    return std::tuple(of.runs, of.exit.has_value(), !of.taken_by.empty() || of.runs > 0);
  };
  return progress(sight) < progress(other);
}

void on_go(Race& race, Copy& copy, const Seen& event) {
  const Sight sight = is_older(event.sight, copy.seen) ? copy.seen : event.sight;
  // Of a copy that was submitted twice, the job to watch is the one that got in.
  const bool is_twin = !sight.taken_by.empty() && !is_same_id(sight.taken_by, copy.remote_id);
  if (is_twin) {
    copy.remote_id = sight.taken_by;
    copy.cancelled = copy.was_listed = false;
  }
  // What the scheduler said, it said of an earlier time. An end stays true, unless the script has begun since.
  if (is_twin || sight.runs > copy.seen.runs) copy.doubt = {.unlisted = copy.doubt.unlisted};
  if (is_twin || (is_older(copy.seen, sight) && copy.site.state != SiteState::ended)) copy.site = {SiteState::running};
  const std::int64_t peak = std::max(sight.peak_memory_bytes, copy.seen.peak_memory_bytes);
  copy.seen = sight;
  copy.seen.peak_memory_bytes = peak;
  copy.phase = Phase::won;
  race.holder = copy.serial;  // it is already, unless another copy of the store has chosen
  if (!sight.sealable) give_up_all(race, copy.serial);

  if (sight.exit && (sight.exit->cause != Exit::Cause::interrupted || copy.cancelled)) {
    copy.phase = Phase::ended;
    copy.cancelled = true;
  } else if (event.after_seal && !sight.sealable && has_left_scheduler(copy)) {
    // It may yet be on its way back into the queue, so it is cancelled before it is collected.
    copy.phase = Phase::ended;
    copy.cancelled = copy.cancelled || copy.doubt.id_reused;
  }
}

void on_no_verdict(Race& race, Copy& copy, const Sight& sight) {
  if (!copy.is_waiting() || sight.ticket < copy.ticket) return;
  if (sight.ticket > copy.ticket) {
    copy.ticket = sight.ticket;
    copy.entrusted = false;
    if (race.holder == copy.serial && !race.frozen) race.holder = 0;
    if (copy.unwanted) return drop(race, copy);
  }
  copy.entrusted = copy.entrusted || sight.entrusted;
  if (sight.lacks_own_files && !race.frozen) give_up(race, copy);
}

struct Handler {
  Race& race;

  // The copy, if the event is still about the job that its scheduler has for it.
  Copy* submitted(int serial, const std::string& remote_id) const {
    Copy* copy = copy_of(race, serial);
    return copy != nullptr && copy->is_live() && copy->phase != Phase::preparing && copy->remote_id == remote_id
               ? copy
               : nullptr;
  }

  void operator()(const Place& event) const {
    if (!race.is_open()) return;
    race.copies.push_back({++race.last_serial, event.cluster, event.entry, event.directory, event.now});
    race.unattended = event.unattended;
  }

  void operator()(const GiveUp& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || !copy->is_waiting() || race.frozen) return;
    if (event.refusal && !copy->unwanted) race.refusals[copy->cluster] = *event.refusal;
    give_up(race, *copy);
  }

  void operator()(const Withdraw& /*event*/) const {
    if (!race.frozen) give_up_all(race);
    race.refusals.clear();
    race.setbacks.clear();
    race.failed_starts.clear();
  }

  void operator()(const Park& /*event*/) const {
    race.unattended = true;
    const Copy* holder = race.find(race.holder);
    if (holder != nullptr && holder->phase == Phase::queued && holder->entrusted && !holder->unwanted &&
        !holder->is_held() && !race.frozen) {
      give_up_all(race, race.holder);
    }
  }

  void operator()(const Delete& /*event*/) const {
    race.deleted = true;
    race.rerun = race.frozen = false;
    give_up_all(race);
  }

  void operator()(const Rerun& /*event*/) const {
    if (race.deleted) return;
    if (race.outcome == Outcome::unknown) race.outcome = Outcome::none;
    race.rerun = race.winner() != nullptr;
    race.frozen = false;
  }

  void operator()(const Freeze& event) const { race.frozen = event.frozen; }

  void operator()(const Prepared& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->phase != Phase::preparing) return;
    copy->phase = Phase::submitting;
    copy->entrusted = event.entrusted;
  }

  void operator()(const Submitted& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr) return;
    if (copy->remote_id.empty() || is_same_id(copy->remote_id, event.remote_id)) copy->remote_id = event.remote_id;
    if (copy->phase != Phase::submitting) return;
    copy->phase = Phase::queued;
    copy->submitted_once = event.first_try;
    copy->site = {};
    copy->doubt = {};
  }

  void operator()(const PutOff& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy != nullptr && copy->phase == Phase::submitting) copy->site = {SiteState::held, event.words};
  }

  void operator()(const Seen& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->phase == Phase::preparing) return;
    const Sight& sight = event.sight;
    if (!copy->is_live()) {
      // A loser that its scheduler starts before it is deleted must not be left to wait at its gate.
      const bool is_at_gate = sight.present && !sight.claimed_by.empty() && sight.verdict == Verdict::none;
      if (is_at_gate && copy->claimed_at == 0) copy->claimed_at = std::max<std::int64_t>(event.now, 1);
      if (!is_at_gate && copy->claimed_at != 0) copy->seen.verdict = Verdict::lose;
      return;
    }
    if (!sight.present) {
      if (race.holder != copy->serial && !(race.frozen && sight.has_job_files)) return drop(race, *copy);
      race.holder = copy->serial;
      if (copy->phase == Phase::ended && sight.has_job_files) return;
      if (copy->phase == Phase::ended) copy->phase = Phase::won;
      copy->seen.present = false;
      copy->seen.has_job_files = sight.has_job_files;
      return;
    }
    if (copy->phase == Phase::ended) {
      copy->seen.has_site_output = copy->seen.has_site_output || sight.has_site_output;
      // It was killed before it could record its end, or so it seemed.
      if (!copy->seen.exit && sight.exit) copy->seen = sight;
      return;
    }
    copy->seen.present = true;
    copy->doubt.missing_for = -1;
    if (!sight.claimed_by.empty() && copy->claimed_at == 0) {
      copy->claimed_at = std::max<std::int64_t>(event.now, 1);
      if (copy->remote_id.empty()) copy->remote_id = sight.claimed_by;
      copy->phase = std::max(copy->phase, Phase::queued);
    }
    if (sight.verdict == Verdict::go) return on_go(race, *copy, event);
    if (sight.verdict == Verdict::none) return on_no_verdict(race, *copy, sight);
    if (copy->seen.runs == 0) on_lose(race, *copy, sight);
  }

  void operator()(const Listed& event) const {
    Copy* copy = submitted(event.serial, event.remote_id);
    if (copy == nullptr || copy->phase == Phase::ended) return;
    copy->doubt.unlisted = !event.word || copy->site.state == SiteState::ended;
    if (copy->doubt.unlisted) return;
    copy->site = *event.word;
    copy->was_listed = true;
    copy->doubt.denied = copy->doubt.disowned = false;
  }

  void operator()(const Answered& event) const {
    Copy* copy = submitted(event.serial, event.remote_id);
    if (copy == nullptr) return;
    const auto setback = race.setbacks.find(copy->cluster);
    weigh(*copy, event, setback == race.setbacks.end() ? 0 : setback->second.count);
    if (copy->phase == Phase::ended) return;
    if (!copy->seen.present) {
      judge_without_records(race, *copy, event);
    } else if (has_left_scheduler(*copy) && race.holder != copy->serial) {
      drop_vanished(race, *copy);
    }
  }

  void operator()(const Cancelled& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || (event.remote_id && *event.remote_id != copy->remote_id)) return;
    copy->cancelled = true;
    if (copy->phase == Phase::won && copy->seen.exit && copy->seen.present) copy->phase = Phase::ended;
  }

  void operator()(const Collected& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->phase != Phase::ended) return;
    const auto& exit = copy->seen.exit;
    const bool evicted = exit && exit->cause == Exit::Cause::evicted;
    const bool again = !race.deleted && (race.rerun || (evicted && race.rerunnable));
    race.outcome = again ? Outcome::none : copy->seen.present || exit ? Outcome::collected : Outcome::unknown;
    copy->collected = true;
    // With no record of its end, nothing says that the login node shows all that it made.
    copy->kept = !event.is_whole || race.frozen || (!exit && !race.deleted && !race.rerun);
    copy->claimed_at = 0;  // the winner's wait is not a loss
    drop(race, *copy);
  }

  void operator()(const Retired& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->is_live() || copy->retired) return;
    copy->retired = true;
    copy->kept = copy->kept || event.kept;
    if (copy->claimed_at != 0) race.gate_seconds += std::max<std::int64_t>(0, event.now - copy->claimed_at);
  }
};

// The copy most likely to start without the core, if any.
const Copy* best_to_hold(const Race& race) {
  const Copy* best = nullptr;
  const auto merit = [](const Copy& copy) { return std::tuple(!copy.is_held(), copy.phase); };
  for (const Copy& copy : race.copies) {
    if (copy.is_waiting() && !copy.unwanted && (best == nullptr || merit(copy) > merit(*best))) best = &copy;
  }
  return best;
}

void choose_holder(Race& race) {
  // While a winner sets up its files the others stay queued, but none keeps a node waiting.
  for (Copy& copy : race.copies) {
    if (race.winner() != nullptr && is_claiming(copy)) give_up(race, copy);
  }
  const auto claimant = std::ranges::find_if(race.copies, is_claiming);
  if (Copy* holder = copy_of(race, race.holder)) {
    if (claimant == race.copies.end() || holder->phase != Phase::preparing) return;
    drop(race, *holder);
  }
  if (claimant != race.copies.end()) {
    race.holder = claimant->serial;
  } else if (const Copy* best = best_to_hold(race); best != nullptr && race.unattended) {
    race.holder = best->serial;
  }
}

std::optional<Action> action_for_holder(const Race& race, const Copy& copy) {
  const bool must_stop = race.deleted || race.rerun;
  if (copy.seen.present && has_left_scheduler(copy)) return Action::seal;
  if (copy.phase == Phase::won && copy.seen.present && copy.seen.sealable && must_stop) return Action::seal;
  if (copy.phase == Phase::won || !copy.seen.present) {
    return must_stop && !copy.cancelled ? std::optional(Action::cancel) : std::nullopt;
  }
  if (race.frozen) return std::nullopt;
  if (is_claiming(copy)) return Action::grant;
  if (copy.unwanted) return Action::revoke;
  // It keeps its place in its queue, since the claimant may yet fail to set up its files.
  if (std::ranges::any_of(race.copies, is_claiming)) return Action::demote;
  if (const Copy* best = best_to_hold(race); copy.is_held() && !best->is_held() && best->phase == Phase::queued) {
    return Action::demote;
  }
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
  if (!race.frozen) choose_holder(race);
  std::erase_if(race.copies, [](const Copy& copy) { return !copy.is_live() && copy.retired && copy.cancelled; });
}

std::vector<Effect> effects(const Race& race) {
  std::vector<Effect> wanted;
  for (const Copy& copy : race.copies) {
    const auto want = [&](Action action) { wanted.push_back({action, copy.serial}); };
    if (needs_asking(race, copy)) want(Action::ask);
    if (copy.phase == Phase::preparing) {
      if (!race.frozen) want(Action::prepare);
    } else if (copy.phase == Phase::ended) {
      if (!awaits_account(race, copy)) want(copy.cancelled ? Action::collect : Action::cancel);
    } else if (copy.phase == Phase::over) {
      want(copy.cancelled ? Action::retire : Action::cancel);
      if (!copy.cancelled && copy.claimed_at != 0 && copy.seen.verdict == Verdict::none) want(Action::revoke);
    } else {
      if (copy.phase == Phase::submitting && !copy.unwanted && copy.seen.present && !race.frozen) want(Action::submit);
      if (race.holder != copy.serial) continue;
      if (const auto action = action_for_holder(race, copy)) want(*action);
    }
  }
  return wanted;
}

}  // namespace cjs::race
