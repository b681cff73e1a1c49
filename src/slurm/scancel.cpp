#include <fmt/format.h>

#include "base/system.hpp"
#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/sbatch_values.hpp"
#include "slurm/options.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

constexpr std::string_view kScancelGrammar =
    "A,account: b,batch ctld f,full H,hurry i,interactive M,clusters,cluster: me n,name,jobname: w,nodelist: "
    "p,partition: q,qos: Q,quiet R,reservation: sibling: s,signal: t,state: u,user: v,verbose wckey:";

// Slurm's error numbers modulo 256.
constexpr int kAccessDenied = 210;
constexpr int kNoSuchStep = 225;
constexpr int kCannotBeAlteredNow = 228;

Options scancel_options(const Call& call) {
  Options options(call, kScancelGrammar);
  for (const auto& [name, variable] : StringMap{{"account", "SCANCEL_ACCOUNT"},
                                                {"clusters", "SLURM_CLUSTERS"},
                                                {"name", "SCANCEL_NAME"},
                                                {"partition", "SCANCEL_PARTITION"},
                                                {"qos", "SCANCEL_QOS"},
                                                {"state", "SCANCEL_STATE"},
                                                {"user", "SCANCEL_USER"},
                                                {"wckey", "SCANCEL_WCKEY"}}) {
    options.fall_back(name, variable);
  }
  for (const auto& [name, variable] :
       StringMap{{"batch", "SCANCEL_BATCH"}, {"full", "SCANCEL_FULL"}, {"interactive", "SCANCEL_INTERACTIVE"}}) {
    if (abbreviates(call.variable(variable).value_or(""), "true")) options.fall_back(name, variable);
  }
  options.refuse("interactive sibling");
  return options;
}

bool has_any(const Options& options, std::string_view names) {
  return std::ranges::any_of(split_words(names), [&](const std::string& name) { return options.has(name); });
}

Filter scancel_filter(Call& call, const Options& options) {
  const auto only = [&](const char* name) {
    const auto value = options.value(name);
    return value ? std::optional(Words{*value}) : std::nullopt;
  };
  Filter filter{.names = only("name"),
                .partitions = only("partition"),
                .accounts = only("account"),
                .clusters = clusters_named(call, options.value("clusters").value_or("all")),
                .nodes = options.hosts("nodelist")};
  for (const char* option : {"qos", "reservation", "wckey"}) {
    if (const auto wanted = only(option)) filter.options[option] = *wanted;
  }
  if (const auto typed = options.has("me") ? user_name() : options.value("user")) {
    const auto user = user_named(call, *typed);
    if (!user) throw Error("Invalid user name: " + one_line(*typed));
    filter.users = {*user};
  } else if (options.operands().empty()) {
    filter.users = {user_name()};
  }
  return filter;
}

std::optional<State> scancel_state(const Options& options) {
  const auto typed = options.value("state");
  const auto state = typed ? state_named(*typed) : std::nullopt;
  if (typed && !state) {
    throw Verbatim(fmt::format("Invalid job state specified: {}\nValid job states are PENDING, RUNNING, and SUSPENDED",
                               one_line(*typed)));
  }
  return state;
}

// Empty: the job is to be cancelled.
std::string scancel_signal(const Options& options) {
  const auto typed = options.value("signal");
  if (!typed) return "";
  try {
    if (typed->find_first_of("@:") != std::string::npos) throw BadValue("it has a time");
    const std::string name = parse_slurm_signal(*typed).name;
    return name == "KILL" && !options.has("batch") ? "" : name;
  } catch (const BadValue&) {
    throw Verbatim("Unknown job signal: " + one_line(*typed));
  }
}

class Cancellation {
 public:
  explicit Cancellation(Call& call)
      : call_(call),
        options_(scancel_options(call)),
        filter_(scancel_filter(call, options_)),
        state_(scancel_state(options_)),
        signal_(scancel_signal(options_)),
        has_filter_(has_any(options_, "account me name nodelist partition qos reservation state user wckey")) {}

