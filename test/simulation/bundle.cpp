// bundle.sh, and what gate.sh does to a bundle's members.
#include <algorithm>

#include "test/simulation/site.hpp"

namespace cjs::simulation {
namespace {

constexpr int kMostFailures = 3;

bool may_follow(const std::string& exit, int& failures) {
  if (exit.starts_with("finished,0,")) failures = 0;
  if (exit.starts_with("finished,0,") || exit.starts_with("cancelled")) return true;
  return (exit.starts_with("finished") || exit.starts_with("walltime")) && ++failures < kMostFailures;
}

}  // namespace

std::pair<std::int64_t, int> Gate::last_member() const {
  std::pair<std::int64_t, int> last;
  for (const auto& [index, ticket] : members) {
    const auto comma = ticket.find(',');
    const int place = comma == ticket.npos ? 0 : std::stoi(ticket.substr(comma + 1));
    if (place > last.second) last = {index, place};
  }
  return last;
}

bool Site::rename_member(const std::string& path, std::int64_t index, const std::string& from, const std::string& to) {
  Directory* found = directory(path);
  if (found == nullptr || !found->members.contains(index) || found->members.at(index) != from) return false;
  world_.trace("{}: member {} becomes {}", path, index, to);
  found->members.at(index) = to;
  return true;
}

// Leaves the wrapper with the record and the truth of the member that began last.
Process Site::run_members(Wrapper& wrapper, int run) {
  const std::string& path = wrapper.directory;
  const Directory* found = directory(path);
  if (found == nullptr) co_return;
  const std::vector<Part> parts = found->parts;
  const Seconds walltime = found->walltime;
  const std::int64_t last = found->last_member().first;
  int place = found->last_member().second;
  const auto is_last = [&](const Part& part) { return part.truth->id.index == last; };
  wrapper.truth = place == 0 ? nullptr : std::ranges::find_if(parts, is_last)->truth;
  wrapper.exit = "finished,137,0";
  int failures = 0;
  bool goes_on = place == 0;
  // After a requeue, the member that began last begins again.
  if (const std::string ticket = place == 0 ? "" : found->members.at(last);
      place != 0 && found->members.size() == parts.size() && !found->records.contains(fmt::format("cancel.{}", last)) &&
      rename_member(path, last, ticket, std::to_string(run) + ticket.substr(ticket.find(',')))) {
    ++wrapper.truth->passes;
    Process script = wrapper.batch->signalled ? Process() : run_script(wrapper);
    co_await script;
    goes_on = may_follow(wrapper.exit = judge(wrapper), failures);
  }
  for (const Part& part : parts) {
    co_yield beat(wrapper, world_.moment());
    const bool fits = place == 0 || walltime * 1000 <= wrapper.batch->ends_at - world_.now;
    if (!goes_on || wrapper.batch->signalled || !fits) break;
    const std::string previous = place == 0 ? "" : fmt::format(",{},{}", wrapper.truth->id.index, wrapper.exit);
    if (!rename_member(path, part.truth->id.index, "", fmt::format("{},{}{}", run, place + 1, previous))) continue;
    if (place++ != 0) note_record(wrapper, *wrapper.truth, wrapper.exit);
    wrapper.truth = part.truth;
    wrapper.stop.clear();
    ++wrapper.truth->passes;
    co_yield beat(wrapper, world_.moment());
    if (wrapper.truth->run_time > 1000) tell_core(path);
    Process script = wrapper.batch->signalled ? Process() : run_script(wrapper);
    co_await script;
    goes_on = may_follow(wrapper.exit = judge(wrapper), failures);
  }
  wrapper.exit += fmt::format(",n{}", place);
}

Process Site::lose_members(const std::string& path, std::vector<std::int64_t> indices) {
  for (const std::int64_t index : indices) {
    co_yield world_.moment();
    rename_member(path, index, "", "lost");
  }
}

// To revoke or to seal.
Process Site::obey_for_members(const engine::GateOrder& order) {
  const std::string& path = order.directory;
  const Directory* found = directory(path);
  if (found == nullptr) co_return;
  const bool seals = order.action == race::Action::seal;
  const std::string lost = seals ? "lost=sealed" : "lost=revoked";
  const auto is_to_go = [&](const auto& member) {
    return member.second == "lost" || (member.second.empty() && std::ranges::count(order.members, member.first) > 0);
  };
  if (seals || std::ranges::all_of(found->members, is_to_go)) {
    std::vector<std::string> names{"holder.*"};
    if (seals) names.emplace_back("taken=*");
    Process moving = move(path, lost, names);
    co_await moving;
  }
  if (ticket_of(path) == lost) co_return;
  Process losing = lose_members(path, order.members);
  co_await losing;
}

}  // namespace cjs::simulation
