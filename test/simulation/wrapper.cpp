// wrapper.sh on a job's first node, line by line.
#include <algorithm>

#include "test/simulation/site.hpp"

namespace cjs::simulation {
namespace {

constexpr Milliseconds kBeat = 5000;
constexpr Milliseconds kLongestBeforePassing = 3000;

}  // namespace

void Site::tell_core(const std::string& path) {
  news.insert(path);
  world_.last_news = world_.now;
}

void Site::give_up(const Wrapper& wrapper, const std::string& ticket, const char* why) {
  if (const Directory* found = directory(wrapper.directory)) {
    for (const Part& part : found->parts) ++part.truth->mishaps;
  }
  rename(wrapper.directory, ticket, why);
  tell_core(wrapper.directory);
}

// The pulse has a process of its own, so it beats whatever the wrapper is at.
Milliseconds Site::beat(const Wrapper& wrapper, Milliseconds pause) {
  if (Directory* found = directory(wrapper.directory); found != nullptr && !wrapper.batch->suspended) ++found->pulse;
  return pause;
}

// Nothing but its own wrapper stops a packed job alone.
bool Site::is_signalled(Wrapper& wrapper) {
  const Directory* found = wrapper.is_packed ? directory(wrapper.directory) : nullptr;
  if (found != nullptr && !wrapper.batch->suspended && wrapper.stop.empty() && wrapper.is_in_script &&
      found->records.contains(wrapper.is_bundle ? fmt::format("cancel.{}", wrapper.truth->id.index) : "cancel.all"))
    wrapper.stop = "cancelled";
  return !wrapper.stop.empty() || wrapper.batch->signalled;
}

Process Site::pass_gate(Wrapper& wrapper, bool& passed) {
  const std::string& path = wrapper.directory;
  const std::string& id = wrapper.batch->id;
  std::string ticket = ticket_of(path);
  co_yield world_.moment();
  const auto may_take = [&] { return ticket.starts_with("holder.") || ticket == "go"; };
  if ((ticket.starts_with("ticket.") || may_take()) && (directory(path) == nullptr || !directory(path)->has_inputs)) {
    co_return give_up(wrapper, ticket, "lost=inputs");
  }
  bool claimed = false;
  int timeouts = 0;
  Milliseconds& waited = wrapper.waited;
  for (;; ticket = ticket_of(path)) {
    co_yield world_.moment();
    passed = (may_take() && rename(path, ticket, "taken=" + id)) || ticket == "taken=" + id ||
             (ticket.starts_with("run.") && ticket.ends_with("=" + id + ",node"));
    if (passed || wrapper.is_packed || !(may_take() || ticket.starts_with("ticket."))) co_return;
    if (ticket.starts_with("ticket.") && !std::exchange(claimed, true)) {
      if (has(disk_full)) co_return give_up(wrapper, ticket, "lost=room");
      record(path, "claim", id);
      tell_core(path);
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

// Empty if it is to leave.
std::string Site::heir_for(const Wrapper& wrapper) {
  constexpr std::string_view kPassed = "lost=passed,";
  const Directory* found = directory(wrapper.directory);
  if (found == nullptr || !found->ticket.starts_with(kPassed) || wrapper.waited > kLongestBeforePassing ||
      !found->records.contains("claim") || found->records.at("claim") != wrapper.batch->id)
    return "";
  std::string heir =
      wrapper.directory.substr(0, wrapper.directory.rfind('/') + 1) + found->ticket.substr(kPassed.size());
  if (directory(heir) == nullptr) return "";
  const auto request_of = [](const Truth& truth) {
    const JobSpec& spec = truth.submission->spec;
    return std::tuple(spec.account, spec.rerunnable, spec.resources.walltime);
  };
  referee_.require(request_of(directory(heir)->truth()) == request_of(*wrapper.truth), "only where it may",
                   directory(heir)->truth().id, "was given an allocation of another request");
  return heir;
}

void Site::leave_script(Wrapper& wrapper) {
  if (std::exchange(wrapper.is_in_script, false)) --wrapper.truth->running;
}

Process Site::run_script(Wrapper& wrapper) {
  Batch& batch = *wrapper.batch;
  Truth& truth = *wrapper.truth;
  world_.trace("{}: {} BEGINS ITS SCRIPT in {}", wrapper.directory, truth.id.index, batch.id);
  referee_.script_begins(truth, wrapper.directory, name == "local");
  std::int64_t running = 0;
  for (const Batch& one : batches_) running += std::ranges::count(one.wrappers, true, &Wrapper::is_in_script);
  referee_.require(running < slots || referee_.was_reconfigured || referee_.was_restored, "within limits", truth.id,
                   "ran on a host that had no free slot");
  Directory* found = directory(wrapper.directory);
  if (batch.began.insert(&truth).second && found != nullptr && !referee_.may_pass_for_dead(truth))
    found->part_of(truth.id).has_output_to_collect = true;
  wrapper.is_in_script = true;
  ++tally[wrapper.is_bundle                      ? "start: in a bundle"
          : wrapper.is_packed                    ? "start: packed"
          : wrapper.directory != batch.directory ? "start: passed on by a loser"
                                                 : "start: alone"];
  const bool breaks = has(is_broken);
  truth.met_breakage = truth.met_breakage || breaks;
  wrapper.status = breaks ? 127 : truth.submission->exit_status;
  for (Milliseconds left = breaks ? 0 : truth.run_time;
       !is_signalled(wrapper) && (left > 0 || is_left_to_the_core(wrapper));) {
    co_yield beat(wrapper, left > 0 ? std::min(left, kBeat) : kBeat);
    if (world_.calm) batch.suspended = false;
    if (!batch.suspended) left -= kBeat;
  }
  leave_script(wrapper);
  if (!batch.is_in_script()) batch.suspended = false;
  if (!wrapper.stop.empty() || batch.signalled) co_return;
  world_.trace("{}: its script ends", wrapper.directory);
  truth.succeeded = truth.succeeded || wrapper.status == 0;
  if ((found = directory(wrapper.directory)) == nullptr) co_return;
  Part& part = found->part_of(truth.id);
  part.has_result_to_collect = true;
  if (has(lags)) part.result_shows_at = lags;
}

// The words of the record of its script's end.
std::string Site::judge(Wrapper& wrapper) {
  const bool rerunnable = wrapper.truth->submission->spec.rerunnable && !is_host;
  std::string cause = !wrapper.batch->signalled ? "finished" : rerunnable ? "interrupted" : "terminated";
  const Directory* found = directory(wrapper.directory);
  if (found != nullptr && found->records.contains("stop")) cause = found->records.at("stop");
  if (!wrapper.stop.empty()) cause = wrapper.stop;
  const int status = wrapper.batch->signalled || !wrapper.stop.empty() ? 143 : wrapper.status;
  return fmt::format("{},{},{}", cause, status, wrapper.truth->seconds());
}

void Site::note_record(Wrapper& wrapper, Truth& truth, const std::string& exit) {
  ++truth.records;
  if (wrapper.is_packed && !exit.starts_with("interrupted")) wrapper.batch->began.erase(&truth);
  if (exit.starts_with("finished") && !exit.starts_with("finished,143")) truth.recorded_end = true;
}

Process Site::wrap(Wrapper& wrapper) {
  Batch& batch = *wrapper.batch;
  const std::string& path = wrapper.directory;
  const bool rerunnable = wrapper.truth->submission->spec.rerunnable && !is_host;
  if (directory(path) == nullptr || !directory(path)->has_job_file) co_return;
  const std::optional<Runner> runner = directory(path)->runner;
  bool passed = false;
  Process gate = pass_gate(wrapper, passed);
  co_await gate;

  if (!passed) tell_core(path);
  if (const std::string heir = passed ? "" : heir_for(wrapper); !heir.empty()) {
    world_.trace("{}: {} goes on to {}", path, batch.id, heir);
    wrapper = {.batch = &batch, .directory = heir, .truth = &directory(heir)->truth()};
    wrapper.truth->may_run_unseen = true;
    Process next = wrap(wrapper);
    co_await next;
  }
  if (!passed) co_return;
  const std::string ticket = ticket_of(path).starts_with("run.") ? ticket_of(path) : "taken=" + batch.id;
  const int runs = ticket.starts_with("run.") ? std::stoi(ticket.substr(4)) : 0;
  batch.traps_signals = true;
  if (runs != 0) {
    const StringMap& records = directory(path)->records;
    const auto last_exit = records.find("exit." + std::to_string(runs));
    if (last_exit != records.end() && !last_exit->second.starts_with("interrupted")) co_return;
    if (!rerunnable || records.contains("cancel.all")) {
      const std::string count = wrapper.is_bundle ? fmt::format(",n{}", directory(path)->last_member().second) : "";
      if (wrapper.is_packed) record(path, "exit." + std::to_string(runs), "terminated,137,0" + count + ",wall");
      co_return tell_core(path);
    }
  }
  tell_core(path);
  co_yield beat(wrapper, world_.moment());
  const bool is_stopped =
      batch.signalled || (directory(path) != nullptr && directory(path)->records.contains("cancel.all"));
  if (runs == 0 && (has(disk_full) || is_stopped || directory(path) == nullptr)) {
    co_return give_up(wrapper, ticket, is_stopped ? "lost=stopped" : "lost=room");
  }
  if (runs == 0) directory(path)->has_job_files = true;
  co_yield beat(wrapper, world_.moment());
  if (!rename(path, ticket, fmt::format("run.{}={},node", runs + 1, batch.id))) co_return;
  if (!wrapper.is_bundle) ++wrapper.truth->passes;
  tell_core(path);
  co_yield beat(wrapper, world_.moment());

  if (wrapper.is_bundle || !batch.signalled) {
    Process work = wrapper.is_bundle ? run_members(wrapper, runs + 1)
                   : runner          ? run_slots(wrapper)
                                     : run_script(wrapper);
    co_await work;
  }
  if (!wrapper.is_bundle) wrapper.exit = judge(wrapper);
  co_yield beat(wrapper, world_.moment());
  // With no room, the pulse is renamed to hold it.
  if (record(path, "exit." + std::to_string(runs + 1), wrapper.exit + ",wall") && wrapper.truth != nullptr)
    note_record(wrapper, *wrapper.truth, wrapper.exit);
  tell_core(path);
  co_yield world_.moment();
}

}  // namespace cjs::simulation
