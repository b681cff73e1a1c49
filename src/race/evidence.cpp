#include "race/evidence.hpp"

#include <algorithm>

namespace cjs::race {
namespace {

constexpr int kMostDoublings = 6;

bool is_interrupted(const Copy& copy) {
  return copy.run.seen.exit && copy.run.seen.exit->cause == Exit::Cause::interrupted;
}

bool is_silent(const Doubt& doubt) { return doubt.silent_for - doubt.pulse_age >= kSilentSeconds; }

// Its records are gone, and its pulse beats: a runner or a loser may have taken it.
bool may_run_unseen(const Copy& copy) {
  const Doubt& doubt = copy.allocation.doubt;
  return !copy.run.seen.present && doubt.pulse >= 0 && !is_silent(doubt);
}

// For how long the scheduler must deny the id. An old answer can lack a new job, but not one that it has listed before.
std::int64_t patience(const Copy& copy, const Answered& answer, int setbacks) {
  const bool may_run_unheard = copy.phase == Phase::won && !copy.run.seen.exit &&
                               (answer.pulse < 0 || copy.allocation.site.state == SiteState::suspended);
  std::int64_t seconds = 2 * answer.poll;
  if (copy.allocation.cancelled) {
    seconds = 0;
  } else if (answer.poll > 0 && (!copy.allocation.was_listed || may_run_unheard)) {
    seconds = std::max(kStalePolls * answer.poll, kStaleSeconds);
  }
  if (copy.is_waiting()) seconds <<= std::min(setbacks, kMostDoublings);
  return seconds;
}

}  // namespace

void weigh(Copy& copy, const Answered& answer, int setbacks) {
  using enum Answered::Reply;
  Doubt& doubt = copy.allocation.doubt;
  const bool denies = answer.reply == unknown_id || answer.reply == reused_id;
  const bool waits_without_directory =
      answer.reply == word && !copy.run.seen.present &&
      (answer.word.state == SiteState::waiting || answer.word.state == SiteState::held);
  doubt.asked_for += answer.waited;
  doubt.silent_for = answer.pulse == doubt.pulse ? doubt.silent_for + answer.waited : 0;
  doubt.pulse = answer.pulse;
  doubt.pulse_age = answer.took;
  doubt.denied_for = denies && doubt.denied ? doubt.denied_for + answer.waited : 0;
  doubt.waiting_for = waits_without_directory ? doubt.waiting_for + answer.waited : 0;
  doubt.missing_for = copy.run.seen.present ? -1 : doubt.missing_for < 0 ? 0 : doubt.missing_for + answer.waited;
  doubt.denied = denies;
  doubt.disowned = denies && doubt.denied_for >= patience(copy, answer, setbacks);
  doubt.id_reused = doubt.id_reused || answer.reply == reused_id;
  if (answer.reply != word) return;
  copy.allocation.site = answer.word;
  copy.allocation.was_listed = true;
  // One that is only missing from the listing, as a moved job is, is asked about again after the next.
  if (answer.word.state != SiteState::ended) doubt.unlisted = false;
}

bool has_left_scheduler(const Copy& copy) {
  const bool shows_no_life =
      (copy.is_waiting() && !may_run_unseen(copy)) || copy.run.seen.exit || is_silent(copy.allocation.doubt);
  return (copy.allocation.site.state == SiteState::ended || copy.allocation.doubt.disowned) && shows_no_life;
}

bool outwaited_its_directory(const Copy& copy, std::int64_t poll) {
  return !may_run_unseen(copy) && copy.allocation.doubt.waiting_for > 0 &&
         copy.allocation.doubt.waiting_for >= kStalePolls * poll;
}

// A packed job's wrapper knows whether the signal came to the whole allocation.
bool was_stopped_by_site(const Copy& copy) {
  const auto& exit = copy.run.seen.exit;
  return exit &&
         (copy.is_packed() ? exit->cause == Exit::Cause::terminated || is_interrupted(copy) : exit->is_by_signal());
}

bool awaits_account(const Race& race, const Copy& copy) {
  return copy.phase == Phase::ended && was_stopped_by_site(copy) && !race.deleted && !race.rerun &&
         copy.allocation.site.state != SiteState::ended && !copy.allocation.doubt.denied &&
         copy.allocation.doubt.asked_for < kAccountSeconds;
}

bool needs_asking(const Race& race, const Copy& copy) {
  if (!copy.is_live() || copy.phase == Phase::preparing) return false;
  if (copy.phase == Phase::ended) return awaits_account(race, copy);
  if (!copy.run.seen.present) return true;
  if (copy.is_packed() && copy.allocation.remote_id.empty()) return false;
  if (copy.phase == Phase::submitting || has_left_scheduler(copy)) return false;
  const bool is_back_in_queue =
      copy.allocation.site.state == SiteState::waiting || copy.allocation.site.state == SiteState::held;
  return copy.allocation.doubt.unlisted || (is_ending(copy) && !(is_interrupted(copy) && is_back_in_queue));
}

bool is_ending(const Copy& copy) {
  return copy.run.seen.exit || !copy.run.seen.present || copy.allocation.cancelled ||
         copy.allocation.site.state == SiteState::ended;
}

}  // namespace cjs::race
