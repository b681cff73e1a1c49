#include "replay/account.hpp"

#include <algorithm>
#include <utility>

namespace cjs::replay {

engine::LogIn::Result Account::perform(const engine::LogIn& /*command*/) { return {}; }

Survey Account::perform(const engine::TakeSurvey& /*command*/) {
  return {.queues = {{.name = "all", .is_default = true, .waiting = sites_[site_].waiting()}}};
}

void Account::leave_hint(const std::string& name) {
  hints_.insert(name);
  on_hint_();
}

engine::GateReport Account::look(const std::string& name) const {
  return runners_.has(name) ? runners_.look(name) : engine::GateReport{name, gates_.at(ids_.at(name)).shown};
}

Nothing Account::perform(const engine::MakeCopy& command) {
  const JobId id = command.token.job;
  const std::string name = name_of_copy(command.directory);
  if (command.is_packed) {
    std::vector<Runners::Member> members;
    for (const std::int64_t index : command.members.empty() ? std::vector{id.index} : command.members) {
      const std::size_t job = number_of({id.number, index});
      members.push_back({index, job, jobs_.at(job)});
    }
    runners_.make(name, std::move(members));
    return {};
  }
  Gates::Copy copy{
      .site = site_, .leave_hint = [this, name] { leave_hint(name); }, .gate = {.entrusted = command.entrusted}};
  if (command.runner) {
    const Resources& asked = command.request.resources;
    copy.logged = {.requested = asked.walltime, .processors = asked.total(&Chunk::cpus)};
    copy.work = [this, runner = *command.runner](std::size_t its_id) { runners_.start(its_id, runner); };
  } else {
    copy.job = number_of(id);
    copy.logged = jobs_.at(copy.job);
  }
  ids_[name] = gates_.make(std::move(copy));
  return {};
}

SubmitResult Account::perform(const engine::Submit& command) {
  const std::size_t id = ids_.at(name_of_copy(command.directory));
  gates_.submit(id);
  return {SubmitResult::Kind::accepted, std::to_string(id)};
}

// No hint is ever lost here, so a look at a copy that has left none would only repeat the last, and is left out.
engine::WorkGates::Result Account::perform(const engine::WorkGates& command) {
  engine::WorkGates::Result reports;
  for (const engine::GateOrder& order : command.orders) {
    if (!order.action) continue;
    engine::GateReport& report = reports.emplace_back(engine::GateReport{name_of_copy(order.directory)});
    report.retired = order.action == race::Action::retire;
    hints_.erase(report.name);
    if (runners_.has(report.name)) {
      report = runners_.obey(report.name, order);
      continue;
    }
    const auto copy = ids_.find(report.name);
    if (copy == ids_.end()) continue;  // it lost before it was made
    gates_.obey(copy->second, order);
    report.retired ? void(ids_.erase(copy)) : void(report.gate = gates_.at(copy->second).shown);
  }
  for (const std::string& name : std::exchange(hints_, {})) reports.push_back(look(name));
  return reports;
}

std::optional<ListedJob> Account::listed(const std::string& name) const {
  const auto copy = ids_.find(name);
  if (copy == ids_.end() || gates_.at(copy->second).state == SiteState::ended) return std::nullopt;
  return ListedJob{std::to_string(copy->second), name, true, gates_.at(copy->second).state};
}

engine::List::Result Account::perform(const engine::List& /*command*/) {
  engine::List::Result listing;
  for (const auto& [name, id] : ids_) {
    auto job = listed(name);
    if (!job) continue;
    if (clock && job->state == SiteState::waiting && sites_[site_].plan(clock()).contains(id))
      job->starts_in = std::max<Seconds>(0, sites_[site_].plan(clock()).at(id) - clock());
    listing.jobs.push_back(std::move(*job));
  }
  return listing;
}

engine::Ask::Result Account::perform(const engine::Ask& command) {
  engine::Ask::Result answer{.answered = true};
  for (const engine::Ask::Question& question : command.questions) {
    const std::string name = name_of_copy(question.directory);
    // A packed copy has its runner's id.
    const auto has_its_id = [&](const auto& copy) { return std::to_string(copy.second) == question.remote_id; };
    const auto runner = runners_.has(name) ? std::ranges::find_if(ids_, has_its_id) : ids_.end();
    answer.jobs.push_back(listed(runner != ids_.end() ? runner->first : name));
    answer.reports.push_back(look(name));
  }
  return answer;
}

Nothing Account::perform(const engine::Cancel& command) {
  for (const std::string& id : command.ids) gates_.cancel(std::stoul(id));
  for (const std::string& name : command.names) gates_.cancel(ids_.at(name));
  return {};
}

}  // namespace cjs::replay
