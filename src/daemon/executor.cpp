#include "daemon/executor.hpp"

#include <fcntl.h>

#include "daemon/daemon.hpp"
#include "daemon/inner_request.hpp"
#include "daemon/job_requests.hpp"
#include "job/submission.hpp"
#include "stage/workspace.hpp"

namespace cjs {
namespace {

using namespace engine;

constexpr Milliseconds kProgressEvery = 200;

Failure current_failure() {
  using enum Failure::Kind;
  try {
    throw;
  } catch (const LinkError& error) {
    return {link, error.what()};
  } catch (const StageWaits& error) {
    return {waits, error.what()};
  } catch (const InputsChanged& error) {
    return {changed, error.what()};
  } catch (const StageRefused& error) {
    return {refused, error.what()};
  } catch (const std::exception& error) {
    return {other, *error.what() == '\0' ? "failed" : error.what()};
  }
}

Nothing write_refusal(const WriteRefusal& refusal) {
  JobId id = refusal.job;
  if (id.is_array()) id.index = refusal.spec->array->ranges.front().first;
  const OutputPaths paths = output_paths(*refusal.spec, id, refusal.server);
  const std::string& path = paths.err.empty() ? paths.out : paths.err;
  if (path.empty()) return {};
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  if (!file) throw_errno(path);
  write_all(file.get(), "cjs: " + refusal.reason + "\n", path);
  return {};
}

// Again, since its parent's results may have brought symbolic links home.
void check_confinement(const auto& command) {
  try {
    if (!command.confined_to.empty()) require_confined(*command.spec, command.confined_to, nullptr);
  } catch (const Error& error) {
    throw StageRefused(error.what());
  }
}

template <class Asked>
Asked as_asked_of(const ClusterClient& client, Asked command) {
  if constexpr (std::is_same_v<Asked, SendInputs> || std::is_same_v<Asked, MakeCopy> || std::is_same_v<Asked, Collect>)
    command.spec = as_run_on(*client.endpoint().config, command.spec);
  return command;
}

}  // namespace

Executor::Executor(Daemon& daemon)
    : stager(
          daemon.directory, [&daemon](const std::string& cluster) { return daemon.client_named(cluster)->endpoint(); },
          [&daemon] { return daemon.call([&] { return daemon.store().snapshots_and_manifests(); }); }),
      daemon_(daemon) {}

// From any thread.
template <class Asked>
void Executor::finish(Done<Asked> done, int life) {
  daemon_.post([this, life, done = std::move(done)] {
    --(life == life_ ? running_ : disowned_)[done.entry];
    if (life != life_) return;
    if constexpr (std::is_same_v<Asked, SendInputs> || std::is_same_v<Asked, Collect>)
      transfers_.erase(done.asked.token);
    if (!done.result) check_link(done.entry);
    if (life == life_) daemon_.step(done);
  });
}

template <class Asked>
void Executor::in_pool(TaskQueue& pool, const std::string& entry, const Asked& asked,
                       std::function<typename Asked::Result(const Asked&)> work) {
  pool.post([this, done = Done<Asked>{entry, asked}, work = std::move(work), life = life_.load()]() mutable {
    try {
      if (life != life_) throw LinkError("the core has started afresh");
      done.result = work(done.asked);
    } catch (const std::exception&) {
      done.failure = current_failure();
    }
    finish(std::move(done), life);
  });
}

Progress Executor::progress_of(const Task& task) {
  const auto is_to_stop = transfers_[task.token] = std::make_shared<std::atomic<bool>>(false);
  return [this, task, is_to_stop, life = life_.load(), next = std::make_shared<std::atomic<Milliseconds>>(0)](
             std::int64_t done, std::int64_t total) {
    if (life != life_) throw LinkError("the core has started afresh");
    if (*is_to_stop) throw Error("no longer needed");
    if (total == 0 || steady_milliseconds() < *next) return;
    *next = steady_milliseconds() + kProgressEvery;
    daemon_.post([=, this] {
      if (life == life_) daemon_.step(Progressed{task, done, total});
    });
  };
}

template <class Asked>
void Executor::start(const std::string& entry, const Asked& asked) {
  ++running_[entry];
  const std::shared_ptr<const ClusterClient> client = this->client(entry);
  if constexpr (std::is_same_v<Asked, LogIn>) {
    if (disowned_[entry] > 0)
      return finish(Done<LogIn>{entry, asked, {}, {Failure::Kind::link, "earlier commands have yet to end"}}, life_);
    in_pool<LogIn>(
        logins_, entry, asked,
        [this, entry, link = link_for(asked.config->login), id = daemon_.state().store_id](const LogIn& command) {
          const auto made = std::make_shared<const ClusterClient>(command, link, id, stager);
          daemon_.post([this, entry, made] { clients_[entry] = made; });
          return made->login();
        });
  } else if constexpr (std::is_same_v<Asked, WorkGates>) {
    client->start(asked, [this, entry, asked, life = life_.load()](std::optional<WorkGates::Result> result,
                                                                   const std::string& failure) {
      finish(Done<WorkGates>{entry, asked, std::move(result), {Failure::Kind::link, failure}}, life);
    });
  } else if constexpr (std::is_same_v<Asked, SendInputs> || std::is_same_v<Asked, Collect>) {
    const Task task{asked.token, std::is_same_v<Asked, Collect> ? race::Action::collect : race::Action::prepare};
    in_pool<Asked>(files_, entry, asked, [client, progress = progress_of(task)](const Asked& command) {
      if constexpr (std::is_same_v<Asked, SendInputs>) check_confinement(command);
      return client->perform(as_asked_of(*client, command), progress);
    });
  } else if constexpr (std::is_same_v<Asked, TakeSnapshot>) {
    in_pool<Asked>(files_, entry, asked, [this](const Asked& command) {
      check_confinement(command);
      const TakenSnapshot taken = stager.take_snapshot(*command.config, command.clusters, *command.spec);
      return TakeSnapshot::Result{taken.reference, taken.lease};
    });
  } else if constexpr (std::is_same_v<Asked, WriteRefusal>) {
    in_pool<Asked>(files_, entry, asked, write_refusal);
  } else if constexpr (std::is_same_v<Asked, AnswerRequests>) {
    in_pool<Asked>(files_, entry, asked,
                   [this, client](const Asked& command) { return answer_requests(daemon_, *client, command.token); });
  } else {
    in_pool<Asked>(std::is_same_v<Asked, BringSiteOutput> ? files_ : commands_, entry, asked,
                   [client](const Asked& command) { return client->perform(as_asked_of(*client, command)); });
  }
}

void Executor::run(const Command& command) {
  std::visit(
      [&]<class Asked>(const Asked& asked) {
        if constexpr (std::is_same_v<Asked, Log>) {
          log_line(asked.line);
        } else if constexpr (std::is_same_v<Asked, StopTransfer>) {
          if (const auto found = transfers_.find(asked.token); found != transfers_.end()) *found->second = true;
        } else {
          start(command.entry, asked);
        }
      },
      command.work);
}

void Executor::disown_commands() {
  ++life_;
  for (const auto& [entry, count] : std::exchange(running_, {})) disowned_[entry] += count;
  transfers_.clear();
}

std::shared_ptr<const ClusterClient> Executor::client(const std::string& entry) const {
  const auto found = clients_.find(entry);
  return found == clients_.end() ? nullptr : found->second;
}

std::shared_ptr<Link> Executor::link_for(const Login& login) {
  for (const auto& [its_login, link] : links_) {
    if (its_login == login) return link;
  }
  auto link = links_.emplace_back(login, make_link(login)).second;
  link->use_ssh_agent(ssh_agent_);
  return link;
}

std::vector<std::shared_ptr<Link>> Executor::links() const {
  std::vector<std::shared_ptr<Link>> links(links_.size());
  std::ranges::transform(links_, links.begin(), [](const auto& entry) { return entry.second; });
  return links;
}

void Executor::use_ssh_agent(const std::string& socket) {
  if (socket.empty() || socket == std::exchange(ssh_agent_, socket)) return;
  for (const auto& [login, link] : links_) link->use_ssh_agent(socket);
}

void Executor::check_link(const std::string& entry) {
  const auto cluster = daemon_.state().clusters.find(entry);
  if (cluster != daemon_.state().clusters.end() && cluster->second.login.is_up && !clients_.at(entry)->is_up())
    daemon_.step(LinkLost{entry});
}

void Executor::check_links() {
  for (const auto& [entry, client] : clients_) check_link(entry);
  const State& state = daemon_.state();
  const std::pair<const void*, std::size_t> now{state.configuration.entries.get(), state.clusters.size()};
  if (std::exchange(links_checked_for_, now) == now) return;
  std::erase_if(clients_, [&](const auto& client) { return !state.clusters.contains(client.first); });
  std::erase_if(links_, [&](const auto& link) {
    const auto uses_it = [&](const auto& cluster) { return cluster.second.config->login == link.first; };
    if (std::ranges::any_of(state.clusters, uses_it)) return false;
    logins_.post([unused = link.second] { unused->close(); });
    return true;
  });
}

}  // namespace cjs
