// The driver's messages: what each does on its cluster, and what can go wrong with it.
#include <algorithm>

#include "test/simulation/driver.hpp"

namespace cjs::simulation {

constexpr std::int64_t kPoll = 5;
constexpr std::int64_t kSecondsBetweenAnswers = 10;

bool Driver::is_under_way(Token token, std::optional<race::Action> action) const {
  return std::ranges::any_of(network_, [&](const Message& message) {
    return message.awaited && message.token == token && message.action == action;
  });
}

void Driver::send(Message message) {
  Message& sent = network_.emplace_back(std::move(message));
  sent.work = carry_out(sent);
}

void Driver::look_at(Cluster& cluster) {
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    for (const race::Copy& copy : jobs_[job].race.copies) {
      const Token token = {job, copy.serial};
      if (copy.cluster != cluster.name() || !copy.is_live() || copy.phase == race::Phase::preparing) continue;
      if (!is_under_way(token, std::nullopt)) send({&cluster, token, copy});
    }
  }
}

void Driver::poll(Cluster& cluster) {
  look_at(cluster);
  const auto is_listing = [&](const Message& one) { return one.awaited && one.is_listing && one.cluster == &cluster; };
  if (std::ranges::any_of(network_, is_listing)) return;
  std::vector<std::pair<std::size_t, race::Copy>> copies;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    for (const race::Copy& copy : jobs_[job].race.copies) {
      if (copy.cluster == cluster.name() && copy.is_live()) copies.emplace_back(job, copy);
    }
  }
  if (copies.empty()) return;
  Message& message = network_.emplace_back(Message{.cluster = &cluster, .is_listing = true});
  message.work = list(message, std::move(copies));
}

Process Driver::list(Message& message, std::vector<std::pair<std::size_t, race::Copy>> copies) {
  const Listing listing = message.cluster->list();
  for (const auto& [job, copy] : copies) {
    if (copy.phase < race::Phase::queued) continue;
    const auto found = listing.find(copy.remote_id);
    message.replies.emplace_back(job,
                                 race::Listed{copy.serial, copy.remote_id,
                                              found == listing.end() ? std::nullopt : std::optional(found->second)});
  }
  co_return;
}

Process Driver::carry_out(Message& message) {
  using race::Action;
  Cluster& cluster = *message.cluster;
  const Token token = message.token;
  const bool rerunnable = jobs_[token.job].race.rerunnable;
  const auto reply = [&](const race::Event& event) { message.replies.emplace_back(token.job, event); };

  if (message.action == Action::prepare) {
    if (cluster.disk_full) co_return;
    cluster.make_directory(token, {.made_late = !message.awaited}, message.entrusts);
    reply(race::Prepared{token.serial, message.entrusts});
  } else if (message.action == Action::submit) {
    std::optional<std::string> id;
    if (!message.is_first_try) id = cluster.find_by_token(token);
    co_await kStep;
    if (!id && !cluster.awaits_submission(token)) co_return;
    co_await kStep;
    if (!id && !world_.calm && world_.one_in(50)) {
      reply(race::GiveUp{token.serial, "refused"});
      co_return;
    }
    if (!id) id = cluster.submit(token, rerunnable, !message.awaited);
    reply(race::Submitted{token.serial, *id, message.is_first_try});
  } else if (message.action == Action::cancel) {
    cluster.cancel(token, message.copy.remote_id);
    reply(race::Cancelled{token.serial, message.copy.remote_id});
  } else if (message.action == Action::collect) {
    if (cluster.collect(token)) reply(race::Collected{token.serial});
  } else if (message.action == Action::retire) {
    bool kept = false;
    for (Process retiring = cluster.retire(token, message.copy.collected, kept); retiring.step();) co_await kStep;
    if (kept) world_.jobs[token.job].kept.insert(token.serial);
    reply(race::Retired{token.serial, now, kept});
  } else {
    const bool asks = message.action == Action::ask;
    const std::string& id = message.copy.remote_id;
    const auto word = asks ? cluster.ask(id.empty() ? cluster.find_by_token(token).value_or("") : id) : std::nullopt;
    GateReport report;
    Process looking = cluster.use_gate(token, asks ? std::nullopt : message.action, message.copy.ticket, report);
    while (looking.step()) co_await kStep;
    if (message.action == Action::demote && settings_.without == Without::read_back) {
      report.sight.emplace().verdict = race::Verdict::lose;
    }
    if (!report.sight) co_return;
    reply(race::Seen{token.serial, *report.sight, now, message.action == Action::seal});
    if (!asks) co_return;
    const auto kind = !word ? race::Answered::Reply::unknown_id : race::Answered::Reply::word;
    reply(race::Answered{token.serial, id, kind, word.value_or(race::SiteWord{}), report.pulse, kSecondsBetweenAnswers,
                         kPoll});
  }
}

void Driver::deliver(Message& message) {
  if (!message.has_listener) return;
  for (auto& [job, event] : message.replies) {
    // Once the core has stopped waiting it may have tried again.
    if (auto* submitted = std::get_if<race::Submitted>(&event)) submitted->first_try &= message.awaited;
    // The core waits for one answer about a copy before it asks again.
    if (message.awaited || !std::holds_alternative<race::Answered>(event)) apply(job, event);
  }
}

void Driver::advance_a_message() {
  const auto message = world_.any_of(network_);
  if (message == network_.end() || (message->due > world_.step && !world_.calm)) return;
  if (message->work.is_running()) {
    message->work.step();
  } else if (message->cluster->reachable) {
    deliver(*message);
    network_.erase(message);
  }
}

void Driver::cut(Cluster& cluster) {
  world_.trace("{}: CUT OFF", cluster.name());
  cluster.reachable = false;
  for (Message& message : network_) message.awaited = message.awaited && message.cluster != &cluster;
}

void Driver::lose_a_message() {
  if (const auto message = world_.any_of(network_); message != network_.end()) network_.erase(message);
}

void Driver::delay_a_message() {
  const auto message = world_.any_of(network_);
  if (message == network_.end()) return;
  message->due = world_.step + world_.below(600);
  if (world_.one_in(2)) message->awaited = false;
}

// A listing answers one query, and a first submission or a `prepare` is sent once; all else may arrive again.
void Driver::repeat_a_message() {
  const auto message = world_.any_of(network_);
  if (message == network_.end() || message->is_listing) return;
  Message again = {message->cluster, message->token, message->copy, message->action};
  again.awaited = false;
  again.has_listener = message->has_listener;
  again.due = world_.step + world_.below(300);
  if (!message->work.is_running()) {
    again.replies = message->replies;
    network_.push_back(std::move(again));
  } else if (message->action != race::Action::prepare && !message->is_first_try) {
    send(std::move(again));
  }
}

}  // namespace cjs::simulation
