// When to send the next piece of a transfer, and how large to make it. Pure; times are in seconds.
//
// The stream is first in, first out, so a grant waits behind every piece already sent. The pacer therefore learns the
// line's rate, cuts pieces that take about 60 ms, and lets each go only just before the line would fall idle.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>

namespace cjs {

class Pacer {
 public:
  static constexpr std::size_t kUnitBytes = std::size_t{64} << 10;
  static constexpr std::size_t kMaxBytes = std::size_t{8} << 20;

  // `overhead`: how long the far end takes over a piece with nothing in it.
  explicit Pacer(double round_trip = 0, double overhead = 0);

  std::size_t piece_bytes() const { return piece_bytes_; }
  // Nothing: not before a reply has come.
  std::optional<double> next_send_time() const;

  void sent(double time, std::size_t payload_bytes);
  void answered(double time, std::size_t reply_bytes);
  void saw_round_trip(double seconds);

 private:
  struct Piece {
    double sent;
    std::size_t payload_bytes;
    std::size_t expected_bytes;
  };

  double round_trip_;
  double piece_seconds_;
  std::size_t piece_bytes_ = kUnitBytes;
  std::deque<Piece> under_way_;
  double last_answer_ = 0;
  // Fading sums. Their ratio is the rate, and unlike a mean of rates it is not misled by replies that come in a bunch.
  double bytes_ = 0;
  double seconds_ = 0;
};

}  // namespace cjs
