#include "race/race.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/invariant.hpp"
#include "race/evidence.hpp"

namespace cjs::race {
namespace {

constexpr const char* kVanished =
    "its copy left the queue without starting (was it deleted there, or can the nodes not see the spool?)";

Copy* copy_of(Race& race, int serial) { return const_cast<Copy*>(race.find(serial)); }

bool is_claiming(const Copy& copy) { return copy.is_waiting() && copy.run.claimed_at != 0 && !copy.unwanted; }

// Only for a copy whose script cannot begin any more.
void drop(Race& race, Copy& copy) {
  if (copy.phase == Phase::preparing || copy.allocation.doubt.id_reused || copy.is_packed())
    copy.allocation.cancelled = true;
  copy.phase = Phase::over;
  if (race.holder == copy.serial) race.holder = 0;
}

// Only what is sure to be the job's or the cluster's own doing `counts` towards a refusal.
void drop_failed(Race& race, Copy& copy, const std::string& why, bool counts, bool for_room = false) {
  if (!copy.unwanted && !race.deleted && !race.rerun && !race.frozen) {
    Setback& setback = race.setbacks[copy.allocation.cluster];
    setback = {setback.count + 1, why, for_room};
    if (counts && ++race.failed_starts[copy.allocation.cluster] >= kMaxFailedStarts) {
      race.refusals[copy.allocation.cluster] =
          "the job failed to start " + std::to_string(kMaxFailedStarts) + " times: " + why;
    }
  }
  drop(race, copy);
}

void drop_vanished(Race& race, Copy& copy) {
  if (copy.is_packed()) return drop(race, copy);  // it was its runner that went
  const bool has_ended = copy.allocation.site.state == SiteState::ended;
  const bool has_words = has_ended && !copy.allocation.site.words.empty();
  drop_failed(race, copy, kVanished + (has_words ? ": " + copy.allocation.site.words : ""), has_ended);
}

void on_lose(Race& race, Copy& copy, const GateState& gate) {
  const auto or_else = [&](const char* words) { return gate.loss_words.empty() ? words : gate.loss_words; };
  switch (gate.loss) {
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

// A copy that may have been let in is dropped only once its gate says that it lost. Another copy of the store may have
// let in any copy of a shared race.
void give_up(Race& race, Copy& copy) {
  if (!copy.is_waiting()) return;
  copy.unwanted = true;
  const bool may_be_in = race.holder == copy.serial || (race.is_shared && !race.deleted);
  if (!may_be_in || copy.phase == Phase::preparing) drop(race, copy);
}

void give_up_all(Race& race, int except = 0) {
  for (Copy& copy : race.copies) {
    if (copy.serial != except) give_up(race, copy);
  }
}

void lose_track(Race& race, Copy& copy) {
  const bool was_seen_running = copy.run.seen.runs > 0;
  copy.run.kept = true;  // whatever comes back may be part of a result
  drop(race, copy);
  if (race.frozen && !was_seen_running) return;
  race.outcome = race.rerun ? Outcome::none : Outcome::unknown;
  give_up_all(race);
}

// A holder whose gate has lost its records: only its scheduler can tell whether the script has yet to begin.
void judge_without_records(Race& race, Copy& copy, const Answered& answer) {
  if (answer.reply == Answered::Reply::never_submitted) {
    copy.allocation.cancelled = true;
    return drop(race, copy);
  }
  if (copy.allocation.doubt.missing_for < kMissingSeconds) return;
  if (outwaited_its_directory(copy, answer.poll) && !copy.run.seen.has_job_files) {
    const bool was_requeued = copy.run.seen.exit && copy.run.seen.exit->cause == Exit::Cause::interrupted;
    copy.allocation.submitted_once && (copy.is_waiting() || was_requeued) ? drop(race, copy) : lose_track(race, copy);
  } else if (has_left_scheduler(copy) && !copy.run.seen.has_job_files) {
    lose_track(race, copy);
  } else if (has_left_scheduler(copy) || outwaited_its_directory(copy, answer.poll)) {
    copy.phase = Phase::ended;
    copy.allocation.cancelled = copy.allocation.cancelled || copy.allocation.doubt.id_reused;
    give_up_all(race, copy.serial);
  }
}

// Runs only move on, so of two looks the later one shows no less.
bool is_older(const GateState& gate, const GateState& other) {
  const auto progress = [](const GateState& of) {
    return std::tuple(of.runs, of.exit.has_value(), !of.taken_by.empty() || of.runs > 0);
  };
  return progress(gate) < progress(other);
}

void on_go(Race& race, Copy& copy, const Seen& event) {
  invariant(race.holder == copy.serial || race.is_shared, "only the holder gets a go");
  const GateState gate = is_older(event.gate, copy.run.seen) ? copy.run.seen : event.gate;
  // Of a copy that was submitted twice, the job to watch is the one that got in.
  const bool is_twin = !gate.taken_by.empty() && !same_remote_job(gate.taken_by, copy.allocation.remote_id);
  if (is_twin) {
    copy.allocation.remote_id = gate.taken_by;
    copy.allocation.cancelled = copy.allocation.was_listed = false;
  }
  // What the scheduler said, it said of an earlier time. An end stays true, unless the script has begun since.
  if (is_twin || gate.runs > copy.run.seen.runs) copy.allocation.doubt = {.unlisted = copy.allocation.doubt.unlisted};
  if (is_twin || (is_older(copy.run.seen, gate) && copy.allocation.site.state != SiteState::ended))
    copy.allocation.site = {SiteState::running};
  const std::int64_t peak = std::max(gate.peak_memory_bytes, copy.run.seen.peak_memory_bytes);
  copy.run.seen = gate;
  copy.run.seen.peak_memory_bytes = peak;
  copy.phase = Phase::won;
  race.holder = copy.serial;  // another copy of the store may have chosen it
  if (!gate.sealable) give_up_all(race, copy.serial);

  if (gate.exit && (gate.exit->cause != Exit::Cause::interrupted || copy.allocation.cancelled)) {
    copy.phase = Phase::ended;
    copy.allocation.cancelled = true;
  } else if (event.after_seal && !gate.sealable && has_left_scheduler(copy)) {
    // It may yet be on its way back into the queue, so it is cancelled before it is collected.
    copy.phase = Phase::ended;
    copy.allocation.cancelled = copy.allocation.cancelled || copy.allocation.doubt.id_reused;
  }
}

void on_no_verdict(Race& race, Copy& copy, const GateState& gate) {
  if (!copy.is_waiting() || gate.ticket < copy.run.ticket) return;
  if (gate.ticket > copy.run.ticket) {
    copy.run.ticket = gate.ticket;
    copy.run.entrusted = false;
    if (race.holder == copy.serial && !race.frozen) race.holder = 0;
    if (copy.unwanted) return give_up(race, copy);
  }
  copy.run.entrusted = copy.run.entrusted || gate.entrusted;
  if (copy.is_packed() && !gate.taken_by.empty()) copy.allocation.remote_id = gate.taken_by;
  if (gate.lacks_own_files && !race.frozen) give_up(race, copy);
}

struct Handler {
  Race& race;

  // The copy, if the event is still about the job that its scheduler has for it.
  Copy* submitted(int serial, const std::string& remote_id) const {
    Copy* copy = copy_of(race, serial);
    return copy != nullptr && copy->is_live() && copy->phase != Phase::preparing &&
                   copy->allocation.remote_id == remote_id
               ? copy
               : nullptr;
  }

  void operator()(const Place& event) const {
    if (!race.is_open()) return;
    race.copies.push_back(
        {.serial = ++race.last_serial,
         .allocation = {.cluster = event.cluster, .entry = event.entry, .placed_at = event.now, .pack = event.pack},
         .run = {.directory = event.directory, .is_bundled = event.is_bundled}});
    race.unattended = event.unattended;
  }

  void operator()(const GiveUp& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || !copy->is_waiting() || race.frozen) return;
    if (event.refusal && !copy->unwanted) race.refusals[copy->allocation.cluster] = *event.refusal;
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
    const Copy* favourite = race.find(race.favourite);
    // The holder's demotion may be under way.
    if (favourite != nullptr && favourite != holder && favourite->is_waiting() && !favourite->is_held()) return;
    if (holder != nullptr && holder->phase == Phase::queued && holder->run.entrusted && !holder->unwanted &&
        !holder->is_held() && !race.frozen) {
      give_up_all(race, race.holder);
    }
  }

  void operator()(const Favour& event) const { race.favourite = event.serial; }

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

  void operator()(const Freeze& event) const {
    race.frozen = event.frozen;
    race.is_shared = race.is_shared || event.frozen;
  }

  void operator()(const Prepared& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->phase != Phase::preparing) return;
    copy->phase = Phase::submitting;
    copy->run.entrusted = event.entrusted;
  }

  void operator()(const Submitted& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr) return;
    if (copy->allocation.remote_id.empty() || same_remote_job(copy->allocation.remote_id, event.remote_id))
      copy->allocation.remote_id = event.remote_id;
    if (copy->phase != Phase::submitting) return;
    copy->phase = Phase::queued;
    copy->allocation.submitted_once = event.first_try;
    copy->allocation.site = {};
    copy->allocation.doubt = {};
  }

