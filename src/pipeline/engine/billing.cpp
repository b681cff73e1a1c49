#include "pipeline/engine/billing.hpp"

#include <algorithm>

#include "base/attempt.hpp"

namespace cjs::pipeline {
namespace {

MeteredWork work_of(Services& services, const Spec& spec) {
  return {.account = spec.account, .hosts = pcs_of(spec, pool_of(spec, *services.config()))};
}

void heed(Engine& engine, const MeteredWork& work, const Funding& funding) {
  std::set<std::string>& unfunded = engine.board.runs.at(work.run).unfunded;
  unfunded.clear();
  for (const std::string& name : work.hosts) {
    if (!funding.why_not.empty() || std::ranges::count(funding.hosts, name) == 0) unfunded.insert(name);
  }
  engine.active.at(work.run).why_unfunded = funding.why_not;
}

}  // namespace

void require_funds(Services& services, const Spec& spec) {
  const Funding funding = services.meter(work_of(services, spec));
  if (!funding.why_not.empty()) throw Error(funding.why_not);
}

void bill(Engine& engine, RunId id) {
  bool has_ended = false;
  bool is_settled = false;
  attempt("charging pipeline " + std::to_string(id), [&] {
    Guard lock(engine.mutex);
    engine.save(id);  // the bank must never know of more than the store
    const RunRecord run = engine.store.run(id).value_or(RunRecord{});
    has_ended = !run.is_active();
    lock.unlock();
    MeteredWork work = work_of(engine.services, parse_spec(run.text, run.file, nullptr));
    work.run = id;
    work.cpu_milliseconds = run.used;
    const Funding funding = engine.services.meter(work);
    lock.lock();
    if (engine.active.contains(id)) heed(engine, work, funding);
    if (has_ended) engine.store.settle(id);
    is_settled = has_ended;
  });
  const Guard lock(engine.mutex);
  Bill& bill = engine.bills.at(id);
  bill.is_under_way = false;
  bill.was_tried = has_ended;
  if (is_settled) engine.bills.erase(id);
  engine.poke();
}

}  // namespace cjs::pipeline
