#include "test/simulation/commands.hpp"

namespace cjs::simulation {
namespace {

using namespace engine;

void leave_mark(const Call& call, const Mark& mark) {
  Mark& left = call.client->site->marks[call.client->spool][mark.epoch];
  if (mark.commits >= left.commits) left = mark;
}

bool is_silent(const Call& call) { return call.client->site->has(call.client->site->silent); }

Process obey_all(Site& site, const std::vector<GateOrder>& orders, std::vector<GateReport>& reports) {
  for (const GateOrder& order : orders) {
    Process obeying = site.obey(order, reports.emplace_back());
    co_await obeying;
  }
}

}  // namespace

Process perform(World& /*world*/, const Call& call, Done<LogIn>& done) {
  done.result = {.copies = call.client->copies, .cpus = 4};
  for (const auto& [epoch, mark] : call.client->site->marks[call.client->spool]) done.result->marks.push_back(mark);
  leave_mark(call, done.asked.mark);
  co_return;
}

Process perform(World& /*world*/, const Call& call, Done<WorkGates>& done) {
  Site& site = *call.client->site;
  std::vector<GateReport>& reports = done.result.emplace();
  if (!done.asked.tasks.empty()) leave_mark(call, done.asked.mark);
  Process obeying = obey_all(site, done.asked.orders, reports);
  co_await obeying;
  std::vector<GateOrder> looks;
  for (std::string& path : site.take_news(call.client->copies)) looks.push_back({{}, std::move(path)});
  Process looking = obey_all(site, looks, reports);
  co_await looking;
}

Process perform(World& world, const Call& call, Done<SendInputs>& done) {
  co_yield world.span(1000);
  if (!call.client->site->has(call.client->site->disk_full)) done.result = {.manifest = "manifest"};
}

Process perform(World& world, const Call& /*call*/, Done<TakeSnapshot>& done) {
  co_yield world.span(500);
  done.result = {.reference = "snapshot"};
}

Process perform(World& /*world*/, const Call& call, Done<MakeCopy>& done) {
  leave_mark(call, done.asked.mark);
  Directory directory;
  directory.ticket = done.asked.entrusted ? "holder.0" : "ticket.0";
  directory.runner = done.asked.runner;
  directory.is_packed = done.asked.is_packed;
  directory.is_bundle = !done.asked.members.empty();
  directory.walltime = done.asked.request.resources.walltime;
  directory.made_late = call.is_abandoned;
  if (!directory.is_bundle) directory.parts.push_back({call.truth});
  for (const std::int64_t index : done.asked.members) {
    directory.parts.push_back({&call.truth->submission->members.at(index)});
    directory.members[index] = "";
  }
  if (call.client->site->make_directory(done.asked.directory, directory)) done.result.emplace();
  co_return;
}

Process perform(World& world, const Call& call, Done<Submit>& done) {
  Site& site = *call.client->site;
  const std::string& path = done.asked.directory;
  if (!done.asked.first_try) {
    if (is_silent(call)) co_return;
    if (const std::string id = site.find_by_name(path); !id.empty()) {
      done.result = {SubmitResult::Kind::accepted, id};
      co_return;
    }
    co_yield world.moment();
    if (call.is_abandoned) co_return;
  }
  leave_mark(call, done.asked.mark);
  done.result.emplace();
  if (!site.may_submit(path)) co_return;
  co_yield world.moment();
  done.result = site.submit(path, *call.truth, call.is_abandoned);
}

Process perform(World& world, const Call& call, Done<Cancel>& done) {
  std::vector<std::string> ids = done.asked.ids;
  for (const std::string& name : done.asked.names) {
    if (is_silent(call)) co_return;
    ids.push_back(call.client->site->find_by_name(name));
    co_yield world.moment();
    if (call.is_abandoned) co_return;
  }
  if (!ids.empty() && is_silent(call)) co_return;
  for (const std::string& id : ids) call.client->site->cancel(id);
  done.result.emplace();
}

Process perform(World& /*world*/, const Call& call, Done<List>& done) {
  if (!is_silent(call)) done.result = {.jobs = call.client->site->list()};
  co_return;
}

Process perform(World& world, const Call& call, Done<Ask>& done) {
  Site& site = *call.client->site;
  const bool answers = !is_silent(call) && !site.has(site.only_lists);
  Ask::Result result{.answered = true};
  std::vector<GateOrder> looks;
  for (const Ask::Question& question : done.asked.questions) {
    const bool needs_id = question.remote_id.empty() && !question.never_submitted;
    if (needs_id && is_silent(call)) co_return;
    const std::string id = needs_id ? site.find_by_name(question.directory) : question.remote_id;
    result.answered = result.answered && (id.empty() || answers);
    result.jobs.push_back(answers ? site.ask(id) : std::nullopt);
    if (!question.directory.empty()) looks.push_back({{}, question.directory});
  }
  co_yield world.moment();
  Process looking = obey_all(site, looks, result.reports);
  co_await looking;
  done.result = std::move(result);
}

Process perform(World& /*world*/, const Call& call, Done<TakeSurvey>& done) {
  if (!is_silent(call)) done.result.emplace();
  co_return;
}

Process perform(World& world, const Call& call, Done<Collect>& done) {
  co_yield world.span(1000);
  if (call.is_abandoned) co_return;
  if (const auto is_whole = call.client->site->collect(done.asked)) {
    done.result.emplace().is_whole = *is_whole;
    done.result->site_streams.resize(2);
  }
}

Process perform(World& /*world*/, const Call& call, Done<ListCopies>& done) {
  done.result = call.client->site->list_copies(call.client->copies);
  co_return;
}

Process perform(World& /*world*/, const Call& call, Done<Tidy>& done) {
  std::vector<GateReport> reports;
  Process obeying = obey_all(*call.client->site, done.asked.strays, reports);
  co_await obeying;
  for (const std::string& epoch : done.asked.old_marks) call.client->site->marks[call.client->spool].erase(epoch);
  done.result.emplace();
}

}  // namespace cjs::simulation
