// One connection to the agent, from login until it breaks. A thread of its own moves the bytes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <thread>

#include "base/system.hpp"
#include "link/pacer.hpp"
#include "link/stream.hpp"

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

  // Logs in and starts the agent.
  Session(const LoginAttempt& attempt, std::shared_ptr<Traffic> traffic);
  ~Session() { close(); }

  std::future<Reply> send(const std::string& script, std::string payload = "");
  void send_then(const std::string& script, Done done);
  std::future<Reply> send_piece(const std::string& script, std::string payload = "");
  std::future<Reply> store_piece(const std::string& path, std::int64_t offset, std::string bytes);
  std::size_t piece_bytes() const;

  // Of the agent's temporary directory; it also marks the end of a task's output.
  const std::string& name() const { return name_; }
  std::optional<Ending> ending() const;
  // Returns once the stream is closed.
  void close();

 private:
  struct Awaited {
    Done done;
    double sent = 0;
    bool is_piece = false;
  };

  // These two under the lock.
  void enqueue(std::vector<std::string> parts, bool is_piece, Done done);
  std::future<Reply> enqueue(std::vector<std::string> parts, bool is_piece);
  std::future<Reply> enqueue_in_turn(std::vector<std::string> parts, std::size_t payload_bytes);
  void calibrate();
  void move_bytes(double patience);
  void deliver(Reply reply);
  void end(const std::string& reason);

  const std::string word_;
  const std::string name_;
  const std::shared_ptr<Traffic> traffic_;
  const Fd wake_;
  std::unique_ptr<Stream> stream_;  // the thread's alone
  double began_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable piece_may_go_;
  std::deque<std::string> unsent_;
  std::deque<Awaited> awaited_;
  Pacer pacer_;
  std::uint64_t tickets_given_ = 0;  // pieces go in turn, so that no transfer starves another
  std::uint64_t tickets_served_ = 0;
  std::optional<Ending> ending_;

  std::once_flag joined_;
  std::thread thread_;
};

}  // namespace cjs