  void operator()(const PutOff& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy != nullptr && copy->phase == Phase::submitting) copy->allocation.site = {SiteState::held, event.words};
  }

  void operator()(const Seen& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->phase == Phase::preparing) return;
    const GateState& gate = event.gate;
    // Its scheduler's job may be running another script. An older store has only the gate's word for that.
    if (gate.is_passed_on && copy->allocation.name.empty()) copy->allocation.cancelled = true;
    if (!copy->is_live() && (!copy->run.heir.empty() || race.is_shared)) {
      if (!gate.present || gate.verdict != Verdict::none) copy->run.seen.verdict = Verdict::lose;
      return;
    }
    if (!copy->is_live()) {
      // A loser that its scheduler starts before it is deleted must not be left to wait at its gate.
      const bool is_at_gate = gate.present && !gate.claimed_by.empty() && gate.verdict == Verdict::none;
      if (is_at_gate && copy->run.claimed_at == 0) copy->run.claimed_at = std::max<std::int64_t>(event.now, 1);
      if (!is_at_gate && copy->run.claimed_at != 0) copy->run.seen.verdict = Verdict::lose;
      return;
    }
    if (!gate.present) {
      // A look can miss a ticket that is being renamed, and another copy of the store may have let this one in.
      if (race.is_shared && race.holder != copy->serial && !gate.lacks_own_files &&
          std::exchange(copy->run.seen.present, false))
        return;
      if (race.holder != copy->serial && !(race.frozen && gate.has_job_files)) return drop(race, *copy);
      race.holder = copy->serial;
      if (copy->phase == Phase::ended && gate.has_job_files) return;
      if (copy->phase == Phase::ended) copy->phase = Phase::won;
      copy->run.seen.present = false;
      copy->run.seen.has_job_files = gate.has_job_files;
      copy->run.seen.has_requests = gate.has_requests;
      return;
    }
    if (copy->phase == Phase::ended) {
      copy->run.seen.has_site_output = copy->run.seen.has_site_output || gate.has_site_output;
      // It was killed before it could record its end, or so it seemed.
      if (!copy->run.seen.exit && gate.exit) copy->run.seen = gate;
      return;
    }
    copy->run.seen.present = true;
    copy->allocation.doubt.missing_for = -1;
    if (!gate.claimed_by.empty() && copy->run.claimed_at == 0) {
      copy->run.claimed_at = std::max<std::int64_t>(event.now, 1);
      copy->run.seen.claimed_by = gate.claimed_by;
      if (copy->allocation.remote_id.empty()) copy->allocation.remote_id = gate.claimed_by;
      copy->phase = std::max(copy->phase, Phase::queued);
    }
    if (gate.verdict == Verdict::go) return on_go(race, *copy, event);
    if (gate.verdict == Verdict::none) return on_no_verdict(race, *copy, gate);
    if (copy->run.seen.runs == 0) on_lose(race, *copy, gate);
  }

  void operator()(const Listed& event) const {
    Copy* copy = submitted(event.serial, event.remote_id);
    if (copy == nullptr || copy->phase == Phase::ended) return;
    copy->allocation.doubt.unlisted = !event.word || copy->allocation.site.state == SiteState::ended;
    if (copy->allocation.doubt.unlisted) return;
    copy->allocation.site = *event.word;
    copy->allocation.was_listed = true;
    copy->allocation.doubt.denied = copy->allocation.doubt.disowned = false;
  }

  void operator()(const Answered& event) const {
    Copy* copy = submitted(event.serial, event.remote_id);
    if (copy == nullptr) return;
    const auto setback = race.setbacks.find(copy->allocation.cluster);
    weigh(*copy, event, setback == race.setbacks.end() ? 0 : setback->second.count);
    if (copy->phase == Phase::ended) return;
    if (!copy->run.seen.present) {
      judge_without_records(race, *copy, event);
    } else if (has_left_scheduler(*copy) && race.holder != copy->serial) {
      drop_vanished(race, *copy);
    }
  }

  void operator()(const RequestsAnswered& event) const {
    if (Copy* copy = copy_of(race, event.serial)) copy->run.seen.has_requests = false;
  }

  void operator()(const Cancelled& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || (event.remote_id && *event.remote_id != copy->allocation.remote_id)) return;
    copy->allocation.cancelled = true;
  }

  void operator()(const Collected& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->phase != Phase::ended) return;
    const auto& exit = copy->run.seen.exit;
    const bool evicted = exit && exit->cause == Exit::Cause::evicted;
    const bool again = !race.deleted && (race.rerun || (evicted && race.rerunnable));
    race.outcome = again ? Outcome::none : copy->run.seen.present || exit ? Outcome::collected : Outcome::unknown;
    copy->run.collected = true;
    // With no record of its end, nothing says that the login node shows all that it made.
    copy->run.kept = !event.is_whole || race.frozen || (!exit && !race.deleted && !race.rerun);
    copy->run.claimed_at = 0;  // the winner's wait is not a loss
    drop(race, *copy);
  }

  void operator()(const Retired& event) const {
    Copy* copy = copy_of(race, event.serial);
    if (copy == nullptr || copy->is_live() || copy->run.retired) return;
    copy->run.retired = true;
    copy->run.kept = copy->run.kept || event.kept;
    if (copy->run.claimed_at != 0) race.gate_seconds += std::max<std::int64_t>(0, event.now - copy->run.claimed_at);
  }
};

