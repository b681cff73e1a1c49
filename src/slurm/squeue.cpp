#include <fmt/format.h>

#include "base/system.hpp"
#include "base/text.hpp"
#include "slurm/options.hpp"
#include "slurm/squeue_fields.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

constexpr std::string_view kSqueueGrammar =
    "A,accounts: a,all r,array array-unique O,Format: o,format: federation hide i,iterate: j,jobs:: json local l,long "
    "L,licenses: M,clusters,cluster: me n,name: noconvert w,nodelist,nodes,node: h,noheader p,partitions: P,priority "
    "q,qos: R,reservation: sibling,sib S,sort: start s,steps:: t,states: u,user,users: v,verbose yaml";

Options squeue_options(const Call& call) {
  Options options(call, kSqueueGrammar);
  options.refuse("json yaml");
  options.fall_back("accounts", "SQUEUE_ACCOUNT");
  options.fall_back("array", "SQUEUE_ARRAY");
  options.fall_back("clusters", "SLURM_CLUSTERS");
  options.fall_back("licenses", "SQUEUE_LICENSES");
  options.fall_back("name", "SQUEUE_NAMES");
  options.fall_back("partitions", "SQUEUE_PARTITION");
  options.fall_back("qos", "SQUEUE_QOS");
  options.fall_back("sort", "SQUEUE_SORT");
  options.fall_back("states", "SQUEUE_STATES");
  options.fall_back("user", "SQUEUE_USERS");
  if (!options.has("long") && !options.has("start") && !options.has("steps")) {
    if (!options.has("Format")) options.fall_back("format", "SQUEUE_FORMAT");
    if (!options.has("format")) options.fall_back("Format", "SQUEUE_FORMAT2");
  }
  return options;
}

Filter squeue_filter(Call& call, const Options& options) {
  Filter filter = listing_filter(call, options, "partitions");
  for (const char* option : {"licenses", "qos", "reservation"}) {
    if (const auto wanted = options.list(option)) filter.options[option] = *wanted;
  }
  if (const auto typed = options.has("me") ? Words{user_name()} : options.list("user")) {
    Words& users = filter.users.emplace();
    for (const std::string& word : *typed) {
      const auto user = user_named(call, word);
      user ? users.push_back(*user) : call.warn("Invalid user: " + one_line(word) + "\n");
    }
  }
  return filter;
}

// None: all of them.
std::vector<State> squeue_states(Call& call, const Options& options) {
  const Words usual = options.has("start") ? Words{"PD"} : Words{"PD", "R", "S"};
  const Words typed = options.has("steps") ? Words{"R", "S"} : options.list("states").value_or(usual);
  std::vector<State> states;
  if (typed.size() == 1 && lower(typed[0]) == "all") return states;
  for (const std::string& word : typed) {
    const auto state = state_named(word);
    if (!state) {
      call.warn("Invalid job state specified: " + one_line(word));
      throw Error("Valid job states include: " + all_state_names() + "\n");
    }
    states.push_back(*state);
  }
  return states;
}

// The value of -j may stand apart from it, as the only operand.
std::optional<std::vector<NamedId>> squeue_ids(Call& call, const Options& options) {
  const std::size_t allowed = options.has("jobs") || options.has("steps") ? 1 : 0;
  if (options.operands().size() > allowed) throw Error("Unrecognized option: " + one_line(options.operands()[allowed]));
  const std::string typed = options.operands().empty() ? or_else(options.value("jobs").value_or(""),
                                                                 options.value("steps").value_or("").c_str())
                                                       : options.operands()[0];
  if (typed.empty() && options.operands().empty()) return std::nullopt;
  std::vector<NamedId> ids;
  for (const std::string& word : split_ids(typed)) {
    const auto id = parse_id(call, word);
    if (!id) throw Error("Invalid job id: " + one_line(word));
    ids.push_back(*id);
  }
  if (ids.size() == 1) {
    const auto row = row_numbered(call.server, ids[0].number);
    if (!row || (has_ended(*row) && row->ended < call.now - kMinJobAge))
      throw Verbatim(fmt::format("slurm_load_jobs error: {}", kInvalidJobId));
  }
  return ids;
}

std::vector<Entry> squeue_entries(Call& call, const Options& options) {
  const std::vector<State> states = squeue_states(call, options);
  const Filter filter = squeue_filter(call, options);
  const auto is_under_way = [](State state) {
    return state == kPending || state == kRunning || state == kSuspended || state.code == "CG" || state.code == "CF";
  };
  const Seconds ended_since =
      !states.empty() && std::ranges::all_of(states, is_under_way) ? kOnlyUnfinished : call.now - kMinJobAge;
  std::vector<Entry> entries;
  const EntryVisitor keep = [&](Entry entry) {
    const JobView job(call, entry);
    if (filter.matches(job) && (states.empty() || std::ranges::count(states, job.state()) > 0))
      entries.push_back(std::move(entry));
  };
  const auto ids = squeue_ids(call, options);
  ids ? for_each_entry(call, *ids, ended_since, keep) : for_each_entry(call, ended_since, keep);
  return entries;
}

Columns::Format usual_squeue_format(const Options& options) {
  if (options.has("steps")) return {"%.15i %.8j %.9P %.8u %.9M %N"};
  if (options.has("start")) return {"%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"};
  return {options.has("long") ? "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
                              : "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"};
}

// Slurm's reasons may be whole sentences too.
std::string reason_with_basis(const JobView& job) {
  const std::string& basis = job.details().estimate.basis;
  return fmt::format("({}{}{})", job.reason(), job.row.state != 'Q' || basis.empty() ? "" : ", ",
                     job.row.state == 'Q' ? basis : "");
}

}  // namespace

void run_squeue(Call& call) {
  const Options options = squeue_options(call);
  const auto format = options.format();
  JobFields fields = options.has("steps") ? step_fields() : job_fields(options.has("noconvert") ? 'M' : 0);
  if (options.has("start") && !format && !options.has("steps") && !options.has("states"))
    std::ranges::find(fields, 'R', &FieldName::letter)->text = reason_with_basis;
  const Columns columns(call, format.value_or(usual_squeue_format(options)), fields);

  std::vector<Entry> entries = squeue_entries(call, options);
  const char* usual_order = options.has("steps") ? "P,i" : options.has("start") ? "S" : "P,t,i";
  sort_by_letters(entries, options.value("sort").value_or(usual_order), [&](const Entry& entry, char letter) {
    return job_sort_key({call, entry}, letter, fields);
  });

  if (!options.has("noheader")) {
    if (options.has("long") || options.has("iterate") || options.has("verbose"))
      call.print_line(heading_date_text(call.now));
    call.print_line(columns.titles());
  }
  const auto print = [&](const Entry& entry) {
    const JobView job(call, entry);
    call.print_line(columns.line([&](std::size_t field) { return fields[field].text(job); }));
  };
  const bool lists_each_subjob = options.has("array");
  for (const Entry& entry : entries) {
    if (!lists_each_subjob || entry.indices.empty()) {
      print(entry);
      continue;
    }
    Entry subjob{entry.row};
    for (const std::int64_t index : entry.indices) {
      subjob.row.id.index = index;
      print(subjob);
    }
  }
  if (const auto seconds = options.value("iterate")) call.ask_again_after(*seconds);
}

}  // namespace cjs::slurm
