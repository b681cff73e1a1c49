#include "test/simulation/network.hpp"

#include <algorithm>

#include "test/simulation/commands.hpp"

namespace cjs::simulation {

template <class Asked>
struct Network::CallOf final : Call {
  engine::Event failure(const char* words) override {
    return engine::Done<Asked>{entry, done.asked, {}, {engine::Failure::Kind::link, words}};
  }
  engine::Done<Asked> done;
};

Milliseconds Network::latency() {
  return hangs && !world_.calm && world_.one_in(30) ? world_.span(60'000) : world_.below(40);
}

bool Network::is_up(const Client& client) const {
  const Site* site = client.site;
  return site != nullptr && site->link == client.link && !site->has(site->cut_off) && client.address != dead_address;
}

bool Network::is_up(const std::string& entry) const { return clients_.contains(entry) && is_up(*clients_.at(entry)); }

// An address is a site's name, with anything after a dot.
std::shared_ptr<const Client> Network::client_for(const ClusterConfig& config, const std::string& store_id) {
  const std::string address = config.login.is_local() ? "local" : config.login.ssh;
  const auto site = std::ranges::find(sites_, address.substr(0, address.find('.')), &Site::name);
  if (site == sites_.end()) return std::make_shared<const Client>();
  const std::string spool = config.spool + "/" + store_id;
  return std::make_shared<const Client>(Client{&*site, site->link, address, spool, spool + "/" + config.name});
}

template <class Asked>
Process Network::carry(std::shared_ptr<CallOf<Asked>> call) {
  engine::Done<Asked>& done = call->done;
  const bool is_sent = call->client == nullptr || is_up(*call->client);
  co_yield latency();
  if (is_sent) {
    Process performing = perform(world_, *call, done);
    co_await performing;
    co_yield latency();
  }
  if (call->is_abandoned) co_return;
  std::erase(calls_, call);
  const bool has_failed = !done.result;
  if (has_failed) done.failure = {is_sent ? engine::Failure::Kind::other : engine::Failure::Kind::link, "it failed"};
  if constexpr (std::is_same_v<Asked, engine::LogIn>) {
    if (!has_failed) clients_[call->entry] = call->client;
  } else if constexpr (std::is_same_v<Asked, engine::Submit>) {
    note_answer(*call, done);
  }
  listener(std::move(done), has_failed);
}

void Network::note_answer(const Call& call, const engine::Done<engine::Submit>& done) {
  using enum SubmitResult::Kind;
  Request& request = referee_.request(name_of_copy(call.client->copies), *call.truth);
  const SubmitResult::Kind kind = done.result ? done.result->kind : unknown;
  if (kind != accepted) referee_.copies_were_held = true;
  const bool is_heeded = referee_.copy(*call.truth, done.asked.directory) != nullptr;
  if (kind == accepted && is_heeded && request.complaints == 0) request.was_taken_before = true;

  if (kind != mistake && kind != complaint) return;
  if (request.complaints++ == 0) request.first_complaint = world_.now;
  request.last_complaint = world_.now;
}

template <class Asked>
void Network::start(const std::string& entry, Asked asked, const std::string& store_id) {
  const auto call = std::make_shared<CallOf<Asked>>();
  call->entry = call->done.entry = entry;
  if constexpr (std::is_same_v<Asked, engine::LogIn>) {
    call->client = client_for(*asked.config, store_id);
  } else if (!entry.empty()) {
    call->client = clients_.at(entry);
  }
  if constexpr (requires { asked.token; }) call->truth = &referee_.truth(asked.token.job);
  call->done.asked = std::move(asked);
  call->process = world_.spawn(carry(call));
  calls_.push_back(call);
}

void Network::send(engine::Command command, const std::string& store_id) {
  std::visit(
      [&]<class Asked>(Asked& asked) {
        if constexpr (std::is_same_v<Asked, engine::Log>) {
          world_.trace("log: {}", asked.line);
        } else if constexpr (!std::is_same_v<Asked, engine::StopTransfer>) {
          start(command.entry, std::move(asked), store_id);
        }
      },
      command.work);
}

void Network::abandon(Call& call) {
  call.is_abandoned = true;
  world_.one_in(2) ? World::kill(call.process) : late_.push_back(call.process);
}

void Network::fail(const std::shared_ptr<Call>& call, const char* words) {
  if (call->is_abandoned) return;
  std::erase(calls_, call);
  abandon(*call);
  const engine::Event failure = call->failure(words);
  if (const auto* done = std::get_if<engine::Done<engine::Submit>>(&failure)) note_answer(*call, *done);
  listener(failure, true);
}

void Network::break_link(Site& site) {
  ++site.link;
  for (const std::shared_ptr<Call>& call : std::vector(calls_)) {
    if (call->client != nullptr && call->client->site == &site) fail(call, "the link broke");
  }
}

void Network::time_out_a_call() {
  if (const auto call = world_.any_of(calls_); call != calls_.end()) fail(std::shared_ptr(*call), "no answer in time");
}

void Network::disown_calls(bool may_land) {
  for (const std::shared_ptr<Call>& call : std::exchange(calls_, {})) abandon(*call);
  clients_.clear();
  if (!may_land) std::ranges::for_each(late_, World::kill);
}

bool Network::has_late_calls() const { return !std::ranges::all_of(late_, &std::weak_ptr<Process>::expired); }

}  // namespace cjs::simulation
