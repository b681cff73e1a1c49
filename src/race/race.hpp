// One job's race across clusters, as a pure state machine: no I/O and no clock.
//
// apply() folds an event into the state. effects() says what that state still wants done, and goes on saying so until
// an event reports it done. The caller commits the state before it performs any effect, so recovery after a crash is
// ordinary running. Every effect but `prepare` may be repeated, or land long after it was given up on.
//
// The invariant: only the holder's verdict can be `go`, and the holder changes only once it is known that its
// script never began and cannot begin by itself. docs/architecture.md describes the gate that enforces this.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cjs/adapter.hpp"

namespace cjs::race {

enum class Phase {
  preparing,   // its directory is being made; the scheduler has certainly not heard of it
  submitting,  // the scheduler may or may not have it
  queued,
  won,    // its verdict is `go`
  ended,  // its results wait to be collected
  over,   // lost or collected; what remains is to clear it away
};

enum class Verdict { none, go, lose };

// Why a copy's verdict is `lose`.
enum class Loss {
  race,        // the core revoked it, or it tired of waiting
  sealed,      // it left its scheduler, or was stopped, before its script began
  inputs,      // they were missing or damaged
  room,        // its files could not be written
  impossible,  // it can never run there
};

// The wrapper's record of how a run ended.
struct Exit {
  enum class Cause {
    finished,
    terminated,   // by SIGTERM, and it will not be let in again
    interrupted,  // by SIGTERM, and its scheduler may be requeuing it
    walltime,
    evicted,  // its host's window closed
  };
  Cause cause = Cause::finished;
  int status = 0;
  std::int64_t seconds = 0;
  std::string witness;  // sums up the files that the node saw then
  bool operator==(const Exit&) const = default;

  bool is_by_signal() const { return cause != Cause::finished || status == 137 || status == 143; }
};

// What a copy's directory held when it was looked at.
struct GateState {
  bool present = true;  // the gate has its ticket, or a record of an end
  int ticket = 0;       // its number, while there is no verdict
  bool entrusted = false;
  Verdict verdict = Verdict::none;
  Loss loss = Loss::race;
  std::string loss_words;
  std::string claimed_by;  // a scheduler's job id
  std::string taken_by;    // likewise
  bool sealable = true;    // the script has not begun, and can still be kept from it
  int runs = 0;            // how often the script has begun
  std::string node;
  std::optional<Exit> exit;       // of the latest run
  std::int64_t seconds_used = 0;  // by all runs that left a record
  std::int64_t cpu_seconds_used = 0;
  std::int64_t peak_memory_bytes = 0;
  bool lacks_own_files = false;  // its wrapper could not start
  bool has_job_files = false;    // there may be results, whatever became of the gate
  bool has_site_output = false;
  bool has_requests = false;  // of qsub and its like inside the job
  // Of a runner that named no walltime: the seconds that its site gave it. 0: no limit, or not yet said; -1: unknown.
  std::int64_t time_limit = 0;
  bool is_passed_on = false;  // its wrapper has been sent to another copy's gate
  bool operator==(const GateState&) const = default;
};

// What a scheduler says of a copy.
struct SiteWord {
  SiteState state = SiteState::waiting;
  std::string words;
  EndCause cause = EndCause::none;
  std::optional<int> exit_status;
  std::int64_t peak_memory_bytes = 0;
  bool operator==(const SiteWord&) const = default;
};

// The evidence that a copy has left its scheduler. Times are sums of the gaps between answers, so neither a clock nor
// a core that was away adds to them.
struct Doubt {
  bool unlisted = false;          // the latest listing lacked it
  std::int64_t asked_for = 0;     // seconds, in all
  std::int64_t denied_for = 0;    // in which the scheduler has not known its id
  std::int64_t silent_for = 0;    // in which its pulse has stood still
  std::int64_t waiting_for = 0;   // in which the scheduler has had it waiting although its directory was gone
  std::int64_t missing_for = -1;  // in which its gate has had no records; -1: it has them
  std::int64_t pulse = -1;
  std::int64_t pulse_age = 0;  // it may have been read so long before the answer came
  bool denied = false;         // by the latest answer
  bool disowned = false;       // for longer than a slow listing can explain
  bool id_reused = false;      // another job has its id now
  bool operator==(const Doubt&) const = default;
};

// A job in a site's queue.
struct Allocation {
  std::string cluster;
  std::string entry;  // the login, kind and spool that the cluster's name stood for
  std::int64_t placed_at = 0;
  std::string remote_id;
  bool submitted_once = false;  // `remote_id` is certainly the only job that the scheduler has for it
  SiteWord site;
  bool was_listed = false;
  Doubt doubt;
  bool cancelled = false;  // the scheduler has been told to delete it, or need not be
  std::string name;        // the scheduler's for it, if that is not the name of its run's directory
  // Not empty: the run has no job of its own in the queue, but is offered to this pack's runners. `remote_id` is then
  // empty until one has taken it, and to cancel is to stop only the run.
  std::string pack;
  bool operator==(const Allocation&) const = default;
};

// A script behind its gate.
struct Run {
  std::string directory;
  int ticket = 0;
  bool entrusted = false;       // it may start by itself
  std::int64_t claimed_at = 0;  // 0: no claim seen
  GateState seen;               // once it has won
  bool collected = false;
  bool kept = false;        // its directory is to stay, since it may hold something that is not home
  bool retired = false;     // its directory is gone, or kept
  bool is_bundled = false;  // other subjobs' runs share its directory
  std::string heir;  // of a loser: the name of the copy that its wrapper is sent to, while that may need this gate
  bool operator==(const Run&) const = default;
};

// One entrant in the race: a run, and the allocation that is to carry it.
struct Copy {
  int serial = 0;  // never reused within a job
  Phase phase = Phase::preparing;
  bool unwanted = false;  // it is to be revoked
  Allocation allocation;
  Run run;
  bool operator==(const Copy&) const = default;

