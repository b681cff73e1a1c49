#include <fcntl.h>
#include <libssh/callbacks.h>
#include <libssh/server.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <list>

#include "base/text.hpp"
#include "link/ssh_agent.hpp"
#include "link/ssh_handover.hpp"
#include "link/ssh_session.hpp"

namespace cjs {
namespace {

constexpr std::size_t kSshBatchBytes = std::size_t{128} << 10;

// Enough for 500 MB/s. More would only pile up in sshd, which then spends its time moving its buffer.
std::uint32_t window_for(std::int64_t round_trip_ms) {
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(round_trip_ms * 500'000, 2 << 20, 16 << 20));
}

// The far end's connections to the user's SSH agent.
class AgentForwarding {
 public:
  explicit AgentForwarding(std::string socket_path) : socket_path_(std::move(socket_path)) {
    ssh_callbacks_init(&callbacks_);
  }

  void offer(ssh_session session, ssh_channel shell) {
    ssh_set_callbacks(session, &callbacks_);
    ssh_channel_request_auth_agent(shell);
  }

  void add_to(Wait& wait) const {
    for (const Client& client : clients_) wait.to_read.push_back(client.agent.get());
  }

  void relay() {
    for (auto client = clients_.begin(); client != clients_.end();) {
      if (relay(*client)) {
        ++client;
      } else {
        ssh_channel_free(client->channel);
        client = clients_.erase(client);
      }
    }
  }

 private:
  struct Client {
    ssh_channel channel;
    Fd agent;
  };

  static ssh_channel accept(ssh_session session, void* self) {
    constexpr std::size_t kMaxClients = 32;
    auto& me = *static_cast<AgentForwarding*>(self);
    Fd agent = me.clients_.size() < kMaxClients ? connect_to_ssh_agent(me.socket_path_, {}) : Fd();
    ssh_channel channel = agent ? ssh_channel_new(session) : nullptr;
    if (channel != nullptr) me.clients_.push_back({channel, std::move(agent)});
    return channel;
  }

  // False once either side has ended.
  static bool relay(const Client& client) {
    std::array<char, 16384> buffer;
    int asked = 0;
    while ((asked = ssh_channel_read_nonblocking(client.channel, buffer.data(), buffer.size(), 0)) > 0) {
      if (send(client.agent.get(), buffer.data(), asked, MSG_NOSIGNAL | MSG_DONTWAIT) != asked) return false;
    }
    const ssize_t answered = recv(client.agent.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (answered > 0 && ssh_channel_write(client.channel, buffer.data(), answered) != answered) return false;
    return answered != 0 && asked == 0 && ssh_channel_is_eof(client.channel) == 0;
  }

  std::string socket_path_;
  std::list<Client> clients_;
  ssh_callbacks_struct callbacks_{.userdata = this, .channel_open_request_auth_agent_function = accept};
};

class SshStream final : public Stream {
 public:
  SshStream(const SshSettings& settings, const LoginAttempt& attempt)
      : forwarding_(settings.agent_socket), session_(make_ssh_session(settings, attempt)) {
    line_ = dial_ssh(settings, attempt);
    const std::stop_callback on_stop(attempt.stop, [this] { shutdown(line_.socket.get(), SHUT_RDWR); });
    const socket_t theirs = fcntl(line_.socket.get(), F_DUPFD_CLOEXEC, 0);  // libssh closes it whenever it sees fit
    if (theirs < 0) throw_errno("dup");
    ssh_options_set(session(), SSH_OPTIONS_FD, &theirs);
    ssh_set_counters(session(), &counter_, nullptr);
    if (ssh_connect(session()) != SSH_OK) {
      if (contains(ssh_get_error(session()), "no match for method"))
        throw BeyondLibssh(one_line(ssh_get_error(session())));
      fail("no SSH connection to " + settings.host);
    }
    verify_host_key(session(), settings, attempt);
    authenticate(session(), settings, attempt);

    channel_ = ssh_channel_new(session());
    if (channel_ == nullptr) fail("no channel");
    ssh_callbacks_init(&callbacks_);
    ssh_set_channel_callbacks(channel_, &callbacks_);
    if (ssh_channel_open_session(channel_) != SSH_OK) fail("the server opens no session");
    if (attempt.login.forward_agent) forwarding_.offer(session(), channel_);
    const std::int64_t asked = steady_milliseconds();
    if (ssh_channel_request_shell(channel_) != SSH_OK) fail("the server starts no shell");
    window_bytes_ = window_for(steady_milliseconds() - asked);
    ssh_set_blocking(session(), 0);
  }

  ~SshStream() override { shutdown(line_.socket.get(), SHUT_RDWR); }

  std::size_t write(std::string_view bytes) override {
    const std::size_t size = std::min({bytes.size(), kSshBatchBytes, room()});
    const int count = size > 0 ? ssh_channel_write(channel_, bytes.data(), static_cast<std::uint32_t>(size)) : 0;
    if (count < 0) fail("the connection was closed");
    return static_cast<std::size_t>(count);
  }

  std::string_view read() override {
    // libssh reads a few kilobytes a call. After a batch, other links have their turn.
    const std::uint64_t batch_end = counter_.in_bytes + kSshBatchBytes;
    for (std::uint64_t before = ~counter_.in_bytes; before != counter_.in_bytes && counter_.in_bytes < batch_end;) {
      before = counter_.in_bytes;
      if (ssh_channel_poll(channel_, 0) == SSH_ERROR) broken_ = true;
    }
    widen_window();
    forwarding_.relay();
    if (arrived_.empty() && has_ended()) fail("the connection was closed");
    handed_out_.swap(arrived_);
    arrived_.clear();
    return handed_out_;
  }

  Wait next_wait(std::chrono::milliseconds limit, bool /*writing*/) const override {
    if (!arrived_.empty() || has_ended()) return {};  // any call into libssh may have read from the socket
    Wait wait{limit, {line_.socket.get()}, is_flushed() ? -1 : line_.socket.get()};
    forwarding_.add_to(wait);
    return wait;
  }

  bool hang_up() override {
    shutdown(line_.socket.get(), SHUT_RDWR);
    return !line_.proxy || line_.proxy->hang_up();
  }

  void ping() override { ssh_send_keepalive(session()); }
  bool heard() override { return std::exchange(heard_bytes_, counter_.in_bytes) != counter_.in_bytes; }

 private:
  ssh_session session() const { return session_.get(); }
  bool is_flushed() const { return (ssh_get_status(session()) & SSH_WRITE_PENDING) == 0; }
  std::size_t room() const { return is_flushed() ? ssh_channel_window_size(channel_) : 0; }
  bool has_ended() const { return broken_ || ssh_channel_is_eof(channel_) != 0 || ssh_channel_is_open(channel_) == 0; }

  // libssh's own window allows 0.6 MB per round trip. Its only way to a wider one is a read that asks for more.
  // Nothing is ever copied, because on_data() leaves nothing to read.
  void widen_window() {
    if (counter_.in_bytes < widen_at_ || has_ended()) return;
    widen_at_ = counter_.in_bytes + window_bytes_ / 4;
    const auto unused = std::make_unique_for_overwrite<char[]>(window_bytes_);
    ssh_channel_read_timeout(channel_, unused.get(), window_bytes_, 0, 0);
  }

  [[noreturn]] void fail(const std::string& what) const {
    const bool fatal = ssh_get_error_code(session()) == SSH_FATAL && (broken_ || ssh_is_blocking(session()) != 0);
    const std::string cause = fatal ? one_line(ssh_get_error(session())) : last_lines(messages_);
    throw LinkError(cause.empty() ? what : what + ": " + cause);
  }

  static int on_data(ssh_session, ssh_channel, void* data, std::uint32_t size, int is_stderr, void* self) {
    constexpr std::size_t kKeptBytes = 4096;
    auto& me = *static_cast<SshStream*>(self);
    (is_stderr != 0 ? me.messages_ : me.arrived_).append(static_cast<const char*>(data), size);
    if (me.messages_.size() > kKeptBytes) me.messages_.erase(0, me.messages_.size() - kKeptBytes);
    return static_cast<int>(size);
  }

  // The session calls into all of these until it is freed, so it comes last.
  std::string arrived_;
  std::string handed_out_;
  std::string messages_;
  ssh_counter_struct counter_{};
  std::uint64_t heard_bytes_ = 0;
  std::uint32_t window_bytes_ = 0;
  std::uint64_t widen_at_ = 0;
  bool broken_ = false;
  ssh_channel_callbacks_struct callbacks_{.userdata = this, .channel_data_function = on_data};
  AgentForwarding forwarding_;
  SshLine line_;
  ssh_channel channel_ = nullptr;  // the session's
  SshSession session_;
};

}  // namespace

std::unique_ptr<Stream> open_ssh_stream(const LoginAttempt& attempt) {
  const SshSettings settings = ssh_settings(attempt);
  if (settings.keywords.empty()) return std::make_unique<SshStream>(settings, attempt);
  std::string reason = why_only_openssh(settings, attempt);
  try {
    if (reason.empty()) return std::make_unique<SshStream>(settings, attempt);
  } catch (const BeyondLibssh&) {
    reason = "the algorithms";
  }
  log_line("the login to " + attempt.login.ssh + " is left to OpenSSH because of " + reason);
  LoginAttempt by_openssh = attempt;
  by_openssh.login = {.command = openssh_link_command(settings, attempt.login)};
  return open_process_stream(by_openssh);
}

}  // namespace cjs
