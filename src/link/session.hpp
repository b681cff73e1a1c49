// One connection to the agent, from login until it breaks. The loop moves its bytes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <optional>

#include "link/frames.hpp"
#include "link/pacer.hpp"
#include "link/stream.hpp"
#include "link/watchdog.hpp"

namespace cjs {

struct Traffic {
  std::atomic<std::int64_t> sent = 0;
  std::atomic<std::int64_t> received = 0;
};

// Thread-safe.
class Session {
 public:
  using Done = std::function<void(std::optional<Reply>, const std::string& failure)>;
  struct Ending {
    std::string reason;
    double lifetime_seconds = 0;
  };

  // Logs in and starts the agent. The loop keeps the session until it has ended.
  static std::shared_ptr<Session> open(const LoginAttempt& attempt, std::shared_ptr<Traffic> traffic);

  std::future<Reply> send(const std::string& script, std::string payload = "");
  void send_then(const std::string& script, Done done);
  // As Link::peek_then() says.
  std::future<Reply> peek(const std::string& script);
  void peek_then(const std::string& script, Done done);
  std::future<Reply> send_piece(const std::string& script, std::string payload = "");
  std::future<Reply> store_piece(const std::string& path, std::int64_t offset, std::string bytes);
  std::size_t piece_bytes() const;

  // Of the agent's temporary directory; it also marks the end of a task's output.
  const std::string& name() const { return name_; }
  std::optional<Ending> ending() const;
  // Fails all requests, and has the loop close the stream.
  void end(const std::string& reason);
  // As end(), and waits for that, unless it is called on the loop.
  void close();

 private:
  struct Awaited {
    Done done;
    double sent = 0;
    bool is_piece = false;
  };

  // It is called under the lock, when the request has its place in the stream.
  using Framer = std::function<std::vector<std::string>()>;

  Session(const LoginAttempt& attempt, std::shared_ptr<Traffic> traffic);
  // These two under the lock.
  void enqueue(std::vector<std::string> parts, bool is_piece, Done done);
  std::future<Reply> enqueue(std::vector<std::string> parts, bool is_piece);
  void enqueue_or_fail(const Framer& frame, Done done);
  std::future<Reply> enqueue_in_turn(const Framer& frame, std::size_t payload_bytes);
  void calibrate();
  std::optional<Wait> step();
  Wait move_bytes();
  void deliver(Reply reply);

  const std::string word_;
  const std::string name_;
  const std::shared_ptr<Traffic> traffic_;

  // The loop's alone.
  std::unique_ptr<Stream> stream_;
  ReplyParser parser_{word_};
  Watchdog watchdog_;
  std::string part_;
  std::string_view rest_of_part_;

  const double began_;
  mutable std::mutex mutex_;
  std::function<void()> wake_loop_;
  std::condition_variable piece_may_go_;
  std::deque<std::string> unsent_;
  std::deque<Awaited> awaited_;
  KeptTexts texts_;
  Pacer pacer_;
  std::uint64_t tickets_given_ = 0;  // pieces go in turn, so that no transfer starves another
  std::uint64_t tickets_served_ = 0;
  std::optional<Ending> ending_;
  std::atomic<bool> is_stream_closed_ = false;
};

}  // namespace cjs
