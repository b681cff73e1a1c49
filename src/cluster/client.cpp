// The spool and the scheduler. Files are in transfers.cpp and site_output.cpp.
#include "cluster/client.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/attempt.hpp"
#include "base/shell_library.hpp"
#include "base/text.hpp"
#include "cluster/gate_protocol.hpp"
#include "embedded/spool.hpp"

namespace cjs {
namespace {

constexpr std::chrono::seconds kCommandLimit{120};
constexpr std::chrono::seconds kQueryLimit{60};
constexpr std::chrono::seconds kSweepLimit{3600};
constexpr int kHasBeenToItsGate = 117;  // from submit_copy

std::string mark_in(const std::string& spool, const engine::Mark& mark) {
  const std::string text = fmt::format("{:015} {:015} {}", mark.commits, mark.last_number, mark.branch);
  return in_spool({"leave_mark", spool + "/marks/" + mark.epoch, text}) + "\n";
}

}  // namespace

ClusterClient::ClusterClient(const engine::LogIn& command, std::shared_ptr<Link> link, const std::string& store_id,
                             Stager& stager)
    : stager_(stager), adapter_(make_adapter(*command.config)), epoch_(command.mark.epoch) {
  const ClusterConfig& config = *command.config;
  link->connect();
  logins_ = link->status().logins;
  const std::string spool = remote_path_word(config.spool) + "/" + store_id;
  const Reply reply =
      link->run(in_spool({"open_spool", config.name}) + " " + spool + "\n" + mark_in(".", command.mark), kQueryLimit);
  const auto lines = split(reply.output, '\n');
  const auto found = std::ranges::find(lines, "found");
  if (reply.status != 0 || lines.end() - found < 6 || !found[1].starts_with('/')) {
    throw Error(fmt::format("cannot use the spool {}: {}", config.spool, complaint(reply)));
  }
  endpoint_ = {command.config, std::move(link), found[1], found[2]};
  user_ = {found[4], found[2], found[3]};
  login_ = {found[1] + "/copies/" + config.name, parse_integer(found[5]).value_or(1)};
  for (auto line = found + 6; line != lines.end(); ++line) {
    const std::vector<std::string> words = split_words(*line);
    if (words.size() == 5)
      login_.marks.push_back(
          {words[1], parse_integer(words[2]).value_or(0), parse_integer(words[3]).value_or(0), words[4]});
  }
}

bool ClusterClient::is_up() const {
  const LinkStatus status = endpoint_.link->status();
  return status.state == LinkStatus::State::up && status.logins == logins_;
}

Reply ClusterClient::run(const std::string& script) const { return endpoint_.link->run(script, kCommandLimit); }

// Commands overtake each other, and a mark must not go back.
std::string ClusterClient::mark_command(const engine::Mark& mark) const {
  const std::lock_guard lock(mark_mutex_);
  if (mark.commits >= newest_mark_.commits) newest_mark_ = mark;
  return mark_in(endpoint_.spool, newest_mark_);
}

void ClusterClient::start(
    const engine::WorkGates& command,
    std::function<void(std::optional<engine::WorkGates::Result>, const std::string&)> done) const {
  auto report = [done = std::move(done)](const std::optional<Reply>& reply, const std::string& failure) {
    done(reply ? std::optional(parse_gate_reply(reply->output)) : std::nullopt, failure);
  };
  const std::string script = outlook_orders(command.outlooks) + gate_orders(command.orders, login_.copies);
  if (std::ranges::none_of(command.orders, [](const engine::GateOrder& order) { return order.action.has_value(); }))
    return endpoint_.link->peek_then(script, std::move(report));
  endpoint_.link->quick_then(mark_command(command.mark) + script, std::move(report));
}

std::vector<std::string> ClusterClient::find_by_name(const std::string& name) const {
  const Reply reply = run(adapter_->find_command(name));
  const auto ids = adapter_->parse_find(reply, name);
  if (!ids) throw Error("its scheduler does not answer: " + complaint(reply));
  return *ids;
}

SubmitResult ClusterClient::perform(const engine::Submit& command) const {
  const auto ids = command.first_try ? std::vector<std::string>{} : find_by_name(name_of_copy(command.directory));
  if (!ids.empty()) return {SubmitResult::Kind::accepted, ids.front()};
  const Reply reply = run(mark_command(command.mark) + in_spool({"submit_copy", command.directory}));
  return reply.status == kHasBeenToItsGate ? SubmitResult{} : adapter_->parse_submit(reply);
}

Nothing ClusterClient::perform(const engine::Cancel& command) const {
  std::vector<std::string> ids = command.ids;
  for (const std::string& name : command.names) std::ranges::move(find_by_name(name), std::back_inserter(ids));
  if (ids.empty()) return {};
  const Reply reply = run(adapter_->cancel_command(ids));
  if (!adapter_->parse_cancel(reply)) throw Error("its scheduler does not delete the job: " + complaint(reply));
  return {};
}

engine::List::Result ClusterClient::perform(const engine::List& command) const {
  const Reply reply = endpoint_.link->run(adapter_->list_command(), kQueryLimit);
  auto jobs = adapter_->parse_list(reply);
  if (!jobs) throw Error("status query: " + complaint(reply));
  engine::List::Result result{std::move(*jobs)};
  if (!command.with_site_files) return result;
  for (const std::string& line :
       split(endpoint_.link->quick(in_spool({"list_site_output", login_.copies})).output, '\n')) {
    result.site_files.push_back({line.substr(0, line.find('.')), line.ends_with(" empty")});
  }
  return result;
}

engine::Ask::Result ClusterClient::perform(const engine::Ask& command) const {
  std::vector<std::string> id_of_each;
  std::vector<engine::GateOrder> looks;
  for (const engine::Ask::Question& question : command.questions) {
    const bool needs_id = question.remote_id.empty() && !question.never_submitted;
    const auto found = needs_id ? find_by_name(name_of_copy(question.directory)) : std::vector{question.remote_id};
    id_of_each.push_back(found.empty() ? "" : found[0]);
    if (!question.directory.empty()) looks.push_back({{}, question.directory});
  }
  std::vector<std::string> ids = id_of_each;
  std::erase(ids, "");
  std::optional<std::vector<ListedJob>> known = std::vector<ListedJob>{};
  const auto ask = [&] {
    known = adapter_->parse_ask(endpoint_.link->run(adapter_->ask_command(ids), kQueryLimit), ids);
  };
  if (!ids.empty() && !attempt(endpoint_.config->name, ask).empty()) known.reset();
  engine::Ask::Result result{known.has_value(), std::vector<std::optional<ListedJob>>(id_of_each.size())};
  for (const ListedJob& job : known.value_or(std::vector<ListedJob>{})) {
    for (std::size_t i = 0; i < id_of_each.size(); ++i) {
      if (id_of_each[i] == job.id) result.jobs[i] = job;
    }
  }
  if (!looks.empty()) result.reports = parse_gate_reply(run(gate_orders(looks)).output);
  return result;
}

Survey ClusterClient::perform(const engine::TakeSurvey& /*command*/) const {
  const Reply reply = endpoint_.link->run(adapter_->survey_command(), kQueryLimit);
  const auto survey = adapter_->parse_survey(reply);
  if (!survey) throw Error("survey: " + complaint(reply));
  return *survey;
}

engine::Probe::Result ClusterClient::perform(const engine::Probe& command) const {
  return parse_probe(endpoint_.link->run(probe_command(*endpoint_.config, command.needs), kQueryLimit), command.needs);
}

engine::ListCopies::Result ClusterClient::perform(const engine::ListCopies& /*command*/) const {
  const Reply reply = endpoint_.link->run(in_spool({"list_copies", login_.copies}), kSweepLimit);
  if (reply.status != 0) throw Error("cannot list " + login_.copies + ": " + complaint(reply));
  return split(reply.output, '\n');
}

Nothing ClusterClient::perform(const engine::Tidy& command) const {
  Link& link = *endpoint_.link;
  if (!command.strays.empty()) link.run(gate_orders(command.strays), kSweepLimit);
  if (!command.old_marks.empty())
    link.quick(in_spool({"remove_marks", endpoint_.spool, epoch_}) + " " + sh_words(command.old_marks));
  link.run(in_spool({"empty_trash", login_.copies}), kSweepLimit);
  // The cache is no reason for copies to wait.
  attempt(endpoint_.config->name, [&] {
    if (command.makes_room) stager_.make_room(endpoint_);
    if (command.cache_lifetime) stager_.prune_cache(endpoint_, *command.cache_lifetime);
  });
  return {};
}

void ClusterClient::signal(JobId job, const race::Copy& copy, const std::string& name) const {
  const std::string part = copy.run.is_bundled ? std::to_string(job.index) : "all";
  const Reply reply = endpoint_.link->run(copy.is_packed() ? signal_order(copy.run.directory, part, name)
                                                           : adapter_->signal_command(copy.allocation.remote_id, name),
                                          kQueryLimit);
  if (reply.status != 0) throw Error(endpoint_.config->name + ": " + complaint(reply));
}

std::vector<std::string> ClusterClient::pending_requests(const std::string& directory) const {
  return split_words(endpoint_.link->quick(in_spool({"list_requests", directory})).output);
}

std::string ClusterClient::read_request(const std::string& directory, const std::string& name,
                                        std::size_t limit) const {
  return run(in_spool({"read_request", directory, name, std::to_string(limit / 65536 + 1)})).output;
}

void ClusterClient::reply(const std::string& directory, const std::string& name, const Printout& printout) const {
  endpoint_.link->quick(in_spool({"reply", directory, name, std::to_string(printout.out.size()),
                                  std::to_string(printout.err.size()), std::to_string(printout.status)}),
                        printout.out + printout.err);
}

std::string in_spool(const std::vector<std::string>& words) {
  static const ShellLibrary& library = *new ShellLibrary{embedded::spool};
  return library.script(sh_words(words));
}

std::string complaint(const Reply& reply) {
  const std::string_view words = trim(reply.output);
  return words.empty() ? fmt::format("exit status {}", reply.status) : replace_all(words.substr(0, 1000), "\n", "; ");
}

}  // namespace cjs
