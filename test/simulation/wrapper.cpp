// wrapper.sh on a job's first node, line by line.
#include <utility>

#include "test/simulation/cluster.hpp"

namespace cjs::simulation {

Process Cluster::pass_gate(const Batch& batch, bool& passed) {
  const Token token = batch.token;
  std::string ticket = ticket_of(token);
  co_await kStep;
  const auto may_take = [&] { return ticket.starts_with("holder.") || ticket == "go"; };
  if ((ticket.starts_with("ticket.") || may_take()) && (directory(token) == nullptr || !directory(token)->has_inputs)) {
    rename(token, ticket, "lost=inputs");
    co_return;
  }
  for (int patience = world_.calm || world_.one_in(2) ? 60 : static_cast<int>(world_.below(10)); patience >= 0;
       --patience) {
    co_await kStep;
    passed = (may_take() && rename(token, ticket, "taken=" + batch.id)) || ticket == "taken=" + batch.id ||
             (ticket.starts_with("run.") && ticket.ends_with("=" + batch.id + ",node"));
    if (passed || !(may_take() || ticket.starts_with("ticket."))) co_return;
    if (ticket.starts_with("ticket.") && !has(token, "claim")) {
      has_news = true;
      if (!record(token, "claim", batch.id)) {
        rename(token, ticket, "lost=room");
        co_return;
      }
    }
    if (patience == 1 && ticket.starts_with("ticket.")) rename(token, ticket, "lost=timeout");
    ticket = ticket_of(token);
  }
}

Process Cluster::wrapper(Batch& batch) {
  const Token token = batch.token;
  if (directory(token) == nullptr || !directory(token)->has_job_file) co_return;
  bool passed = false;
  for (Process gate = pass_gate(batch, passed); gate.step();) co_await kStep;
  has_news = true;
  if (!passed) co_return;
  const std::string ticket = ticket_of(token).starts_with("run.") ? ticket_of(token) : "taken=" + batch.id;
  const int runs = ticket.starts_with("run.") ? std::stoi(ticket.substr(4)) : 0;
  batch.traps_signals = true;
  co_await kStep;

  const std::string* last_exit = value_of(token, "exit." + std::to_string(runs));
  if (runs != 0 && (!batch.rerunnable || (last_exit != nullptr && *last_exit != "interrupted"))) co_return;
  if (runs == 0 && (disk_full || batch.signalled || directory(token) == nullptr)) {
    co_await kStep;
    rename(token, ticket, batch.signalled ? "lost=stopped" : "lost=room");
    has_news = true;
    co_return;
  }
  if (runs == 0) directory(token)->has_job_files = true;
  co_await kStep;
  if (!rename(token, ticket, fmt::format("run.{}={},node", runs + 1, batch.id))) co_return;
  has_news = true;
  co_await kStep;

  if (!batch.signalled) {
    begin_script(batch);
    while (!batch.signalled && (is_left_to_the_core(batch) || !world_.one_in(4))) co_await kStep;
    if (!batch.signalled && directory(token) != nullptr) directory(token)->has_result_to_collect = true;
  }
  co_await kStep;
  std::string cause = !batch.signalled ? "finished" : batch.rerunnable ? "interrupted" : "terminated";
  if (const std::string* stop = value_of(token, "stop")) cause = *stop;
  // The pulse is renamed to hold it if there is no room.
  const bool was_full = std::exchange(disk_full, false);
  record(token, "exit." + std::to_string(runs + 1), cause);
  disk_full = was_full;
  has_news = true;
  co_await kStep;
}

void Cluster::begin_script(Batch& batch) {
  const auto [job, serial] = batch.token;
  world_.trace("{}: {}.{} BEGINS ITS SCRIPT as {}", name_, job, serial, batch.id);
  Truth& truth = world_.jobs[job];
  world_.require(++truth.starts <= truth.starts_allowed, Promise::once, job, "started twice");
  // The user is told that a qdel, qhold or qalter has taken effect once the copies from before it are over.
  const race::Copy* copy = truth.committed.find(serial);
  world_.require((copy != nullptr && copy->is_live()) || truth.purged, Promise::withdrawn_stays_withdrawn, job,
                 "started from a copy that was given up");
  Directory* found = directory(batch.token);
  if (found != nullptr && !batch.began_script && copy != nullptr && copy->phase < race::Phase::ended) {
    found->has_output_to_collect = true;
  }
  batch.began_script = true;
}

}  // namespace cjs::simulation
