#include <algorithm>
#include <compare>
#include <functional>

#include "base/text.hpp"
#include "job/resources.hpp"
#include "job/values.hpp"
#include "pbs/commands.hpp"
#include "pbs/job_record.hpp"
#include "pbs/operands.hpp"
#include "pbs/queues.hpp"

namespace cjs {
namespace {

// [.eq.|.ne.|.lt.|.le.|.gt.|.ge.]VALUE
struct Comparison {
  std::string relation = "eq";
  std::string value;

  explicit Comparison(const std::string& text) : value(text) {
    if (!text.starts_with('.')) return;
    if (text.size() < 5 || text[3] != '.' || !contains(".eq.ne.lt.le.gt.ge.", text.substr(0, 4))) {
      throw BadValue("compare with .eq., .ne., .lt., .le., .gt. or .ge., and a value");
    }
    relation = text.substr(1, 2);
    value = text.substr(4);
  }

  bool holds(std::strong_ordering order) const {
    if (std::is_eq(order)) return relation == "eq" || relation == "le" || relation == "ge";
    return relation == "ne" || relation[0] == (std::is_lt(order) ? 'l' : 'g');
  }
};

// A count, a time or a size, by its looks.
std::optional<std::int64_t> amount_of(const std::string& text) {
  try {
    return contains(text, ":") ? parse_duration(text) : parse_size(text).bytes;
  } catch (const BadValue&) {
    return std::nullopt;
  }
}

Seconds time_of(const JobDetails& job, char kind) {
  if (kind == 'a') return job.spec.start_after;
  if (kind == 'e') return job.eligible;
  if (kind == 'm') return job.modified;
  return kind == 's' ? job.row.started : job.created;
}

class Selection {
 public:
  explicit Selection(PbsCall& call) : call_(call) {}

  void add(const Option& option) {
    const std::string& value = option.value;
    const char letter = option.name[1];
    if (letter == 'H') on_row([](const JobRow& row) { return row.state == 'F'; });
    if (letter == 'N') on_row([=](const JobRow& row) { return row.name == value; });
    if (letter == 'u') on_row([=](const JobRow& row) { return is_owned_by(row, value); });
    if (letter == 's') add_states(value);
    if (letter == 'A') on_job([=](const JobDetails& job) { return job.spec.account == value; });
    if (letter == 'P') {
      on_job([=](const JobDetails& job) { return job.spec.project == (value == kDefaultProject ? "" : value); });
    }
    if (letter == 'h') add_holds(value);
    if (letter == 'r') add_rerunnable(value);
    if (letter == 'c') add_checkpoint(Comparison(value));
    if (letter == 'p') add_priority(Comparison(value));
    if (letter == 'a') add_time("a" + value);
    if (letter == 't') add_time(value);
    if (letter == 'l') std::ranges::for_each(split(value, ','), [&](const std::string& item) { add_resource(item); });
  }

  bool matches(const JobRow& row) const {
    if (!std::ranges::all_of(row_tests_, [&](const auto& test) { return test(row); })) return false;
    if (job_tests_.empty()) return true;
    const auto job = call_.server.details(row.id);
    return job && std::ranges::all_of(job_tests_, [&](const auto& test) { return test(*job); });
  }

 private:
  void on_row(std::function<bool(const JobRow&)> test) { row_tests_.push_back(std::move(test)); }
  void on_job(std::function<bool(const JobDetails&)> test) { job_tests_.push_back(std::move(test)); }

  void add_states(const std::string& states) {
    if (states.empty() || states.find_first_not_of("BEFHMQRSTUWX") != std::string::npos) {
      throw BadValue("the states are Q, H, W, R, B, X and F");
    }
    on_row([=](const JobRow& row) { return contains(states, {&row.state, 1}); });
  }

  void add_holds(const std::string& holds) {
    if (holds.empty() || holds.find_first_not_of("uospn") != std::string::npos) throw BadValue("use u, s or n");
    on_job([=](const JobDetails& job) { return std::ranges::is_permutation(hold_types(job), holds); });
  }

