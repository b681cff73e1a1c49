// wrapper.sh on a job's first node, line by line.
#include "test/simulation/cluster.hpp"

namespace cjs::simulation {

Process Cluster::pass_gate(const Batch& batch, bool& passed) {
  const Token token = batch.token;
  if (!has(token, "verdict")) {
    co_await kStep;
    if (directory(token) == nullptr || !directory(token)->has_inputs) {
      record(token, "lacking", "-");
      co_await kStep;
      record(token, "verdict", "lose");
    } else if (!has(token, "holder")) {
      co_await kStep;
      record(token, "claim", batch.id);
      has_news = true;
    }
  }
  std::size_t patience = world_.calm || world_.one_in(2) ? 60 : world_.below(10);
  while (!has(token, "verdict")) {
    if (!has(token, "made")) co_return;
    const bool entrusted = has(token, "holder");
    co_await kStep;
    if (entrusted && record(token, "verdict", "go")) break;
    if (patience-- == 0) {
      record(token, "verdict", "lose");
      break;
    }
  }
  co_await kStep;
  if (!says(token, "verdict", "go")) co_return;
  co_await kStep;
  if (!record(token, "taken", batch.id) && !says(token, "taken", batch.id)) co_return;
  co_await kStep;
  passed = has(token, "made") && directory(token)->has_job_file;
}

Process Cluster::wrapper(Batch& batch) {
  const Token token = batch.token;
  if (!has(token, "made") || !directory(token)->has_job_file) co_return;
  bool passed = false;
  for (Process gate = pass_gate(batch, passed); gate.step();) co_await kStep;
  has_news = true;
  if (!passed) co_return;
  batch.traps_signals = true;
  co_await kStep;

  int runs = 0;
  while (has(token, "start." + std::to_string(runs + 1))) ++runs;
  if (!has(token, "made")) co_return;
  const std::string last_exit = "exit." + std::to_string(runs);
  if (has(token, last_exit) && !says(token, last_exit, "interrupted")) co_return;
  if (runs != 0 && !batch.rerunnable) co_return;
  co_await kStep;
  if (runs == 0 && !has(token, "built") && !(record(token, "built", "-") && !batch.signalled)) {
    co_await kStep;
    record(token, "exit.0", "unstarted");
    has_news = true;
    co_return;
  }
  co_await kStep;
  if (!record(token, "start." + std::to_string(++runs), "node")) co_return;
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
  record(token, "exit." + std::to_string(runs), cause);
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
