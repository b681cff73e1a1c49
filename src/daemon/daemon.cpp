#include "daemon/daemon.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <filesystem>

#include "base/text.hpp"
#include "view/views.hpp"

namespace cjs {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using Descriptor = asio::posix::stream_descriptor;

constexpr std::string_view kIdentityPrefix = "identity.";

// No copy of a file has its change time.
std::string identity_of(const std::string& directory, const std::string& name) {
  struct stat file {};
  if (stat((directory + "/" + name).c_str(), &file) != 0) return "";
  return fmt::format("{} {}.{}", name, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

}  // namespace

// A caller that waits for a job's end, without a thread.
struct Parked {
  Parked(asio::io_context& events, Connection connection, std::function<void(Connection)> tell)
      : caller(std::move(connection)), watch(events, caller.fd()), tell(std::move(tell)) {}
  ~Parked() { watch.release(); }
  Connection caller;
  Descriptor watch;
  std::function<void(Connection)> tell;
};

struct Daemon::Loop {
  asio::io_context events{1};
  asio::signal_set signals{events, SIGTERM, SIGINT, SIGHUP};
  Descriptor listener{events};
  asio::steady_timer wake{events};
  asio::steady_timer second{events};
  bool is_advance_posted = false;
  Seconds wall_minus_steady = now() - steady_milliseconds() / 1000;
  std::multimap<JobId, std::shared_ptr<Parked>> parked;
};

engine::Now clocks() { return {now(), steady_milliseconds()}; }

Daemon::Daemon(const std::string& state_directory)
    : directory(state_directory), loop_(std::make_shared<Loop>()), store_(state_directory + "/jobs.db") {
  const std::string identity = store_.setting("identity");
  start_ = {!identity.empty() && identity != identity_of(directory, identity.substr(0, identity.find(' '))),
            store_.setting("stopped") == "yes"};
  restart();
}

// Under a new name each time, so that an older jobs.db that is put back beside it shows too.
void Daemon::renew_identity(bool is_stopping) {
  if (start_.moved) return;  // the engine has yet to commit what that means
  const std::string name = std::string(kIdentityPrefix) + random_hex(8);
  write_file(directory + "/" + name, "");
  store_.transaction([&] {
    store_.set_setting("identity", identity_of(directory, name));
    store_.set_setting("stopped", is_stopping ? "yes" : "");
  });
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string other = entry.path().filename();
    if (other.starts_with(kIdentityPrefix) && other != name) unlink(entry.path().c_str());
  }
}

// If the store cannot be written, the new state still serves to list the jobs.
void Daemon::restart() {
  executor_.disown_commands();
  state_ = std::make_unique<engine::State>(store_, random_hex(12));
  trouble_ = attempt("starting", [&] {
    commit(start_);
    start_ = {};
    renew_identity(false);
  });
  if (!configured_) return;
  const std::string trouble = attempt("configuring", [&] { commit(*configured_); });
  if (trouble_.empty()) trouble_ = trouble;
}

void Daemon::commit(const engine::Event& event) {
  engine::Output output;
  store_.transaction([&] {
    output = engine::step(*state_, event, clocks());
    for (const auto& [before, job] : output.notices) {
      if (const auto mail = mail_about(*state_, before, job)) store_.add_mail(*mail);
    }
  });
  last_number = state_->last_number;
  if (const std::lock_guard lock(config_mutex_); config_ != state_->configuration.config)
    config_ = state_->configuration.config;
  if (!output.changed.empty()) ++generation;
  for (const engine::Command& command : output.commands) executor_.run(command);
  for (const JobId changed : output.changed) {
    // A subjob that has no record ends with its array's.
    const auto end = loop_->parked.upper_bound(changed.is_array() ? JobId{changed.number, INT64_MAX} : changed);
    for (auto waiting = loop_->parked.lower_bound(changed); waiting != end;) {
      const auto job = state_->jobs.find(waiting->first);
      if (job && !job->is_finished()) {
        ++waiting;
        continue;
      }
      const std::shared_ptr<Parked> parked = loop_->parked.extract(waiting++).mapped();
      parked->watch.release();
      parked->tell(std::move(parked->caller));
    }
  }
}

std::shared_ptr<const Config> Daemon::config() const {
  const std::lock_guard lock(config_mutex_);
  return config_;
}

void Daemon::step(const engine::Event& event) {
  if (const auto* configured = std::get_if<engine::Configured>(&event)) {
    // A restart goes by the last good one.
    if (configured->config || !configured_) configured_ = *configured;
    configured_->error = configured->error;
    if (!trouble_.empty()) return restart();
  }
  if (!trouble_.empty()) throw Error(trouble_);
  try {
    commit(event);
  } catch (const JobError&) {
    throw;
  } catch (const std::exception& error) {
    restart();
    trouble_ = error.what();
    throw Error(trouble_);
  }
  if (std::holds_alternative<engine::Advance>(event) || std::exchange(loop_->is_advance_posted, true)) return;
  post([this] { advance(); });
}

void Daemon::advance() {
  loop_->is_advance_posted = false;
  if (is_ready && !stopping && trouble_.empty() && attempt("advancing", [&] { step(engine::Advance{}); }).empty()) {
    loop_->wake.expires_after(std::chrono::milliseconds(state_->wake_at - steady_milliseconds()));
    loop_->wake.async_wait([this](const boost::system::error_code& cancelled) {
      if (!cancelled) advance();
    });
  }
  waiters_.remove_if([](Waiter& waiter) {
    try {
      if (!(*waiter.is_met)()) return false;
      waiter.met.set_value();
    } catch (...) {
      waiter.met.set_exception(std::current_exception());
    }
    return true;
  });
}

void Daemon::post(std::function<void()> work) { asio::post(loop_->events, std::move(work)); }

bool Daemon::await(std::chrono::milliseconds limit, const std::function<bool()>& is_met) {
  std::future<void> met =
      call([&] { return is_met() ? std::future<void>() : waiters_.emplace_back(Waiter{&is_met}).met.get_future(); });
  if (!met.valid()) return true;
  const auto is_mine = [&](const Waiter& waiter) { return waiter.is_met == &is_met; };
  if (met.wait_for(limit) != std::future_status::ready && call([&] { return waiters_.remove_if(is_mine); }) != 0)
    return false;
  met.get();
  return true;
}

std::shared_ptr<const ClusterClient> Daemon::await_client(const std::function<engine::Cluster*()>& find,
                                                          const std::string& name) {
  std::shared_ptr<const ClusterClient> client;
  const auto found = [&] {
    engine::Cluster* cluster = find();
    if (cluster == nullptr) throw LinkError(engine::no_such_cluster(*state_->configuration.config, name));
    if (stopping || !trouble_.empty()) throw LinkError(name + ": " + (stopping ? "the core is stopping" : trouble_));
    return cluster;
  };
  do {
    call([&] {
      executor_.check_link(found()->key);
      step(engine::Want{found()->key});
    });
  } while (!await(1s, [&] {
    const engine::Cluster& cluster = *found();
    if (!cluster.login.is_up && !cluster.login.trouble.empty()) throw LinkError(name + ": " + cluster.login.trouble);
    return cluster.login.is_up && (client = executor_.client(cluster.key)) != nullptr;
  }));
  return client;
}

std::shared_ptr<const ClusterClient> Daemon::client_named(const std::string& cluster) {
  return await_client([&] { return state_->configuration.config->find(cluster) ? &state_->cluster(cluster) : nullptr; },
                      cluster);
}

std::shared_ptr<const ClusterClient> Daemon::client_of(const race::Copy& copy) {
  return await_client([&] { return state_->cluster_of(copy); }, copy.allocation.cluster);
}

void Daemon::when_finished(JobId id, Connection caller, std::function<void(Connection)> tell) {
  if (const auto job = state_->jobs.find(id); !job || job->is_finished()) return tell(std::move(caller));
  const auto place =
      loop_->parked.emplace(id, std::make_shared<Parked>(loop_->events, std::move(caller), std::move(tell)));
  place->second->watch.async_wait(
      Descriptor::wait_read, [this, place, parked = std::weak_ptr(place->second)](const boost::system::error_code&) {
        if (!parked.expired()) loop_->parked.erase(place);
      });
}

void Daemon::mark_busy(bool busy) {
  const std::string path = directory + "/busy";
  if (!busy) {
    unlink(path.c_str());
  } else if (access(path.c_str(), F_OK) != 0) {
    write_file(path, "");
  }
}

void Daemon::listen() {
  loop_->listener = Descriptor(loop_->events, listen_at(directory + "/socket").release());
  loop_->listener.non_blocking(true);
  accept_callers();
}

void Daemon::accept_callers() {
  loop_->listener.async_wait(Descriptor::wait_read, [this](const boost::system::error_code& closed) {
    if (closed) return;
    while (Fd caller{accept4(loop_->listener.native_handle(), nullptr, nullptr, SOCK_CLOEXEC)})
      hooks_.serve(Connection(std::move(caller)));
    if (errno != EAGAIN) std::this_thread::sleep_for(10ms);  // out of descriptors, for now
    accept_callers();
  });
}

void Daemon::tick() {
  attempt("the second's chores", [&] {
    hooks_.each_second();
    // Clean-ups of /tmp and of home directories take sockets too.
    if (!stopping && access((directory + "/socket").c_str(), F_OK) != 0 && errno == ENOENT) listen();
    if (!trouble_.empty()) restart();
    executor_.check_links();
    // The steady clock stands still while the machine sleeps.
    const Seconds difference = now() - steady_milliseconds() / 1000;
    if (difference - std::exchange(loop_->wall_minus_steady, difference) > 30) step(engine::Park{false});
  });
  advance();
  loop_->second.expires_after(1s);
  loop_->second.async_wait([this](const boost::system::error_code&) { tick(); });
}

void Daemon::run(Hooks hooks) {
  hooks_ = std::move(hooks);
  loop_->signals.async_wait([this](const boost::system::error_code&, int) { hooks_.stop(); });
  loop_->second.async_wait([this](const boost::system::error_code&) { tick(); });
  while (true) attempt("the loop", [&] { loop_->events.run(); });
}

}  // namespace cjs
