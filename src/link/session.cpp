#include "link/session.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <csignal>
#include <ctime>

#include "base/text.hpp"
#include "link/frames.hpp"
#include "link/handshake.hpp"
#include "link/watchdog.hpp"

namespace cjs {
namespace {

// Unlike the steady clock, this one counts the time for which the machine slept.
double seconds_since_boot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

void block_sigpipe_in_this_thread() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

Session::Session(const LoginAttempt& attempt, std::shared_ptr<Traffic> traffic)
    : word_(random_hex(24)),
      name_(".cjs-link-" + random_hex(16)),
      traffic_(std::move(traffic)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_) throw_errno("eventfd");
  stream_ = attempt.login.ssh.empty() ? open_process_stream(attempt) : open_ssh_stream(attempt);
  start_agent(*stream_, attempt, word_, name_);
  began_ = seconds_since_boot();
  thread_ = std::thread([this, patience = static_cast<double>(attempt.patience.count())] {
    block_sigpipe_in_this_thread();
    try {
      move_bytes(patience);
    } catch (const std::exception& error) {
      end(error.what());
    }
    stream_.reset();
  });
  try {
    const std::stop_callback on_stop(attempt.stop, [this] { end("the link is closed"); });
    calibrate();
  } catch (...) {
    close();
    throw;
  }
}

// Times an empty request and an all but empty piece. The second also shows whether any bytes pass unchanged.
void Session::calibrate() {
  const std::string sample("\0\r\n~.\n\x03\x04\xff", 9);
  const double start = seconds_since_boot();
  send(":").get();
  const double round_trip = seconds_since_boot() - start;
  if (send(fmt::format("take {} | cat", sample.size()), sample).get().output != sample) {
    throw LinkError("the connection does not pass bytes unchanged; it must not use a terminal");
  }
  const double overhead = seconds_since_boot() - start - 2 * round_trip;
  const std::lock_guard lock(mutex_);
  pacer_ = Pacer(round_trip, overhead);
}

void Session::enqueue(std::vector<std::string> parts, bool is_piece, Done done) {
  for (std::string& part : parts) unsent_.push_back(std::move(part));
  awaited_.push_back({std::move(done), seconds_since_boot(), is_piece});
  eventfd_write(wake_.get(), 1);
}

std::future<Reply> Session::enqueue(std::vector<std::string> parts, bool is_piece) {
  if (ending_) throw LinkError(ending_->reason);
  const auto promise = std::make_shared<std::promise<Reply>>();
  enqueue(std::move(parts), is_piece, [promise](std::optional<Reply> reply, const std::string& failure) {
    if (reply) return promise->set_value(std::move(*reply));
    promise->set_exception(std::make_exception_ptr(LinkError(failure)));
  });
  return promise->get_future();
}

void Session::send_then(const std::string& script, Done done) {
  auto parts = frame_request(word_, script, "");
  std::unique_lock lock(mutex_);
  if (!ending_) return enqueue(std::move(parts), false, std::move(done));
  const std::string reason = ending_->reason;
  lock.unlock();
  done(std::nullopt, reason);
}

std::future<Reply> Session::send(const std::string& script, std::string payload) {
  auto parts = frame_request(word_, script, std::move(payload));
  const std::lock_guard lock(mutex_);
  return enqueue(std::move(parts), false);
}

std::future<Reply> Session::send_piece(const std::string& script, std::string payload) {
  const std::size_t payload_bytes = payload.size();
  return enqueue_in_turn(frame_request(word_, script, std::move(payload)), payload_bytes);
}

std::future<Reply> Session::store_piece(const std::string& path, std::int64_t offset, std::string bytes) {
  const std::size_t payload_bytes = bytes.size();
  const std::int64_t block = offset / static_cast<std::int64_t>(Pacer::kUnitBytes);
  return enqueue_in_turn(frame_store(word_, path, block, std::move(bytes)), payload_bytes);
}

std::future<Reply> Session::enqueue_in_turn(std::vector<std::string> parts, std::size_t payload_bytes) {
  std::unique_lock lock(mutex_);
  const std::uint64_t ticket = tickets_given_++;
  while (!ending_) {
    const std::optional<double> time = ticket == tickets_served_ ? pacer_.next_send_time() : std::nullopt;
    const double wait = time ? *time - seconds_since_boot() : 60;
    if (wait <= 0) break;
    piece_may_go_.wait_for(lock, std::chrono::duration<double>(wait));
  }
  ++tickets_served_;
  piece_may_go_.notify_all();
  auto reply = enqueue(std::move(parts), true);
  pacer_.sent(seconds_since_boot(), payload_bytes);
  return reply;
}

std::size_t Session::piece_bytes() const {
  const std::lock_guard lock(mutex_);
  return pacer_.piece_bytes();
}

void Session::deliver(Reply reply) {
  std::unique_lock lock(mutex_);
  if (awaited_.empty()) throw LinkError("a reply came that nothing asked for");
  const Awaited request = std::move(awaited_.front());
  awaited_.pop_front();
  if (request.is_piece) {
    pacer_.answered(seconds_since_boot(), reply.output.size());
    piece_may_go_.notify_all();
  } else {
    pacer_.saw_round_trip(seconds_since_boot() - request.sent);
  }
  lock.unlock();
  request.done(std::move(reply), "");
}

void Session::move_bytes(double patience) {
  constexpr std::chrono::milliseconds kLookInterval{500};
  ReplyParser parser(word_);
  Watchdog watchdog(patience, seconds_since_boot());
  std::string part;
  std::string_view rest;  // of `part`
  while (true) {
    Watchdog::Signs signs;
    eventfd_t wakes = 0;
    eventfd_read(wake_.get(), &wakes);
    {
      const std::lock_guard lock(mutex_);
      if (ending_) return;
      if (rest.empty() && !unsent_.empty()) {
        part = std::move(unsent_.front());
        unsent_.pop_front();
        rest = part;
      }
      signs.waiting = !awaited_.empty();
    }

    const std::size_t written = rest.empty() ? 0 : stream_->write(rest);
    rest.remove_prefix(written);
    const std::string_view bytes =
        stream_->read(written > 0 ? kLookInterval * 0 : kLookInterval, wake_.get(), !rest.empty());
    traffic_->sent += static_cast<std::int64_t>(written);
    traffic_->received += static_cast<std::int64_t>(bytes.size());
    for (Reply& reply : parser.feed(bytes)) deliver(std::move(reply));

    // Buffers swallow short requests even on a dead line, so only headway with a long one counts.
    signs.agent = !bytes.empty() || (written > 0 && !rest.empty());
    signs.line = stream_->heard();
    switch (watchdog.look(seconds_since_boot(), signs)) {
      case Watchdog::Verdict::fine:
        break;
      case Watchdog::Verdict::ping:
        stream_->ping();
        if (!signs.waiting) send(":");
        break;
      case Watchdog::Verdict::line_dead:
        throw LinkError("the connection stopped answering");
      case Watchdog::Verdict::agent_stuck:
        throw LinkError("the shell there stopped answering; a file system may be hanging");
    }
  }
}

void Session::end(const std::string& reason) {
  std::unique_lock lock(mutex_);
  if (ending_) return;
  ending_ = Ending{reason, seconds_since_boot() - began_};
  const std::deque<Awaited> failed = std::exchange(awaited_, {});
  unsent_.clear();
  piece_may_go_.notify_all();
  eventfd_write(wake_.get(), 1);
  lock.unlock();
  for (const Awaited& request : failed) request.done(std::nullopt, reason);
}

std::optional<Session::Ending> Session::ending() const {
  const std::lock_guard lock(mutex_);
  return ending_;
}

void Session::close() {
  end("the link is closed");
  std::call_once(joined_, [this] { thread_.join(); });
}

}  // namespace cjs
