#include "link/session.hpp"

#include <fmt/format.h>

#include <ctime>

#include "base/linux.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "link/handshake.hpp"

namespace cjs {
namespace {

std::unique_ptr<Stream> reach_agent(const LoginAttempt& attempt, const std::string& word, const std::string& name) {
  auto stream = attempt.login.ssh.empty() ? open_process_stream(attempt) : open_ssh_stream(attempt);
  start_agent(*stream, attempt, word, name);
  return stream;
}

// All sessions' ticks fall together, so that idle ones cost one waking between them.
std::chrono::milliseconds until_next_tick(double interval_seconds) {
  const auto interval = static_cast<std::int64_t>(interval_seconds * 1000);
  return std::chrono::milliseconds(interval - steady_milliseconds() % interval);
}

}  // namespace

Session::Session(const LoginAttempt& attempt, std::shared_ptr<Traffic> traffic)
    : word_(random_hex(24)),
      name_(".cjs-link-" + random_hex(16)),
      traffic_(std::move(traffic)),
      stream_(reach_agent(attempt, word_, name_)),
      watchdog_(static_cast<double>(attempt.patience.count()), seconds_since_boot()),
      began_(seconds_since_boot()) {}

std::shared_ptr<Session> Session::open(const LoginAttempt& attempt, std::shared_ptr<Traffic> traffic) {
  std::shared_ptr<Session> session(new Session(attempt, std::move(traffic)));
  {
    const std::lock_guard lock(session->mutex_);
    session->wake_loop_ = run_on_loop([session] { return session->step(); });
  }
  try {
    const std::stop_callback on_stop(attempt.stop, [&] { session->end("the link is closed"); });
    session->calibrate();
  } catch (...) {
    session->close();
    throw;
  }
  return session;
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
  wake_loop_();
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
  enqueue_or_fail([&] { return frame_request(word_, texts_.quote(script), ""); }, std::move(done));
}

void Session::peek_then(const std::string& script, Done done) {
  enqueue_or_fail([&] { return frame_peek(word_, texts_.quote(script)); }, std::move(done));
}

std::future<Reply> Session::peek(const std::string& script) {
  const std::lock_guard lock(mutex_);
  return enqueue(frame_peek(word_, texts_.quote(script)), false);
}

void Session::enqueue_or_fail(const Framer& frame, Done done) {
  std::unique_lock lock(mutex_);
  if (!ending_) return enqueue(frame(), false, std::move(done));
  const std::string reason = ending_->reason;
  lock.unlock();
  done(std::nullopt, reason);
}

std::future<Reply> Session::send(const std::string& script, std::string payload) {
  const std::lock_guard lock(mutex_);
  return enqueue(frame_request(word_, texts_.quote(script), std::move(payload)), false);
}

std::future<Reply> Session::send_piece(const std::string& script, std::string payload) {
  const std::size_t payload_bytes = payload.size();
  return enqueue_in_turn([&] { return frame_request(word_, texts_.quote(script), std::move(payload)); }, payload_bytes);
}

std::future<Reply> Session::store_piece(const std::string& path, std::int64_t offset, std::string bytes) {
  const std::size_t payload_bytes = bytes.size();
  const std::int64_t block = offset / static_cast<std::int64_t>(Pacer::kUnitBytes);
  return enqueue_in_turn([&] { return frame_store(word_, path, block, std::move(bytes)); }, payload_bytes);
}

std::future<Reply> Session::enqueue_in_turn(const Framer& frame, std::size_t payload_bytes) {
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
  auto reply = enqueue(frame(), true);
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

std::optional<Wait> Session::step() {
  try {
    if (!ending()) return move_bytes();
  } catch (const std::exception& error) {
    end(error.what());
  }
  if (!stream_->hang_up()) return Wait{std::chrono::milliseconds(5)};
  stream_.reset();
  is_stream_closed_ = true;
  is_stream_closed_.notify_all();
  return std::nullopt;
}

// Reads before it writes, because what it reads may make room.
Wait Session::move_bytes() {
  const std::string_view bytes = stream_->read();
  traffic_->received += static_cast<std::int64_t>(bytes.size());
  for (Reply& reply : parser_.feed(bytes)) deliver(std::move(reply));

  Watchdog::Signs signs;
  {
    const std::lock_guard lock(mutex_);
    while (rest_of_part_.empty() && !unsent_.empty()) {
      part_ = std::move(unsent_.front());
      unsent_.pop_front();
      rest_of_part_ = part_;
    }
    signs.waiting = !awaited_.empty();
  }
  const std::size_t written = rest_of_part_.empty() ? 0 : stream_->write(rest_of_part_);
  rest_of_part_.remove_prefix(written);
  traffic_->sent += static_cast<std::int64_t>(written);

  // Buffers swallow short requests even on a dead line, so only headway with a long one counts.
  signs.agent = !bytes.empty() || (written > 0 && !rest_of_part_.empty());
  signs.line = stream_->heard();
  switch (watchdog_.look(seconds_since_boot(), signs)) {
    case Watchdog::Verdict::fine:
      break;
    case Watchdog::Verdict::ping:
      stream_->ping();
      if (!signs.waiting) peek(":");
      break;
    case Watchdog::Verdict::line_dead:
      throw LinkError("the connection stopped answering");
    case Watchdog::Verdict::agent_stuck:
      throw LinkError("the shell there stopped answering; a file system may be hanging");
  }
  if (written > 0 || !bytes.empty()) return {};
  return stream_->next_wait(until_next_tick(watchdog_.interval()), !rest_of_part_.empty());
}

void Session::end(const std::string& reason) {
  std::unique_lock lock(mutex_);
  if (ending_) return;
  ending_ = Ending{reason, seconds_since_boot() - began_};
  const std::deque<Awaited> failed = std::exchange(awaited_, {});
  unsent_.clear();
  piece_may_go_.notify_all();
  wake_loop_();
  lock.unlock();
  for (const Awaited& request : failed) request.done(std::nullopt, reason);
}

std::optional<Session::Ending> Session::ending() const {
  const std::lock_guard lock(mutex_);
  return ending_;
}

void Session::close() {
  end("the link is closed");
  if (!is_loop_thread()) is_stream_closed_.wait(false);
}

}  // namespace cjs
