// The standing link: one session after another, and the rules for when to log in.
#include "link/link.hpp"

#include <algorithm>

#include "base/system.hpp"
#include "base/text.hpp"
#include "link/refusal.hpp"
#include "link/session.hpp"
#include "link/tasks.hpp"

namespace cjs {
namespace {

using LinkState = LinkStatus::State;

constexpr std::int64_t kFirstBackOffMs = 500;
constexpr std::int64_t kLongestBackOffMs = 300'000;
constexpr std::int64_t kCredentialsLookMs = 2000;
constexpr double kSoundLifetimeSeconds = 5;  // a link that breaks sooner counts as a failed login

std::chrono::seconds link_patience() {
  const std::int64_t seconds = parse_integer(environment_value("CJS_LINK_TIMEOUT")).value_or(0);
  return std::chrono::seconds(seconds > 0 ? std::clamp<std::int64_t>(seconds, 2, 86400) : 60);
}

struct LiveSession {
  LiveSession(const LoginAttempt& attempt, std::shared_ptr<Traffic> traffic)
      : session(Session::open(attempt, std::move(traffic))) {}
  const std::shared_ptr<Session> session;
  Tasks tasks{*session};
};

class StandingLink final : public Link {
 public:
  explicit StandingLink(Login login) : login_(std::move(login)), refusal_(load_refusal(login_)) {}
  ~StandingLink() override { close(); }

  void connect() override { log_in(nullptr, false); }
  void connect_now(const Prompter& prompter) override { log_in(prompter, true); }

  void use_ssh_agent(const std::string& socket_path) override {
    const std::lock_guard lock(mutex_);
    if (!socket_path.empty()) agent_socket_ = socket_path;
  }

  LinkStatus status() const override {
    const std::lock_guard lock(mutex_);
    return current_status();
  }

  void close() override {
    stop_.request_stop();
    std::unique_lock lock(mutex_);
    const auto live = live_;
    attempt_ended_.notify_all();
    lock.unlock();
    if (live) live->session->close();
  }

  Reply quick(const std::string& script, const std::string& payload) override {
    return live()->session->send(script, payload).get();
  }
  void quick_then(const std::string& script, Session::Done done) override {
    if (const auto current = live_or_fail(done)) current->session->send_then(script, std::move(done));
  }
  void peek_then(const std::string& script, Session::Done done) override {
    if (const auto current = live_or_fail(done)) current->session->peek_then(script, std::move(done));
  }
  Reply run(const std::string& script, std::chrono::seconds limit) override { return live()->tasks.run(script, limit); }
  std::future<Reply> piece(const std::string& script, std::string payload) override {
    return live()->session->send_piece(script, std::move(payload));
  }
  std::future<Reply> store_piece(const std::string& path, std::int64_t offset, std::string bytes) override {
    return live()->session->store_piece(path, offset, std::move(bytes));
  }
  std::size_t piece_bytes() const override {
    const std::lock_guard lock(mutex_);
    return live_ ? live_->session->piece_bytes() : Pacer::kUnitBytes;
  }

 private:
  enum class Attempt { none, unattended, at_terminal };

  LinkStatus current_status() const {
    const auto as = [this](LinkState state, const std::string& reason) {
      return LinkStatus{state, reason, logins_, traffic_->sent, traffic_->received};
    };
    if (stop_.stop_requested()) return as(LinkState::down, "the link is closed");
    if (live_) {
      const auto ending = live_->session->ending();
      return ending ? as(LinkState::down, ending->reason) : as(LinkState::up, "");
    }
    if (!refusal_.reason.empty()) {
      return as(LinkState::needs_login, refusal_.reason + "; run `cjs login`");
    }
    if (attempt_ != Attempt::none) return as(LinkState::connecting, failure_.empty() ? "logging in" : failure_);
    return failure_.empty() ? as(LinkState::idle, "not connected yet") : as(LinkState::down, failure_);
  }

  bool is_up() const { return current_status().state == LinkState::up; }

  std::shared_ptr<LiveSession> live() const {
    const std::lock_guard lock(mutex_);
    if (!is_up()) throw LinkError(current_status().reason);
    return live_;
  }

