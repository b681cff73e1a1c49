// The spool: gate.sh, gate_look.sh and spool.sh.
#include <algorithm>
#include <unordered_map>

#include "cluster/gate_protocol.hpp"
#include "test/simulation/site.hpp"

namespace cjs::simulation {
namespace {

// Prints what `look` would, for the shipped parser. Few texts ever occur, so each is parsed only once.
// The members' tickets are listed after the gate.
const engine::GateReport& read_gate(const Gate& gate, const Gate* bundle = nullptr) {
  constexpr std::size_t kMostKept = 100'000;
  static std::unordered_map<std::string, engine::GateReport> parsed;
  std::string text = "copy c\n";
  if (gate.has_job_files) text += "job files\n";
  if (!gate.has_job_file) text += "no job\n";
  if (!gate.ticket.empty()) text.append("lr 1 0 0 1 - ").append(gate.ticket).append(" -> 2\n");
  for (const auto& [name, value] : gate.records) {
    text.append("lr 1 0 0 1 - ").append(name).append(value.empty() ? "" : " -> ").append(value).append("\n");
  }
  text += "seen";
  if (bundle != nullptr) {
    text += "\nmembers *";
    for (const auto& [index, ticket] : bundle->members)
      text.append(" ").append(std::to_string(index)).append(ticket.empty() ? "" : "=").append(ticket);
  }
  if (parsed.size() > kMostKept) parsed.clear();
  const auto [found, is_new] = parsed.try_emplace(text);
  if (is_new) found->second = parse_gate_reply(text).front();
  return found->second;
}

// The names that each order renames, in the order in which it tries them.
std::vector<std::string> names_before(const engine::GateOrder& order) {
  using enum race::Action;
  const std::string number = std::to_string(order.ticket);
  if (order.action == entrust) return {"ticket." + number};
  if (order.action == demote || order.action == grant) return {"ticket." + number, "holder." + number};
  if (order.action == revoke) return {"ticket.*", "holder.*"};
  return {"ticket.*", "holder.*", "go", "taken=*"};
}

std::string name_after(const engine::GateOrder& order) {
  using enum race::Action;
  if (!order.heir.empty()) return "lost=passed," + order.heir;
  return order.action == entrust  ? "holder." + std::to_string(order.ticket)
         : order.action == demote ? "ticket." + std::to_string(order.ticket + 1)
         : order.action == grant  ? "go"
         : order.action == revoke ? "lost=revoked"
                                  : "lost=sealed";
}

bool is_in(const std::string& path, const std::string& copies) {
  return path.starts_with(copies) && path.rfind('/') == copies.size();
}

}  // namespace

Directory* Site::directory(const std::string& path) {
  const auto found = spool.find(path);
  return found == spool.end() ? nullptr : &found->second;
}

std::string Site::ticket_of(const std::string& path) {
  const Directory* found = directory(path);
  return found == nullptr ? "" : found->ticket;
}

// It needs no room.
bool Site::rename(const std::string& path, const std::string& from, const std::string& to) {
  if (from.empty() || ticket_of(path) != from) return false;
  world_.trace("{}: {} becomes {}", path, from, to);
  directory(path)->ticket = to;
  return true;
}

bool Site::record(const std::string& path, const std::string& record, const std::string& value) {
  Directory* found = directory(path);
  if (found == nullptr || !found->records.emplace(record, value).second) return false;
  world_.trace("{}: {} -> {}", path, record, value);
  return true;
}

Process Site::move(const std::string& path, std::string to, std::vector<std::string> prefixes) {
  for (const std::string& prefix : prefixes) {
    const std::string ticket = ticket_of(path);
    if (prefix.ends_with('*') ? !ticket.starts_with(prefix.substr(0, prefix.size() - 1)) : ticket != prefix) continue;
    co_yield world_.moment();
    if (rename(path, ticket, to)) co_return;
  }
}

bool Site::make_directory(const std::string& path, Directory directory) {
  if (has(disk_full) || !spool.emplace(path, directory).second) return false;
  world_.trace("{}: is made with {}", path, directory.ticket);
  return true;
}

bool Site::may_submit(const std::string& path) {
  const Directory* found = directory(path);
  return found != nullptr && found->has_job_file && !found->records.contains("claim") &&
         (found->ticket.starts_with("ticket.") || found->ticket.starts_with("holder."));
}

Process Site::look(const std::string& path, engine::GateReport& report) {
  if (directory(path) == nullptr) {
    if (!has(disk_full)) report.gate = read_gate({.has_job_file = false}).gate;
    co_return;
  }
  const Gate at_first = *directory(path);
  co_yield world_.below(10);
  if (directory(path) == nullptr) co_return;
  // `ls` may miss any record that is made or renamed while it reads.
  Gate listed = *directory(path);
  listed.has_job_files = at_first.has_job_files;
  if (listed.ticket != at_first.ticket && world_.one_in(2)) listed.ticket.clear();
  std::erase_if(listed.records,
                [&](const auto& one) { return !at_first.records.contains(one.first) && world_.one_in(2); });
  if (directory(path)->is_bundle) co_yield world_.below(10);
  const Directory* found = directory(path);
  const engine::GateReport& read = read_gate(listed, found != nullptr && found->is_bundle ? found : nullptr);
  report.gate = read.gate;
  report.members = read.members;
  report.pulse = listed.pulse;
}

Process Site::obey(const engine::GateOrder& order, engine::GateReport& report) {
  const std::string& path = order.directory;
  const bool retires = order.action == race::Action::retire;
  report.name = name_of_copy(path);
  if (order.action == race::Action::submit) {
    offer(order);
    report.obeyed = !has(disk_full);
  } else if (order.action == race::Action::cancel) {
    if (order.members.empty()) record(path, "cancel.all", "");
    for (const std::int64_t index : order.members) record(path, fmt::format("cancel.{}", index), "");
    report.obeyed = true;
  } else if (order.action && !retires && !order.members.empty()) {
    Process obeying = obey_for_members(order);
    co_await obeying;
  } else if (order.action && !(retires && order.is_collected)) {
    Process moving = move(path, name_after(order), names_before(order));
    co_await moving;
    co_yield world_.moment();
  }
  if (retires && !order.is_collected && directory(path) != nullptr && directory(path)->is_bundle) {
    std::vector<std::int64_t> all;
    for (const auto& [index, ticket] : directory(path)->members) all.push_back(index);
    Process losing = lose_members(path, all);
    co_await losing;
  }
  if (!retires) {
    Process looking = look(path, report);
    co_await looking;
    co_return;
  }
  const Directory* found = directory(path);
  report.retired = true;
  report.kept = !order.is_collected && found != nullptr && !found->ticket.starts_with("lost=") &&
                (found->is_bundle ? found->last_member().second > 0 : found->has_job_files);
  if (!report.kept) remove(path);
}

void Site::remove(const std::string& path) {
  const Directory* found = directory(path);
  if (found == nullptr) return;
  withdraw_offer(path);
  world_.trace("{}: is removed", path);
  const Truth& truth = found->truth();
  referee_.require(!found->is_foreign, "nothing lost", truth.id,
                   "had a directory removed by a store that did not make it");
  referee_.require(!referee_.is_kept(path), "nothing lost", truth.id, "had a directory removed that was to be kept");
  for (const Part& part : found->parts) {
    referee_.require(!part.has_output_to_collect && !part.has_result_to_collect, "nothing lost", part.truth->id,
                     "had results removed before they were home");
  }
  for (const Batch& batch : batches_) {
    for (const Wrapper& wrapper : batch.wrappers) {
      if (!wrapper.is_in_script || wrapper.directory != path) continue;
      referee_.require(referee_.may_pass_for_dead(*wrapper.truth), "no end on a guess", wrapper.truth->id,
                       "had its files removed while its script ran");
    }
  }
  spool.erase(path);
}

std::vector<std::string> Site::take_news(const std::string& copies) {
  std::vector<std::string> paths;
  for (auto path = news.begin(); path != news.end();) {
    is_in(*path, copies) ? paths.push_back(news.extract(path++).value()) : void(++path);
  }
  return paths;
}

std::vector<std::string> Site::list_copies(const std::string& copies) const {
  std::vector<std::string> names;
  for (const auto& [path, found] : spool) {
    if (is_in(path, copies)) names.push_back(name_of_copy(path));
  }
  return names;
}

// As src/stage/collect.cpp: only the witness in the record of the end tells that the login node lags.
std::optional<bool> Site::collect(const engine::Collect& command) {
  Directory* found = directory(command.directory);
  if (found == nullptr) return std::nullopt;
  const auto shows = [&](const Part& part) { return world_.now >= part.result_shows_at; };
  const bool has_witness = command.seen.exit && !command.interim_for;
  const bool is_whole = !has_witness || std::ranges::all_of(found->parts, shows);
  if (!is_whole && !command.last_try) return std::nullopt;
  const auto bring = [&](JobId id, const race::GateState& seen) {
    Part& part = found->part_of(id);
    part.has_output_to_collect = false;
    part.truth->is_home = true;
    // Whoever stops a job does without what it had yet to record.
    if (shows(part) || (!seen.exit && part.truth->stopped)) part.has_result_to_collect = false;
  };
  for (const engine::Collect::Earlier& earlier : command.earlier) bring(earlier.token.job, earlier.seen);
  if (command.interim_for) return true;
  bring(command.token.job, command.seen);
  // The files of a bundle's members that came home earlier, without a witness, are among these.
  for (Part& part : found->parts) {
    if (part.truth->is_home && !part.has_output_to_collect && shows(part)) part.has_result_to_collect = false;
  }
  return is_whole;
}

// A site removes a whole directory, or any of its records and files.
void Site::purge() {
  const auto found = world_.any_of(spool);
  if (found == spool.end()) return;
  Directory& purged = found->second;
  for (const Part& part : purged.parts) {
    part.truth->purged = true;
    ++part.truth->mishaps;
    const race::Copy* copy = referee_.copy(*part.truth, found->first);
    if (purged.is_packed && (copy == nullptr || copy->allocation.remote_id.empty())) part.truth->may_run_unseen = true;
  }
  const bool is_whole = world_.one_in(3);
  if (purged.is_packed && (is_whole || world_.one_in(2))) withdraw_offer(found->first);
  if (is_whole) {
    world_.trace("{}: is purged whole", found->first);
    spool.erase(found);
    return;
  }
  if (world_.one_in(2)) purged.has_job_file = false;
  if (world_.one_in(2)) purged.ticket.clear();
  std::erase_if(purged.members, [&](const auto&) { return world_.one_in(3); });
  std::erase_if(purged.records, [&](const auto& record) {
    return world_.one_in(2) && (purged.ticket.empty() || !record.first.starts_with("cancel."));
  });
  world_.trace("{}: is purged but for '{}' and {} records", found->first, purged.ticket, purged.records.size());
}

void Site::lose_inputs() {
  if (const auto found = world_.any_of(spool); found != spool.end()) found->second.has_inputs = false;
}

}  // namespace cjs::simulation