  bool is_waiting() const { return phase <= Phase::queued; }
  bool is_live() const { return phase != Phase::over; }
  bool is_packed() const { return !allocation.pack.empty(); }
  bool is_held() const { return is_waiting() && run.claimed_at == 0 && allocation.site.state == SiteState::held; }
};

enum class Outcome {
  none,
  collected,  // the script ran, and its results are home
  unknown,    // the holder's records were lost, and the script may have begun
};

// Copies on one cluster that came to nothing by themselves.
struct Setback {
  int count = 0;
  std::string why;
  bool for_room = false;
  bool operator==(const Setback&) const = default;
};

struct Race {
  std::vector<Copy> copies;
  int last_serial = 0;
  int holder = 0;           // a serial; 0: none
  int favourite = 0;        // likewise: the copy that is likeliest to start, and so should be the holder
  bool unattended = false;  // there is to be a holder even before any claim, and it may start by itself
  bool rerunnable = true;
  bool deleted = false;
  bool rerun = false;      // stop the winner, then race again
  bool frozen = false;     // another copy of the store may be running this race: only watch, and collect
  bool is_shared = false;  // it has been frozen
  Outcome outcome = Outcome::none;
  std::map<std::string, std::string> refusals;  // by cluster, in its own words
  std::map<std::string, Setback> setbacks;      // by cluster
  std::map<std::string, int> failed_starts;     // by cluster: those setbacks that count towards a refusal
  std::int64_t gate_seconds = 0;                // spent by losers between their claim and their release
  bool operator==(const Race&) const = default;

