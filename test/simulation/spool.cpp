// The spool, and gate.sh.
#include <algorithm>

#include "test/simulation/cluster.hpp"

namespace cjs::simulation {
namespace {

const std::string* find_record(const Gate& gate, std::string_view name) {
  for (const Record& record : gate) {
    if (record.name == name) return &record.value;
  }
  return nullptr;
}

// What `look` prints, for the shipped parser.
GateReport read_gate(const Directory* directory, const Gate& gate) {
  std::string text = "copy c\n";
  if (directory != nullptr && directory->has_job_files) text += "job files\n";
  if (directory == nullptr || !directory->has_job_file) text += "no job\n";
  if (directory != nullptr && directory->pulse >= 0) text += fmt::format("-r 1 0 0 {} - pulse\n", directory->pulse);
  for (const auto& [name, value] : gate) text += "lr 1 0 0 1 - " + name + " -> " + value + "\n";
  return parse_gate_reply(text + "seen").front();
}

bool is_ticket(const Record& record) { return record.value == "2"; }

}  // namespace

Directory* Cluster::directory(Token token) {
  const auto found = spool_.find(token);
  return found == spool_.end() ? nullptr : &found->second;
}

const std::string* Cluster::value_of(Token token, std::string_view name) {
  const Directory* found = directory(token);
  return found == nullptr ? nullptr : find_record(found->gate, name);
}

std::string Cluster::ticket_of(Token token) {
  const Directory* found = directory(token);
  if (found == nullptr) return "";
  const auto ticket = std::ranges::find_if(found->gate, is_ticket);
  return ticket == found->gate.end() ? "" : ticket->name;
}

// It needs no room.
bool Cluster::rename(Token token, const std::string& from, const std::string& to) {
  if (from.empty() || ticket_of(token) != from) return false;
  world_.trace("{}: {}.{} {} becomes {}", name_, token.job, token.serial, from, to);
  std::ranges::find_if(directory(token)->gate, is_ticket)->name = to;
  return true;
}

Process Cluster::move(Token token, std::string to, std::vector<std::string> prefixes) {
  for (const std::string& prefix : prefixes) {
    const std::string ticket = ticket_of(token);
    if (prefix.ends_with('*') ? !ticket.starts_with(prefix.substr(0, prefix.size() - 1)) : ticket != prefix) continue;
    co_await kStep;
    if (rename(token, ticket, to)) co_return;
  }
}

bool Cluster::awaits_submission(Token token) {
  const std::string ticket = ticket_of(token);
  return !has(token, "claim") && (ticket.starts_with("ticket.") || ticket.starts_with("holder.")) &&
         directory(token)->has_job_file;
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
  directory.gate.push_back({entrusted ? "holder.0" : "ticket.0", "2"});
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
  world_.require(!found->has_output_to_collect && !found->has_result_to_collect, Promise::nothing_lost, token.job,
                 "had results removed before they were home");
  spool_.erase(token);
}

Process Cluster::use_gate(Token token, std::optional<race::Action> action, int ticket, GateReport& report) {
  using enum race::Action;
  const std::string plain = fmt::format("ticket.{}", ticket);
  const std::string holder = fmt::format("holder.{}", ticket);
  if (action) {
    Process moving = action == entrust  ? move(token, holder, {plain})
                     : action == demote ? move(token, fmt::format("ticket.{}", ticket + 1), {plain, holder})
                     : action == grant  ? move(token, "go", {plain, holder})
                     : action == revoke ? move(token, "lost=revoked", {"ticket.*", "holder.*"})
                                        : move(token, "lost=sealed", {"ticket.*", "holder.*", "go", "taken=*"});
    while (moving.step()) co_await kStep;
  }
  co_await kStep;
  if (directory(token) == nullptr) {
    if (!disk_full) report = read_gate(nullptr, {});
    co_return;
  }
  const Gate at_first = directory(token)->gate;
  co_await kStep;
  Directory* found = directory(token);
  if (found == nullptr) co_return;
  const auto is_alive = [&](const Batch& batch) { return batch.token == token && batch.traps_signals; };
  if (std::ranges::any_of(batches_, is_alive)) ++found->pulse;
  // `ls` may miss any record that is made or renamed while it reads.
  Gate listed = found->gate;
  std::erase_if(listed, [&](const Record& one) { return !find_record(at_first, one.name) && world_.one_in(2); });
  report = read_gate(found, listed);
}

Process Cluster::retire(Token token, bool is_collected, bool& kept) {
  if (!is_collected) {
    Process shutting = move(token, "lost=sealed", {"ticket.*", "holder.*", "go", "taken=*"});
    while (shutting.step()) co_await kStep;
    co_await kStep;
    kept = directory(token) != nullptr && !ticket_of(token).starts_with("lost=") && directory(token)->has_job_files;
    if (kept) co_return;
  }
  co_await kStep;
  remove(token);
}

// A site removes a whole directory, or any of its records and files.
void Cluster::purge() {
  const auto found = world_.any_of(spool_);
  if (found == spool_.end()) return;
  const Token token = found->first;
  world_.jobs[token.job].purged = true;
  if (world_.one_in(4)) {
    world_.trace("{}: {}.{} is purged", name_, token.job, token.serial);
    spool_.erase(found);
    return;
  }
  if (world_.one_in(2)) found->second.has_job_file = false;
  std::erase_if(found->second.gate, [&](const Record& record) {
    if (world_.one_in(2)) return false;
    world_.trace("{}: {}.{} is purged of {}", name_, token.job, token.serial, record.name);
    return true;
  });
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
    if (is_known(token) || found.has_job_files) continue;
    world_.require(found.made_late || world_.jobs[token.job].purged, Promise::nothing_left_behind, token.job,
                   "left a directory");
    remove(token);
  }
}

bool Cluster::is_clean() const {
  return batches_.empty() && std::ranges::all_of(spool_, [&](const auto& entry) {
           return world_.jobs[entry.first.job].kept.contains(entry.first.serial);
         });
}

}  // namespace cjs::simulation
