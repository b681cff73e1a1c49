// What the engine asks its driver to do. The driver answers each command exactly once, with Done<Command>.
#pragma once

#include <array>
#include <memory>
#include <variant>

#include "base/wire.hpp"
#include "model/job.hpp"
#include "model/token.hpp"
#include "race/packing.hpp"

namespace cjs::engine {

// One effect of one job's race.
struct Task {
  Token token;
  race::Action action = race::Action::prepare;
  auto operator<=>(const Task&) const = default;
};

// How far a core had come when it last changed anything in a spool: see lineage.cpp.
struct Mark {
  std::string epoch;
  std::int64_t commits = 0;
  std::int64_t last_number = 0;
  std::string branch;
};

// Tells a pack's runners of a directory. They take offers in the order of `rank`, and only if `seconds` are left.
struct Offer {
  std::string pack;
  std::int64_t rank = 0;
  Seconds seconds = 0;
};

// For a packed copy, `submit` makes the offer, and `cancel` stops the run and keeps it from beginning again.
struct GateOrder {
  std::optional<race::Action> action;  // nothing: only look
  std::string directory;
  int ticket = 0;
  bool is_collected = false;          // for `retire`: it may go although its script ran
  int known_run = 0;                  // for a look: there need be no report if this run just goes on
  std::vector<std::int64_t> members;  // of a bundle: the subjobs that the action is for. `retire` is for all
  Offer offer;
  std::string heir;  // for `revoke`: the wrapper that has claimed goes on to the copy of that name
};

struct GateReport {
  std::string name;
  std::optional<race::GateState> gate;  // nothing: the look failed
  std::int64_t pulse = -1;
  bool retired = false;
  bool kept = false;
  std::string complaint;  // from the order before it
  bool obeyed = false;    // an order to `submit` or `cancel`
  // Of a bundle, by index: what each subjob's own gate would show. One that is missing has no ticket.
  std::map<std::int64_t, race::GateState> members;
};

// What a site has printed for one of a job's output files.
struct SiteText {
  std::string before;  // the script's own output
  std::string after;
  std::int64_t bytes = 0;  // that these were made from
};

struct LogIn {
  std::shared_ptr<const ClusterConfig> config;
  Mark mark;
  struct Result {
    std::string copies;  // where the directories of its copies go
    std::int64_t cpus = 1;
    std::vector<Mark> marks;
  };
};

// Carries out the orders, which begin with one for each task, and then looks at each copy that has left a hint.
struct WorkGates {
  std::vector<Task> tasks;
  std::vector<GateOrder> orders;
  Mark mark;
  std::map<std::string, race::Outlook> outlooks;  // to tell the runners in those directories
  using Result = std::vector<GateReport>;
};

// Reads a job's files on this machine, for those clusters.
struct TakeSnapshot {
  JobId job;
  std::shared_ptr<const JobSpec> spec;
  std::shared_ptr<const Config> config;
  std::vector<std::string> clusters;
  std::string confined_to;
  struct Result {
    std::string reference;
    std::shared_ptr<const void> lease;  // keeps it until the job names it
  };
};

struct SendInputs {
  Token token;
  std::shared_ptr<const JobSpec> spec;
  std::shared_ptr<const Config> config;
  std::string confined_to;
  std::string snapshot;
  struct Result {
    std::string script;  // for the wrapper
    std::string manifest;
    std::vector<std::string> notes;
    std::string targets_seen;
    std::shared_ptr<const void> lease;  // keeps them in the cache
  };
};

struct MakeCopy {
  Token token;
  std::shared_ptr<const JobSpec> spec;
  std::string server;
  SiteRequest request;
  std::string directory;
  bool entrusted = false;
  Seconds closes_at = 0;  // when a host's window closes; 0: never
  SendInputs::Result inputs;
  Mark mark;
  std::optional<Runner> runner;       // then it has no script and no inputs
  bool is_packed = false;             // a runner starts its wrapper, which holds it to its limits
  Seconds default_walltime = 0;       // the site's, for a packed job that names none; 0: no limit
  std::vector<std::int64_t> members;  // of a bundle: the subjobs' indices, in the order to run them
  using Result = Nothing;
};

// But for the first try, the job is looked for by its name first. An empty text: its gate says that it was submitted.
struct Submit {
  Token token;
  std::string directory;
  bool first_try = false;
  Mark mark;
  using Result = SubmitResult;
};

struct Cancel {
  std::vector<std::pair<Token, std::string>> copies;  // with the ids that they had when this was asked
  std::vector<std::string> ids;
  std::vector<std::string> names;  // of those whose ids are not known
  using Result = Nothing;
};

// The one status query of a poll.
struct List {
  std::vector<std::pair<Token, std::string>> copies;
  bool with_site_files = false;
  std::int64_t began = 0;
  struct SiteFile {
    std::string name;  // the copy's
    bool is_empty = false;
  };
  struct Result {
    std::vector<ListedJob> jobs;
    std::vector<SiteFile> site_files;
  };
};

// Asks the scheduler about each job, by its name if it has no id, and only then looks at the gates.
struct Ask {
  enum class Purpose { doubt, strays, handover };
  struct Question {
    std::string remote_id;
    std::string directory;  // empty: it has none to look at
    bool never_submitted = false;
  };
  Purpose purpose = Purpose::doubt;
  std::vector<Question> questions;
  std::string former_entry;  // for a handover
  std::int64_t began = 0;
  struct Result {
    bool answered = false;
    std::vector<std::optional<ListedJob>> jobs;  // for each question; nothing: the scheduler knows no such job
    std::vector<GateReport> reports;
  };
};

struct TakeSurvey {
  using Result = Survey;
};

struct Probe {
  std::vector<Need> needs;
  using Result = std::map<Need, bool>;
};

struct AnswerRequests {
  Token token;
  using Result = Nothing;
};

struct ReadSiteOutput {
  Token token;
  std::string directory;  // for a packed job, its runner's
  struct Result {
    std::array<SiteText, 2> texts;  // standard output, then error
    EndCause cause = EndCause::none;
  };
};

// Of a bundle, `token` is the subjob that began last, and the directory's files come home in its name.
struct Collect {
  // A subjob that ran before it there, and has ended. Its output comes home too, even while that one still runs.
  struct Earlier {
    Token token;
    race::GateState seen;
    bool append_output = false;
    Kill kill = Kill::none;
    Seconds seconds = 0;
  };
  Token token;
  std::shared_ptr<const JobSpec> spec;
  std::string server;
  std::string directory;
  std::string manifest;
  std::optional<std::vector<JobId>> interim_for;  // the script still runs, and these jobs wait for what it has written
  bool only_live = false;
  race::GateState seen;
  bool append_output = false;
  bool last_try = false;
  Kill kill = Kill::none;
  Seconds seconds = 0;
  std::array<SiteText, 2> site_texts;
  std::int64_t deleted_at = 0;
  std::int64_t max_undo_bytes = 0;
  std::int64_t began = 0;
  bool is_bundled = false;
  std::vector<Earlier> earlier;
  struct Result {
    std::vector<std::string> notes;
    bool lacks_stage_out = false;
    bool is_whole = true;
    std::vector<SiteStream> site_streams;
    std::vector<std::string> array_notes;
    std::map<std::int64_t, std::vector<std::string>> earlier_notes;  // by index
  };
};

// Adds to a finished job's files what its site has printed since, and then removes the site's files.
struct BringSiteOutput {
  struct Rest {
    JobId job;
    std::string job_name;
    std::string directory;
    std::vector<SiteStream> streams;
  };
  std::vector<Rest> rests;
  std::vector<std::string> names;  // of the copies whose files go
  using Result = std::vector<Rest>;
};

struct ListCopies {
  using Result = std::vector<std::string>;
};

// Retires strays, and empties the trash.
struct Tidy {
  std::vector<std::pair<Token, bool>> retired;  // the copies that wait for this; true: its directory was kept
  std::vector<GateOrder> strays;
  std::vector<std::string> old_marks;
  std::optional<Seconds> cache_lifetime;
  bool makes_room = false;  // whatever in the cache no job needs goes
  Seconds began = 0;
  using Result = Nothing;
};

// Into the job's error file here, where users and their tools look for the cause of a failure.
struct WriteRefusal {
  JobId job;
  std::shared_ptr<const JobSpec> spec;
  std::string server;
  std::string reason;
  using Result = Nothing;
};

// These two get no answer.
struct StopTransfer {
  Token token;
};
struct Log {
  std::string line;
};

using Work = std::variant<LogIn, WorkGates, TakeSnapshot, SendInputs, MakeCopy, Submit, Cancel, List, Ask, TakeSurvey,
                          Probe, AnswerRequests, ReadSiteOutput, Collect, BringSiteOutput, ListCopies, Tidy,
                          WriteRefusal, StopTransfer, Log>;

template <class Asked>
inline const std::size_t kind_of = Work(std::in_place_type<Asked>).index();

struct Command {
  std::string entry;  // the key of its cluster; empty for this machine
  Work work;
};

struct Failure {
  enum class Kind {
    other,
    link,     // it is down or broke; the command may have been carried out all the same
    waits,    // for another cluster
    refused,  // trying again cannot help
    changed,  // an input is no longer as in the job's snapshot
  };
  Kind kind = Kind::other;
  std::string words;
};

template <class Asked>
struct Done {
  std::string entry;
  Asked asked;
  std::optional<typename Asked::Result> result;  // nothing: it failed
  Failure failure;
};

}  // namespace cjs::engine