// The copy most likely to start without the core, if any.
const Copy* best_to_hold(const Race& race) {
  const Copy* best = nullptr;
  const auto merit = [&](const Copy& copy) {
    return std::tuple(!copy.is_held(), copy.phase, copy.serial == race.favourite);
  };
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
  if (copy.run.seen.present && has_left_scheduler(copy)) return Action::seal;
  if (copy.phase == Phase::won && copy.run.seen.present && copy.run.seen.sealable && must_stop) return Action::seal;
  if (copy.phase == Phase::won || !copy.run.seen.present) {
    return must_stop && !copy.allocation.cancelled ? std::optional(Action::cancel) : std::nullopt;
  }
  if (race.frozen) return std::nullopt;
  if (is_claiming(copy)) return Action::grant;
  if (copy.unwanted) return Action::revoke;
  // It keeps its place in its queue, since the claimant may yet fail to set up its files.
  if (std::ranges::any_of(race.copies, is_claiming)) return Action::demote;
  const Copy* best = best_to_hold(race);
  const bool is_bettered = best != &copy && (copy.is_held() || best->serial == race.favourite);
  if (is_bettered && !best->is_held() && best->phase == Phase::queued) return Action::demote;
  if (race.unattended && !copy.run.entrusted) return Action::entrust;
  return std::nullopt;
}

