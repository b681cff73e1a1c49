// The spool, and gate.sh.
#include <algorithm>
#include <array>

#include "test/simulation/cluster.hpp"

namespace cjs::simulation {
namespace {

const std::string* find_record(const Gate& gate, std::string_view name) {
  for (const Record& record : gate) {
    if (record.name == name) return &record.value;
  }
  return nullptr;
}

race::Sight read_gate(const Gate& gate) {
  constexpr std::array<std::string_view, 6> kCauses = {"finished", "terminated", "interrupted",
                                                       "walltime", "evicted",    "unstarted"};
  race::Sight sight;
  const std::string* taken = find_record(gate, "taken");
  if (find_record(gate, "made") == nullptr && (taken == nullptr || *taken == "sealed")) return {.present = false};
  for (const auto& [name, value] : gate) {
    if (name == "holder") sight.entrusted = true;
    if (name == "lacking") sight.lacked_inputs = true;
    if (name == "claim") sight.claimed_by = value;
    if (name == "verdict") sight.verdict = value == "go" ? race::Verdict::go : race::Verdict::lose;
    if (name == "taken" && value == "sealed") sight.sealed = true;
    if (name == "taken" && value != "sealed") sight.taken_by = value;
  }
  while (find_record(gate, "start." + std::to_string(sight.runs + 1)) != nullptr) ++sight.runs;
  if (const std::string* cause = find_record(gate, "exit." + std::to_string(sight.runs))) {
    sight.exit = race::Exit{static_cast<race::Exit::Cause>(std::ranges::find(kCauses, *cause) - kCauses.begin())};
  }
  return sight;
}

}  // namespace

Directory* Cluster::directory(Token token) {
  const auto found = spool_.find(token);
  return found == spool_.end() ? nullptr : &found->second;
}

const std::string* Cluster::value_of(Token token, std::string_view name) {
  const Directory* found = directory(token);
  return found == nullptr ? nullptr : find_record(found->gate, name);
}

bool Cluster::says(Token token, std::string_view name, std::string_view value) {
  const std::string* found = value_of(token, name);
  return found != nullptr && *found == value;
}

bool Cluster::record(Token token, const std::string& name, const std::string& value) {
  Directory* found = directory(token);
  if (found == nullptr || disk_full || has(token, name)) return false;
  world_.trace("{}: {}.{} {} -> {}", name_, token.job, token.serial, name, value);
  found->gate.push_back({name, value});
  return true;
}

void Cluster::make_directory(Token token, Directory directory, bool entrusted) {
  world_.trace("{}: {}.{} is made{}", name_, token.job, token.serial, entrusted ? ", entrusted" : "");
  directory.gate.push_back({"made", "-"});
  if (entrusted) directory.gate.push_back({"holder", "-"});
  spool_.emplace(token, std::move(directory));
}

bool Cluster::collect(Token token) {
  Directory* found = directory(token);
  if (found == nullptr) return false;
  found->has_output_to_collect = found->has_result_to_collect = false;
  return true;
}

void Cluster::remove(Token token) {
  const Directory* found = directory(token);
  if (found == nullptr) return;
  world_.trace("{}: {}.{} is retired", name_, token.job, token.serial);
  world_.require(!(found->has_output_to_collect || found->has_result_to_collect) || world_.jobs[token.job].purged,
                 Promise::nothing_lost, token.job, "had results removed before they were home");
  spool_.erase(token);
}

Process Cluster::use_gate(Token token, std::optional<race::Action> action, std::optional<race::Sight>& sight) {
  if (action && has(token, "made")) {
    co_await kStep;
    const bool written = action == race::Action::entrust
                             ? record(token, "holder", "-")
                             : record(token, "verdict", action == race::Action::grant ? "go" : "lose");
    co_await kStep;
    if (action == race::Action::seal && !written && has(token, "made")) {
      co_await kStep;
      record(token, "taken", "sealed");
    }
  }
  co_await kStep;
  if (!has(token, "made") && !has(token, "taken")) {
    if (!disk_full) sight = read_gate({});
    co_return;
  }
  const Gate at_first = directory(token)->gate;
  co_await kStep;
  if (directory(token) == nullptr) co_return;
  // `ls` may miss any record that is made while it reads.
  Gate listed = directory(token)->gate;
  std::erase_if(listed, [&](const Record& one) { return !find_record(at_first, one.name) && world_.one_in(2); });
  if (find_record(listed, "made") || find_record(listed, "taken")) sight = read_gate(listed);
}

Process Cluster::retire(Token token) {
  if (Directory* found = directory(token)) found->has_job_file = false;
  co_await kStep;
  if (Directory* found = directory(token)) {
    std::erase_if(found->gate, [](const Record& one) { return one.name == "made"; });
  }
  co_await kStep;
  remove(token);
}

// A site removes a whole directory, or its oldest records.
void Cluster::purge() {
  const auto found = world_.any_of(spool_);
  if (found == spool_.end()) return;
  const Token token = found->first;
  Gate& gate = found->second.gate;
  world_.jobs[token.job].purged = true;
  const std::size_t count = world_.below(gate.size() + 2);
  world_.trace("{}: {}.{} is purged of {} records", name_, token.job, token.serial, count);
  if (count > gate.size()) {
    spool_.erase(found);
    return;
  }
  if (world_.one_in(2)) found->second.has_job_file = false;
  gate.erase(gate.begin(), gate.begin() + static_cast<std::ptrdiff_t>(count));
}

void Cluster::lose_inputs() {
  if (const auto found = world_.any_of(spool_); found != spool_.end()) found->second.has_inputs = false;
}

// The sweep is for what lands late. It must not hide a race that fails to clear up after itself.
void Cluster::sweep() {
  const auto is_known = [&](Token token) { return world_.jobs[token.job].committed.find(token.serial) != nullptr; };
  batches_.remove_if([&](const Batch& batch) {
    if (is_known(batch.token) || batch.wrapper.is_running()) return false;
    world_.require(batch.may_stray, Promise::nothing_left_behind, batch.token.job, "left a copy in a queue");
    return true;
  });
  for (auto entry = spool_.begin(); entry != spool_.end();) {
    const auto& [token, found] = *entry++;
    if (is_known(token) || has(token, "taken")) continue;
    world_.require(found.made_late || world_.jobs[token.job].purged, Promise::nothing_left_behind, token.job,
                   "left a directory");
    remove(token);
  }
}

bool Cluster::is_clean() const {
  // What a purge has left of a winner is kept on purpose.
  return batches_.empty() &&
         std::ranges::all_of(spool_, [&](const auto& entry) { return world_.jobs[entry.first.job].purged; });
}

}  // namespace cjs::simulation
