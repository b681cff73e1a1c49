// Job::history is one string, with a line of "TIME <tab> CLUSTER <tab> WORDS" for each, since jobs are copied often.
#include "model/history.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace cjs {
namespace {

// A job that is requeued or put off for weeks keeps its first line and its latest.
constexpr std::size_t kMaxHistoryBytes = 8000;

class Chronicler {
 public:
  Chronicler(const Job& before, Job& job, Seconds now) : before_(before), job_(job), now_(now) {}

  void note_requests() {
    if (job_.history.empty()) add("", "submitted", job_.created);
    if (job_.held != before_.held) add("", !job_.held ? "released" : with_cause("held", job_.hold_reason));
    if (job_.waits_for.empty() && !before_.waits_for.empty() && !job_.is_finished()) add("", "dependencies met");
    if (job_.race.deleted && !before_.race.deleted) add("", "deletion requested");
    const bool is_revived = before_.is_finished() && !job_.is_finished();
    if (is_revived || (job_.race.rerun && !before_.race.rerun)) add("", "to be run again");
  }

  void note_copy(const race::Copy& was, const race::Copy& copy) {
    const race::Allocation& allocation = copy.allocation;
    const std::string& cluster = allocation.cluster;
    const race::GateState& seen = copy.run.seen;
    if (allocation.remote_id != was.allocation.remote_id && allocation.name.empty())
      add(cluster, "queued as " + allocation.remote_id);
    if (allocation.name != was.allocation.name && copy.is_live())
      add(cluster, "took over " + allocation.remote_id + ", which had started for another job");
    const SiteState state = allocation.site.state;
    if (state != was.allocation.site.state && (state == SiteState::held || state == SiteState::suspended))
      add(cluster, with_cause(state == SiteState::held ? "held by the site" : "suspended", allocation.site.words));
    if (copy.run.claimed_at != 0 && was.run.claimed_at == 0) add(cluster, "reached its gate");
    if (seen.runs > was.run.seen.runs) add(cluster, "script began on " + seen.node);
    if (seen.exit && seen.exit != was.run.seen.exit)
      add(cluster, fmt::format("script ended with status {} after {} s", seen.exit->status, seen.exit->seconds));
    if (was.is_live() && !copy.is_live()) add(cluster, why_over(copy));
  }

  void note_end() {
    if (job_.is_finished() && !before_.is_finished()) add("", with_cause("finished", job_.reason));
    std::string& history = job_.history;
    if (history.size() <= kMaxHistoryBytes) return;
    const std::size_t second = history.find('\n') + 1;
    history.erase(second, history.find('\n', history.size() - kMaxHistoryBytes / 2) + 1 - second);
  }

 private:
  static std::string with_cause(const std::string& words, const std::string& cause) {
    return cause.empty() ? words : words + ": " + cause;
  }

  std::string why_over(const race::Copy& copy) const {
    const std::string& cluster = copy.allocation.cluster;
    if (copy.run.collected) return "results came home";
    if (const auto refusal = job_.race.refusals.find(cluster); refusal != job_.race.refusals.end())
      return with_cause("refused", refusal->second);
    const auto setback = job_.race.setbacks.find(cluster);
    const auto earlier = before_.race.setbacks.find(cluster);
    if (setback != job_.race.setbacks.end() && (earlier == before_.race.setbacks.end() || *earlier != *setback))
      return setback->second.why;
    return copy.run.kept ? "its records were lost" : "withdrawn";
  }

  void add(const std::string& cluster, const std::string& words) { add(cluster, words, now_); }
  void add(const std::string& cluster, const std::string& words, Seconds time) {
    job_.history += fmt::format("{}\t{}\t{}\n", time, cluster, one_line(words.substr(0, 300)));
  }

  const Job& before_;
  Job& job_;
  Seconds now_;
};

}  // namespace

void add_to_history(const Job& before, Job& job, Seconds now) {
  Chronicler chronicler(before, job, now);
  chronicler.note_requests();
  for (const race::Copy& copy : job.race.copies) {
    const race::Copy* was = before.race.find(copy.serial);
    chronicler.note_copy(was != nullptr ? *was : race::Copy{}, copy);
  }
  chronicler.note_end();
}

std::vector<Happening> history_of(const Job& job) {
  std::vector<Happening> history;
  for (const std::string& line : split(job.history, '\n')) {
    const std::vector<std::string> fields = split(line, '\t');
    if (fields.size() == 3) history.push_back({parse_integer(fields[0]).value_or(0), fields[1], fields[2]});
  }
  return history;
}

}  // namespace cjs