  void add_rerunnable(const std::string& value) {
    if (value != "y" && value != "n") throw BadValue("use y or n");
    on_job([=](const JobDetails& job) { return job.spec.rerunnable == (value == "y"); });
  }

  void add_checkpoint(const Comparison& comparison) {
    on_job([=](const JobDetails& job) {
      const auto found = job.spec.attributes.find("Checkpoint");
      return comparison.holds((found == job.spec.attributes.end() ? "u" : found->second) <=> comparison.value);
    });
  }

  void add_priority(const Comparison& comparison) {
    const auto priority = parse_integer(comparison.value);
    if (!priority) throw BadValue("a priority is a whole number");
    on_job([=](const JobDetails& job) { return comparison.holds(job.spec.priority <=> *priority); });
  }

  void add_time(const std::string& text) {
    if (text.find_first_of("acemqs") != 0) throw BadValue("begin with a, c, e, m, q or s");
    const Comparison comparison(text.substr(1));
    const Seconds wanted = parse_date_time(comparison.value, call_.now, Missing::from_today);
    on_job([=](const JobDetails& job) {
      const Seconds time = time_of(job, text[0]);
      return time != 0 && comparison.holds(time <=> wanted);
    });
  }

  void add_resource(const std::string& item) {
    const auto end = item.find_first_of(".=");
    if (end == std::string::npos) throw BadValue("write it as walltime.gt.02:00:00");
    const std::string name = resource_name(item.substr(0, end));
    const Comparison comparison(item[end] == '=' ? ".eq." + item.substr(end + 1) : item.substr(end));
    const auto wanted = amount_of(comparison.value);
    on_job([=](const JobDetails& job) {
      const auto found = job.spec.resource_list.find(name);
      if (found == job.spec.resource_list.end()) return comparison.relation == "ne";
      const auto amount = wanted ? amount_of(found->second) : std::nullopt;
      return comparison.holds(amount ? *amount <=> *wanted : found->second <=> comparison.value);
    });
  }

  PbsCall& call_;
  std::vector<std::function<bool(const JobRow&)>> row_tests_;
  std::vector<std::function<bool(const JobDetails&)>> job_tests_;
};

}  // namespace

void run_qselect(PbsCall& call) {
  const CommandLine line = scan_command_line(call.invocation.arguments, {"a:A:c:h:HJl:N:p:P:q:r:s:t:Tu:x"});
  if (!line.operands.empty()) throw Mistake::usage("", "qselect takes only options");
  Selection selection(call);
  for (const Option& option : line.options) {
    try {
      selection.add(option);
    } catch (const BadValue& bad) {
      throw option.illegal(bad.what());
    }
  }
  const bool subjobs = line.has("-T");
  const bool only_arrays = line.has("-J");
  const bool finished = line.has("-x") || line.has("-H");
  const bool expired = finished || (line.has("-s") && contains(line.last("-s")->value, "X"));
  const Option* destination = line.last("-q");
  const std::vector<JobRow> jobs = call.server.list({.finished = finished});
  const RowFilter is_there = destination_filter(call, jobs, destination != nullptr ? destination->value : "");
  if (!is_there) throw Error("Unknown queue destination", pbs_status::kUnknownQueue);
  const RowVisitor select = [&](const JobRow& row) {
    if (is_there(row) && selection.matches(row)) call.printout.out += call.id_text(row.id) + "\n";
    call.send_if_full();
  };
  for (const JobRow& row : jobs) {
    if (subjobs && row.id.is_array()) {
      for_each_subjob(call.server, {row.id}, select);
    } else if (!only_arrays && row.id.is_array() && is_listed_by_subjob(call.server, row.id)) {
      for_each_subjob(call.server, {row.id}, [&](JobRow subjob) {
        // What keeps an array back keeps its subjobs back.
        if (subjob.state == 'Q' && (row.state == 'H' || row.state == 'W')) subjob.state = row.state;
        if (subjob.state != 'X' || expired) select(subjob);
      });
    } else if (!only_arrays || row.id.is_array()) {
      select(row);
    }
  }
}

}  // namespace cjs