std::vector<Action> actions_to_clear(const Race& race, const Copy& copy) {
  const bool is_shut = copy.run.seen.verdict != Verdict::none;
  if (copy.allocation.cancelled && copy.run.heir.empty()) return {Action::retire};
  if (copy.allocation.cancelled) return is_shut ? std::vector<Action>{} : std::vector{Action::revoke};
  // Another copy of the store may have passed it on, which only its gate can tell.
  if (race.is_shared && !is_shut) return {Action::revoke};
  if (copy.run.claimed_at != 0 && !is_shut) return {Action::cancel, Action::revoke};
  return {Action::cancel};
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
  std::erase_if(race.copies,
                [](const Copy& copy) { return !copy.is_live() && copy.run.retired && copy.allocation.cancelled; });
  const auto has_won = [](const Copy& copy) { return copy.is_live() && !copy.is_waiting(); };
  invariant(race.holder == 0 || (race.find(race.holder) != nullptr && race.find(race.holder)->is_live()),
            "the holder is live");
  invariant(race.is_shared || std::ranges::count_if(race.copies, has_won) == (race.winner() != nullptr ? 1 : 0),
            "only the holder has won");
}

std::vector<Effect> effects(const Race& race) {
  std::vector<Effect> wanted;
  for (const Copy& copy : race.copies) {
    const auto want = [&](Action action) { wanted.push_back({action, copy.serial}); };
    if (needs_asking(race, copy)) want(Action::ask);
    const bool has_requests = copy.is_live() && !copy.is_waiting() && copy.run.seen.has_requests;
    if (has_requests) want(Action::answer);
    if (copy.phase == Phase::preparing) {
      if (!race.frozen) want(Action::prepare);
    } else if (copy.phase == Phase::ended) {
      if (!awaits_account(race, copy) && !has_requests)
        want(copy.allocation.cancelled ? Action::collect : Action::cancel);
    } else if (copy.phase == Phase::over) {
      for (const Action action : actions_to_clear(race, copy)) want(action);
    } else {
      if (copy.phase == Phase::submitting && !copy.unwanted && copy.run.seen.present && !race.frozen)
        want(Action::submit);
      if (race.holder != copy.serial) {
        if (copy.unwanted && copy.is_waiting()) want(Action::revoke);
      } else if (const auto action = action_for_holder(race, copy)) {
        want(*action);
      }
    }
  }
  return wanted;
}

}  // namespace cjs::race
