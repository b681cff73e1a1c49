#include <fmt/format.h>

#include "base/system.hpp"
#include "base/text.hpp"
#include "job/mistake.hpp"
#include "job/sbatch_values.hpp"
#include "slurm/sacct_fields.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

constexpr std::string_view kSacctGrammar =
    "a,allusers A,accounts: X,allocations x,associations: b,brief B,batch-script c,completion C,constraints: "
    "delimiter: D,duplicates e,helpformat,help-fields E,endtime: env-vars federation f,file: F,flags: g,group,gid: "
    "j,jobs: json k,timelimit-min: K,timelimit-max: l,long L,allclusters local M,clusters,cluster: name: i,nnodes: "
    "I,ncpus: N,nodelist: noconvert n,noheader o,format,fields: p,parsable P,parsable2 q,qos: r,partition: R,reason: "
    "s,state: S,starttime: T,truncate u,user,uid: units: use-local-uid v,verbose W,wckeys: whole-hetjob:: yaml";

constexpr std::string_view kUsualUsage = "jobid,jobname,partition,account,alloccpus,state,exitcode";
constexpr std::string_view kBriefUsage = "jobid,state,exitcode";
constexpr std::string_view kLongUsage =
    "jobid,jobidraw,jobname,partition,maxvmsize,maxvmsizenode,maxvmsizetask,avevmsize,maxrss,maxrssnode,maxrsstask,"
    "averss,maxpages,maxpagesnode,maxpagestask,avepages,mincpu,mincpunode,mincputask,avecpu,ntasks,alloccpus,elapsed,"
    "state,exitcode,avecpufreq,reqcpufreqmin,reqcpufreqmax,reqcpufreqgov,reqmem,consumedenergy,maxdiskread,"
    "maxdiskreadnode,maxdiskreadtask,avediskread,maxdiskwrite,maxdiskwritenode,maxdiskwritetask,avediskwrite,reqtres,"
    "alloctres,tresusageinave,tresusageinmax,tresusageinmaxn,tresusageinmaxt,tresusageinmin,tresusageinminn,"
    "tresusageinmint,tresusageintot,tresusageoutmax,tresusageoutmaxn,tresusageoutmaxt,tresusageoutave,tresusageouttot";

Verbatim sacct_fatal(const std::string& words) { return Verbatim("sacct: fatal: " + one_line(words)); }

// Both ends belong to it.
struct Interval {
  std::int64_t first = 0;
  std::int64_t last = INT64_MAX;
  bool has(std::int64_t value) const { return first <= value && value <= last; }
  bool meets(Interval other) const { return first <= other.last && other.first <= last; }
};

Seconds time_named(const Call& call, const std::string& typed) {
  try {
    return parse_slurm_date(typed, call.now, true);
  } catch (const BadValue&) {
    throw Verbatim("Invalid time specification (pos=0): " + one_line(typed));
  }
}

// The defaults are Slurm's, odd as they are.
Interval period_of(const Call& call, const Options& options) {
  const auto start = options.value("starttime");
  const auto end = options.value("endtime");
  const bool has_states = options.has("state");
  Interval period;
  if (start || !options.has("jobs")) period.first = time_named(call, start.value_or(has_states ? "now" : "today"));
  period.last = end ? time_named(call, *end) : has_states && period.first != 0 ? period.first : call.now;
  if (period.first > period.last) {
    throw Error(fmt::format("Start time ({}) requested is after end time ({}).", call.date(period.first, ""),
                            call.date(period.last, "")));
  }
  if (period.last == call.now) period.last = INT64_MAX;  // the clock goes on while we look
  return period;
}

Interval count_range(const Options& options, const char* name) {
  const auto typed = options.value(name);
  if (!typed) return {};
  const Words ends = split(*typed, '-');
  const auto first = ends.empty() ? std::nullopt : parse_integer(ends.front());
  const auto last = ends.empty() ? std::nullopt : parse_integer(ends.back());
  if (!first || !last || ends.size() > 2) throw Error(fmt::format("invalid range --{} '{}'", name, one_line(*typed)));
  return {*first, *last};
}

Interval limit_range(const Options& options) {
  const auto least = options.value("timelimit-min");
  if (!least) return {};
  try {
    return {parse_slurm_time(*least), parse_slurm_time(options.value("timelimit-max").value_or(*least))};
  } catch (const BadValue&) {
    throw sacct_fatal("Invalid time limit specification");
  }
}

Filter sacct_filter(Call& call, const Options& options) {
  Filter filter = listing_filter(call, options, "partition");
  for (const auto& [option, given] : StringMap{{"qos", "qos"}, {"constraints", "constraint"}, {"wckeys", "wckey"}}) {
    if (const auto wanted = options.list(option)) filter.options[given] = *wanted;
  }
  if (options.has("allusers") || options.value("user") == "-1") return filter;
  if (!options.has("user") && (options.has("jobs") || filter.nodes)) return filter;
  Words& users = filter.users.emplace();
  for (const std::string& word : options.list("user").value_or(Words{user_name()})) {
    const auto user = user_named(call, word);
    if (!user) throw Error("Invalid user id: " + one_line(word));
    users.push_back(*user);
  }
  return filter;
}

std::vector<State> sacct_states(const Options& options) {
  std::vector<State> states;
  for (const std::string& word : options.list("state").value_or(Words{})) {
    const auto state = state_named(word);
    if (!state) throw sacct_fatal(fmt::format("unrecognized job state value '{}'", word));
    states.push_back(*state);
  }
  return states;
}

