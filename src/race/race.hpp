// One job's race across clusters, as a pure state machine: no I/O and no clock.
//
// apply() folds an event into the state. effects() says what that state still wants done, and goes on saying so until
// an event reports it done. The caller commits the state before it performs any effect, so recovery after a crash is
// ordinary running. Every effect but `prepare` may be repeated, or land long after it was given up on.
//
// The invariant: only the holder's verdict can be `go`, and the holder changes only once it is known that its
// script never began and never can. docs/architecture.md describes the gate that enforces this on the clusters.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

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

// The wrapper's record of how a run ended.
struct Exit {
  enum class Cause {
    finished,
    terminated,   // by SIGTERM, and it will not be let in again
    interrupted,  // by SIGTERM, and its scheduler may be requeuing it
    walltime,
    evicted,    // its host's window closed
    unstarted,  // the script never began, and never will
  };
  Cause cause = Cause::finished;
  int status = 0;
  std::int64_t seconds = 0;
  bool operator==(const Exit&) const = default;
};

// What a copy's directory held when it was looked at.
struct Sight {
  bool present = true;
  bool entrusted = false;
  bool lacked_inputs = false;
  Verdict verdict = Verdict::none;
  std::string claimed_by;  // a scheduler's job id
  std::string taken_by;    // likewise
  bool sealed = false;     // the core took `go` itself, so that no wrapper can
  int runs = 0;            // how often the script has begun
  std::string node;
  std::optional<Exit> exit;       // of the latest run, or of the attempt to begin the first
  std::int64_t seconds_used = 0;  // by all runs that left a record
  std::int64_t cpu_seconds_used = 0;
  bool operator==(const Sight&) const = default;
};

struct Copy {
  int serial = 0;  // never reused within a job
  std::string cluster;
  std::string directory;
  std::int64_t placed_at = 0;
  Phase phase = Phase::preparing;
  std::string remote_id;
  bool submitted_once = false;  // `remote_id` is certainly the only job that the scheduler has for it
  bool entrusted = false;       // it may write its own `go`
  bool unwanted = false;        // a holder that is to be revoked
  std::int64_t claimed_at = 0;  // 0: no claim seen
  Sight seen;                   // once it has won
  int misses = 0;               // listings in a row without it
  bool cancelled = false;       // the scheduler has been told to delete it, or need not be
  bool retired = false;         // its directory is gone, or is to be left alone
  bool operator==(const Copy&) const = default;

  bool is_waiting() const { return phase <= Phase::queued; }
  bool is_live() const { return phase != Phase::over; }
};

enum class Outcome {
  none,
  collected,  // the script ran, and its results are home
  unknown,    // the holder's directory was lost, and the script may have begun
};

struct Race {
  std::vector<Copy> copies;
  int last_serial = 0;
  int holder = 0;           // a serial; 0: none
  bool unattended = false;  // there is to be a holder even before any claim, and it may start by itself
  bool rerunnable = true;
  bool deleted = false;
  bool rerun = false;  // stop the winner, then race again
  Outcome outcome = Outcome::none;
  std::map<std::string, std::string> refusals;  // by cluster, in its own words
  std::map<std::string, int> failed_starts;     // by cluster
  std::int64_t gate_seconds = 0;                // spent by losers between their claim and their release
  bool operator==(const Race&) const = default;

  const Copy* find(int serial) const;
  const Copy* winner() const;
  bool has_live_copy() const;
  // The script will not begin, or begin again, unless the user asks.
  bool is_decided() const { return outcome != Outcome::none || (deleted && holder == 0); }
  // Whether one more copy would be of use.
  bool is_open() const { return !deleted && outcome == Outcome::none && winner() == nullptr; }
};

// From the core and the user.
struct Place {
  std::string cluster;
  std::string directory;  // of the copy with serial last_serial + 1
  bool unattended = false;
  std::int64_t now = 0;
};
struct GiveUp {  // on one copy; a `refusal` keeps the job from that cluster for good
  int serial;
  std::optional<std::string> refusal;
};
struct Withdraw {};  // qhold, qalter: give up on every copy that waits
struct Park {};      // cjs sync: leave only a holder that can start by itself
struct Delete {};
struct Rerun {};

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
// Asked for only once the copy is prepared. `present`: the gate has `made`, or a wrapper's `taken`.
struct Seen {
  int serial;
  Sight sight;
  std::int64_t now = 0;
  bool after_seal = false;
};
// A complete listing of the scheduler's jobs, asked for when the copy was as in `before`.
struct Listed {
  enum class As { waiting, active, absent };
  Copy before;
  As as;
};
struct Cancelled {
  int serial;
  std::optional<std::string> remote_id;  // the copy's when this was asked for: a twin may have got in since
};
struct Collected {
  int serial;
};
struct Retired {
  int serial;
  std::int64_t now = 0;
};

using Event = std::variant<Place, GiveUp, Withdraw, Park, Delete, Rerun, Prepared, Submitted, Seen, Listed, Cancelled,
                           Collected, Retired>;

enum class Action {
  // Send the inputs and make the directory -> Prepared. Begun at most once per copy, and answered with GiveUp if in
  // doubt: a repeat that landed late could bring a retired directory back.
  prepare,
  submit,   // but for the first try, look for its token first -> Submitted
  entrust,  // let it write its own `go`, then look -> Seen
  grant,    // try to write `go`, then look -> Seen
  revoke,   // try to write `lose`, then look -> Seen
  seal,     // as revoke, and try to take `go` too -> Seen, after_seal
  cancel,   // by id, or else by token; not while a submit is under way -> Cancelled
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

// After so many copies on one cluster have come to nothing by themselves, that cluster counts as refusing the job.
inline constexpr int kMaxFailedStarts = 3;

}  // namespace cjs::race