  std::shared_ptr<LiveSession> live_or_fail(const Session::Done& done) const {
    try {
      return live();
    } catch (const LinkError& error) {
      done(std::nullopt, error.what());
      return nullptr;
    }
  }

  void back_off() {
    next_try_ms_ = steady_milliseconds() + back_off_ms_;
    back_off_ms_ = std::min(back_off_ms_ * 3 / 2, kLongestBackOffMs);
  }

  void retire_broken_session() {
    const auto ending = live_ ? live_->session->ending() : std::nullopt;
    if (!ending) return;
    failure_ = ending->reason;
    if (ending->lifetime_seconds >= kSoundLifetimeSeconds) {
      back_off_ms_ = kFirstBackOffMs;
    } else {
      back_off();
    }
    live_.reset();
  }

  void log_in(const Prompter& prompter, bool at_once) {
    std::unique_lock lock(mutex_);
    // Only another user at a terminal waits for a user at a terminal.
    attempt_ended_.wait(lock, [&] {
      return attempt_ == Attempt::none || (attempt_ == Attempt::at_terminal && !prompter) || stop_.stop_requested();
    });
    retire_broken_session();
    if (is_up()) return;
    if (attempt_ == Attempt::none && !stop_.stop_requested() && (at_once || steady_milliseconds() >= next_try_ms_)) {
      attempt_ = prompter ? Attempt::at_terminal : Attempt::unattended;
      const LoginAttempt attempt{login_, agent_socket_, prompter, stop_.get_token(), link_patience()};
      Refusal refusal = refusal_;
      lock.unlock();
      Outcome outcome = try_once(attempt, std::move(refusal));
      lock.lock();
      take(std::move(outcome));
    }
    if (!is_up()) throw LinkError(current_status().reason);
  }

  struct Outcome {
    std::shared_ptr<LiveSession> live;
    Refusal refusal;
    std::string failure;  // empty, with no session: nothing was tried
  };

  // Without the lock.
  Outcome try_once(const LoginAttempt& attempt, Refusal refusal) const {
    Outcome outcome;
    const bool was_refused = !refusal.reason.empty();
    if (was_refused && !attempt.prompter && !is_worth_trying(refusal, attempt)) {
      return {.refusal = std::move(refusal)};
    }
    try {
      outcome.live = std::make_shared<LiveSession>(attempt, traffic_);
    } catch (const LoginRefused& error) {
      outcome.failure = error.what();
      outcome.refusal = add_refusal(refusal, attempt, outcome.failure);
    } catch (const std::exception& error) {
      outcome.failure = error.what();
    }
    if (was_refused || !outcome.refusal.reason.empty()) store_refusal(login_, outcome.refusal);
    return outcome;
  }

  void take(Outcome outcome) {
    live_ = std::move(outcome.live);
    refusal_ = std::move(outcome.refusal);
    failure_ = outcome.failure;
    if (live_) {
      ++logins_;
      next_try_ms_ = 0;
      if (stop_.stop_requested()) live_->session->end("the link is closed");
    } else if (failure_.empty()) {
      next_try_ms_ = steady_milliseconds() + kCredentialsLookMs;
    } else {
      back_off();
    }
    attempt_ = Attempt::none;
    attempt_ended_.notify_all();
  }

  const Login login_;
  const std::shared_ptr<Traffic> traffic_ = std::make_shared<Traffic>();
  std::stop_source stop_;

  mutable std::mutex mutex_;
  std::condition_variable attempt_ended_;
  Attempt attempt_ = Attempt::none;
  std::shared_ptr<LiveSession> live_;
  std::string agent_socket_ = environment_value("SSH_AUTH_SOCK");
  Refusal refusal_;
  std::string failure_;
  std::int64_t logins_ = 0;
  std::int64_t back_off_ms_ = kFirstBackOffMs;
  std::int64_t next_try_ms_ = 0;
};

}  // namespace

std::shared_ptr<Link> make_link(const Login& login) { return std::make_shared<StandingLink>(login); }

}  // namespace cjs
