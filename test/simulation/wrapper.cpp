// wrapper.sh on a job's first node, line by line.
#include <algorithm>

#include "test/simulation/site.hpp"

namespace cjs::simulation {
namespace {

constexpr Milliseconds kBeat = 5000;

}  // namespace

void Site::tell_core(const Batch& batch) {
  news.insert(batch.directory);
  world_.last_news = world_.now;
}

void Site::give_up(const Batch& batch, const std::string& ticket, const char* why) {
  ++batch.truth->mishaps;
  rename(batch.directory, ticket, why);
  tell_core(batch);
}

// The pulse has a process of its own, so it beats whatever the wrapper is at.
Milliseconds Site::beat(const Batch& batch, Milliseconds pause) {
  if (Directory* found = directory(batch.directory); found != nullptr && !batch.suspended) ++found->pulse;
  return pause;
}

Process Site::pass_gate(Batch& batch, bool& passed) {
  const std::string& path = batch.directory;
  std::string ticket = ticket_of(path);
  co_yield world_.moment();
  const auto may_take = [&] { return ticket.starts_with("holder.") || ticket == "go"; };
  if ((ticket.starts_with("ticket.") || may_take()) && (directory(path) == nullptr || !directory(path)->has_inputs)) {
    co_return give_up(batch, ticket, "lost=inputs");
  }
  bool claimed = false;
  int timeouts = 0;
  for (Milliseconds waited = 0;; ticket = ticket_of(path)) {
    co_yield world_.moment();
    passed = (may_take() && rename(path, ticket, "taken=" + batch.id)) || ticket == "taken=" + batch.id ||
             (ticket.starts_with("run.") && ticket.ends_with("=" + batch.id + ",node"));
    if (passed || !(may_take() || ticket.starts_with("ticket."))) co_return;
    if (ticket.starts_with("ticket.") && !std::exchange(claimed, true)) {
      if (has(disk_full)) co_return give_up(batch, ticket, "lost=room");
      record(path, "claim", batch.id);
      tell_core(batch);
    }
    if (waited < gate_timeout) {
      const Milliseconds pause = std::clamp<Milliseconds>(waited, 100, 2000);
      waited += pause;
      co_yield pause;
    } else {
      if (ticket.starts_with("ticket.")) rename(path, ticket, "lost=timeout");
      if (++timeouts == 3) co_return;
    }
  }
}

Process Site::run_script(Batch& batch) {
  Truth& truth = *batch.truth;
  world_.trace("{}: BEGINS ITS SCRIPT as {}", batch.directory, batch.id);
  referee_.script_begins(truth, batch.directory, name == "local");
  const auto running = std::ranges::count(batches_, true, &Batch::is_in_script);
  referee_.require(running < slots || referee_.was_reconfigured || referee_.was_restored, "within limits", truth.id,
                   "ran on a host that had no free slot");
  Directory* found = directory(batch.directory);
  if (found != nullptr && !batch.began_script && !referee_.may_pass_for_dead(truth))
    found->has_output_to_collect = true;
  batch.is_in_script = batch.began_script = true;
  const bool breaks = has(is_broken);
  truth.met_breakage = truth.met_breakage || breaks;
  batch.status = breaks ? 127 : truth.submission->exit_status;
  for (Milliseconds left = breaks ? 0 : truth.submission->run_time;
       !batch.signalled && (left > 0 || is_left_to_the_core(batch));) {
    co_yield beat(batch, left > 0 ? std::min(left, kBeat) : kBeat);
    if (world_.calm) batch.suspended = false;
    if (!batch.suspended) left -= kBeat;
  }
  batch.is_in_script = batch.suspended = false;
  --truth.running;
  if (batch.signalled) co_return;
  world_.trace("{}: its script ends", batch.directory);
  truth.succeeded = truth.succeeded || batch.status == 0;
  if ((found = directory(batch.directory)) == nullptr) co_return;
  found->has_result_to_collect = true;
  if (has(lags)) found->result_shows_at = lags;
}

Process Site::wrapper(Batch& batch) {
  const std::string& path = batch.directory;
  const bool rerunnable = batch.truth->submission->spec.rerunnable && !is_host;
  if (directory(path) == nullptr || !directory(path)->has_job_file) co_return;
  bool passed = false;
  Process gate = pass_gate(batch, passed);
  co_await gate;
  if (!passed) co_return tell_core(batch);
  const std::string ticket = ticket_of(path).starts_with("run.") ? ticket_of(path) : "taken=" + batch.id;
  const int runs = ticket.starts_with("run.") ? std::stoi(ticket.substr(4)) : 0;
  batch.traps_signals = true;
  if (runs != 0) {
    const StringMap& records = directory(path)->records;
    const auto last_exit = records.find("exit." + std::to_string(runs));
    if (!rerunnable || (last_exit != records.end() && !last_exit->second.starts_with("interrupted"))) co_return;
  }
  tell_core(batch);
  co_yield beat(batch, world_.moment());
  if (runs == 0 && (has(disk_full) || batch.signalled || directory(path) == nullptr)) {
    co_return give_up(batch, ticket, batch.signalled ? "lost=stopped" : "lost=room");
  }
  if (runs == 0) directory(path)->has_job_files = true;
  co_yield beat(batch, world_.moment());
  if (!rename(path, ticket, fmt::format("run.{}={},node", runs + 1, batch.id))) co_return;
  batch.truth->passed_gate = true;
  tell_core(batch);
  co_yield beat(batch, world_.moment());

  if (!batch.signalled) {
    Process script = run_script(batch);
    co_await script;
  }
  const int status = batch.signalled ? 143 : batch.status;
  std::string cause = !batch.signalled ? "finished" : rerunnable ? "interrupted" : "terminated";
  if (const Directory* found = directory(path); found != nullptr && found->records.contains("stop")) {
    cause = found->records.at("stop");
  }
  co_yield beat(batch, world_.moment());
  // With no room, the pulse is renamed to hold it.
  if (record(path, "exit." + std::to_string(runs + 1), fmt::format("{},{},1,wall", cause, status)) &&
      cause == "finished") {
    batch.truth->recorded_end = true;
  }
  tell_core(batch);
  co_yield world_.moment();
}

}  // namespace cjs::simulation