std::vector<NamedId> sacct_ids(Call& call, const Options& options) {
  std::vector<NamedId> ids;
  for (const std::string& word : split_ids(join(options.list("jobs").value_or(Words{}), ","))) {
    const auto id = parse_id(call, word);
    if (!id) throw sacct_fatal("Bad job/step specified: " + word);
    ids.push_back(*id);
  }
  return ids;
}

Words chosen_usage_fields(const Call& call, const Options& options) {
  const auto typed = options.list("format");
  if (typed && options.has("long"))
    throw sacct_fatal("Options -o(--format) and -l(--long) are mutually exclusive. Please remove one and retry.");
  if (options.has("long")) return split(kLongUsage, ',');
  Words chosen = typed.value_or(Words{});
  if (options.has("brief")) std::ranges::move(split(kBriefUsage, ','), std::back_inserter(chosen));
  return chosen.empty() ? split(call.variable("SACCT_FORMAT").value_or(std::string(kUsualUsage)), ',') : chosen;
}

char memory_unit_of(const Options& options) {
  const std::string typed = lower(options.value("units").value_or("M")).substr(0, 1);
  if (!options.has("units") && !options.has("noconvert")) return 0;
  if (typed.empty() || !contains("kmgtp", typed)) throw sacct_fatal("Invalid unit type");
  return static_cast<char>(typed[0] - 'a' + 'A');
}

void print_usage_fields(Call& call) {
  constexpr std::size_t kPerLine = 4;
  const auto& fields = usage_fields();
  for (std::size_t first = 0; first < fields.size(); first += kPerLine) {
    Words names;
    for (std::size_t at = first; at < std::min(first + kPerLine, fields.size()); ++at)
      names.push_back(fmt::format("{:19}", fields[at].name));
    call.print_line(join(names, " "));
  }
}

class Accounting {
 public:
  Accounting(Call& call, const Options& options)
      : call_(call),
        options_(options),
        ids_(sacct_ids(call, options)),
        period_(period_of(call, options)),
        states_(sacct_states(options)),
        filter_(sacct_filter(call, options)),
        nodes_(count_range(options, "nnodes")),
        cpus_(count_range(options, "ncpus")),
        limits_(limit_range(options)),
        memory_unit_(memory_unit_of(options)),
        table_(call, options, {usage_fields().begin(), usage_fields().end()}, chosen_usage_fields(call, options)) {}

  void print() {
    table_.print_titles();
    if (!options_.has("jobs")) return for_each_entry(call_, period_.first, printer(true));
    for (const std::string_view step : {"", "batch"}) {
      std::vector<NamedId> named;
      std::ranges::copy_if(ids_, std::back_inserter(named), [&](const NamedId& id) { return id.step == step; });
      for_each_entry(call_, std::move(named), period_.first, printer(step.empty()));
    }
  }

 private:
  bool was_in(const JobView& job, State state) const {
    const Seconds end = has_ended(job.row) ? job.row.ended : INT64_MAX;
    if (state == kRunning) return job.has_run() && period_.meets({job.row.started, end - 1});
    if (state == kPending)
      return job.eligible() != 0 && period_.meets({job.eligible(), (job.has_run() ? job.row.started : end) - 1});
    return job.state() == state && (state == kSuspended || period_.has(end));
  }

  bool is_in_period(const JobView& job) const {
    if (!states_.empty()) return std::ranges::any_of(states_, [&](State state) { return was_in(job, state); });
    if (!ids_.empty()) return period_.last == INT64_MAX || job.details().created <= period_.last;
    // A job counts from when it could first have started.
    if (period_.last == INT64_MAX && (job.has_run() || job.row.state == 'Q')) return true;
    return job.eligible() != 0 && job.eligible() <= std::min(period_.last, call_.now);
  }

  Usage usage_of(const JobView& job) const {
    Usage use{job, false, job.has_run() ? job.row.started : 0, job.row.ended, job.elapsed(), memory_unit_};
    if (!options_.has("truncate") || use.start == 0) return use;
    use.start = std::max(use.start, period_.first);
    use.end = std::min(use.end != 0 ? use.end : call_.now, period_.last);
    use.elapsed = std::clamp<Seconds>(use.end - use.start, 0, use.elapsed);
    return use;
  }

  EntryVisitor printer(bool with_job) const {
    const bool with_step = !options_.has("allocations");
    return [=, this](const Entry& entry) {
      const JobView job(call_, entry);
      if (!filter_.matches(job) || !cpus_.has(job.row.cpus) || !limits_.has(job.row.walltime)) return;
      if (!nodes_.has(job.nodes()) || !is_in_period(job)) return;
      Usage use = usage_of(job);
      const auto text = [&](std::size_t at) { return usage_fields()[at].text ? usage_fields()[at].text(use) : ""; };
      if (with_job) table_.print_row(text);
      use.is_step = true;
      if (with_step && job.has_run()) table_.print_row(text);
    };
  }

  Call& call_;
  const Options& options_;
  const std::vector<NamedId> ids_;
  const Interval period_;
  const std::vector<State> states_;
  const Filter filter_;
  const Interval nodes_;
  const Interval cpus_;
  const Interval limits_;
  const char memory_unit_;
  const AccountTable table_;
};

}  // namespace

void run_sacct(Call& call) {
  Options options(call, kSacctGrammar);
  options.refuse("associations batch-script completion env-vars file flags group json reason yaml");
  options.fall_back("clusters", "SLURM_CLUSTERS");
  options.has("helpformat") ? print_usage_fields(call) : Accounting(call, options).print();
}

}  // namespace cjs::slurm
