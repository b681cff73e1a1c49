// Writes a result of any length. Each server has a thread of its own, so all are written at once.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "stripe/dealer.hpp"

namespace cjs::stripe {

class Striper {
 public:
  // Fails before any work is done if a server cannot be written to.
  Striper(const std::string& name, const Layout& layout, std::optional<Array> array = std::nullopt);
  // Without commit(), leaves the servers as they were.
  ~Striper();

  // Queues the next bytes of the result. They must stay as they are until they have been sent.
  void send(const char* data, std::size_t bytes);
  // Returns when at most this many calls of send() are unfinished.
  void wait(std::size_t unfinished);
  void commit();

  const Manifest& manifest() const { return manifest_; }
  // How long the busiest sender worked, and commit() took.
  double seconds() const { return seconds_; }
  double write_seconds(std::size_t server) const { return uploads_[server].write_seconds(); }

 private:
  struct Piece {
    const char* data;
    std::size_t bytes;
  };
  struct Sender {
    std::deque<Piece> queue;
    double seconds = 0;
    std::thread thread;
  };

  void serve(std::size_t server);
  void stop();

  Manifest manifest_;
  std::deque<Upload> uploads_;
  std::deque<Dealer> dealers_;
  std::vector<Sender> senders_;
  double seconds_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  std::exception_ptr error_;
};

}  // namespace cjs::stripe