  const Copy* find(int serial) const;
  const Copy* winner() const;
  bool has_live_copy() const;
  // The script will not begin, or begin again, unless the user asks.
  bool is_decided() const { return outcome != Outcome::none || (deleted && holder == 0); }
  // Whether one more copy would be of use.
  bool is_open() const { return !deleted && !frozen && outcome == Outcome::none && winner() == nullptr; }
};

// From the core and the user.
struct Place {
  std::string cluster;
  std::string directory;  // of the copy with serial last_serial + 1
  bool unattended = false;
  std::int64_t now = 0;
  std::string entry;
  std::string pack;
  bool is_bundled = false;
};
struct GiveUp {  // on one copy; a `refusal` keeps the job from that cluster for good
  int serial;
  std::optional<std::string> refusal;
};
struct Withdraw {};  // qhold, qalter: give up on every copy that waits
struct Park {};      // cjs sync: leave only a holder that can start by itself
struct Favour {
  int serial;
};
struct Delete {};
struct Rerun {};
struct Freeze {
  bool frozen;
};

// From the clusters.
struct Prepared {
  int serial;
  bool entrusted;
};
struct Submitted {
  int serial;
  std::string remote_id;
  bool first_try;
};
struct PutOff {  // the scheduler does not take it for now
  int serial;
  std::string words;
};
// Asked for only once the copy is prepared.
struct Seen {
  int serial;
  GateState gate;
  std::int64_t now = 0;
  bool after_seal = false;
};
// A listing of the scheduler's jobs, asked for when the copy had this id. It may be old, or lack jobs.
struct Listed {
  int serial;
  std::string remote_id;
  std::optional<SiteWord> word;
};
// The scheduler was asked about this id, and the gate was then looked at: that Seen comes first.
struct Answered {
  enum class Reply { none, word, unknown_id, reused_id, never_submitted };
  int serial;
  std::string remote_id;
  Reply reply = Reply::none;
  SiteWord word;
  std::int64_t pulse = -1;  // -1: it has none
  std::int64_t waited = 0;  // seconds since the last answer about it, if this core had one
  std::int64_t poll = 0;    // the cluster's; 0 if its answers are never old
  std::int64_t took = 0;    // seconds since the question
};
struct RequestsAnswered {
  int serial;
};
struct Cancelled {
  int serial;
  std::optional<std::string> remote_id;  // the copy's when this was asked for: a twin may have got in since
};
struct Collected {
  int serial;
  bool is_whole = true;
};
struct Retired {
  int serial;
  std::int64_t now = 0;
  bool kept = false;  // its gate did not bear out that it lost
};

using Event = std::variant<Place, GiveUp, Withdraw, Park, Favour, Delete, Rerun, Freeze, Prepared, Submitted, PutOff,
                           Seen, Listed, Answered, RequestsAnswered, Cancelled, Collected, Retired>;

enum class Action {
  // Send the inputs and make the directory -> Prepared. Begun at most once per copy, and answered with GiveUp if in
  // doubt: a repeat that landed late could bring a retired directory back.
  prepare,
  submit,   // but for the first try, look for its token first -> Submitted
  entrust,  // let it start by itself, then look -> Seen
  demote,   // undo that, and all orders that name its ticket, then look -> Seen
  grant,    // try to make its verdict `go`, then look -> Seen
  revoke,   // try to make it `lose`, then look -> Seen
  seal,     // as revoke, even after `go`, until the script has begun -> Seen, after_seal
  ask,      // its scheduler about it, then look; paced by the caller -> Seen, Answered
  cancel,   // by id, or else by token; not while a submit is under way -> Cancelled
  answer,   // the requests from inside the job -> RequestsAnswered
  collect,  // -> Collected
  retire,   // not while a prepare is under way -> Retired
};

struct Effect {
  Action action;
  int serial;
  bool operator==(const Effect&) const = default;
};

void apply(Race& race, const Event& event);
std::vector<Effect> effects(const Race& race);

// After so many failed starts on one cluster, that cluster counts as refusing the job.
inline constexpr int kMaxFailedStarts = 3;

}  // namespace cjs::race