  void run() {
    if (options_.operands().empty() && !has_filter_) throw Error("No job identification provided");
    // Nothing is done unless every id is sound.
    std::vector<NamedId> ids;
    for (const std::string& word : split_ids(join(options_.operands(), " "))) {
      const auto id = parse_id(call_, word);
      if (!id || (!id->step.empty() && !parse_integer(id->step))) throw Error("Invalid job id " + one_line(word));
      ids.push_back(*id);
    }
    if (ids.empty() && !options_.operands().empty()) throw Error("Invalid job id ");
    for (const NamedId& id : ids) choose(id);
    if (ids.empty()) {
      for (const JobRow& row : call_.server.list({})) choose_from(row, {.number = row.id.number});
    }
    // Those that wait go first, or the end of the others would start them.
    std::ranges::stable_sort(chosen_, {}, [](const Entry& entry) { return entry.row.started != 0; });
    for (const Entry& entry : chosen_) act_on(entry);
  }

 private:
  void complain(const std::string& id, std::string_view words, int status) {
    call_.report(Error(fmt::format("Kill job error on job id {}: {}", one_line(id), words), status));
  }

  // A plain scancel of a job that is gone has what it wanted.
  void complain_of_absence(const std::string& id, bool is_known) {
    const bool matters = has_filter_ || has_any(options_, "batch signal");
    if (matters) call_.printout.status = std::max(call_.printout.status, 1);
    if (options_.has("quiet") || (!matters && !options_.has("verbose"))) return;
    complain(id, is_known && !matters ? "Job/step already completing or completed" : kInvalidJobId, 0);
  }

  void choose(const NamedId& id) {
    if (!id.step.empty()) {
      return call_.report(Error(
          fmt::format("Kill job error on job step id {}: cjs knows a job only as a whole", id.typed), kNoSuchStep));
    }
    const auto row = row_numbered(call_.server, id.number);
    if (!row || has_ended(*row) || !choose_from(*row, id)) complain_of_absence(id.typed, row.has_value());
  }

  // Returns whether any of what `id` names is unfinished.
  bool choose_from(const JobRow& row, const NamedId& id) {
    bool is_unfinished = false;
    const EntryVisitor consider = [&](Entry entry) {
      is_unfinished = true;
      const JobView job(call_, entry);
      if (filter_.matches(job) && state_.value_or(job.state()) == job.state()) chosen_.push_back(std::move(entry));
    };
    const bool tells_subjobs_apart = state_ || filter_.nodes || filter_.clusters;
    if (!id.subjobs.empty() || (row.id.is_array() && tells_subjobs_apart)) {
      for_each_entry(call_, {id}, kOnlyUnfinished, consider);
    } else {
      consider({row});
    }
    return is_unfinished;
  }

  void act_on(const Entry& entry) {
    const JobId id = entry.row.id;
    const std::string shown = JobView(call_, entry).id();
    if (options_.has("verbose")) {
      call_.printout.err += signal_.empty() ? fmt::format("scancel: Terminating job {}\n", shown)
                                            : fmt::format("scancel: Signal {} to job {}\n", signal_, shown);
    }
    try {
      if (!signal_.empty()) {
        call_.server.signal(id, signal_);
      } else if (entry.indices.empty()) {
        call_.server.remove(id, false);
      } else {
        call_.server.remove_subjobs({id.number, JobId::kWholeArray}, runs_of(entry.indices), false);
      }
    } catch (const Error& error) {
      if (error.status() == pbs_status::kFinished || error.status() == pbs_status::kUnknownJob) return;
      if (error.status() == pbs_status::kUnauthorized)
        return complain(shown, "Access/permission denied", kAccessDenied);
      if (error.status() != pbs_status::kWrongState) return complain(shown, error.what(), 1);
      complain(shown, "Job can not be altered now, try again later", kCannotBeAlteredNow);
    }
  }

  Call& call_;
  const Options options_;
  const Filter filter_;
  const std::optional<State> state_;
  const std::string signal_;
  const bool has_filter_;
  std::vector<Entry> chosen_;  // here an array may stand for itself
};

}  // namespace

void run_scancel(Call& call) { Cancellation(call).run(); }

}  // namespace cjs::slurm
