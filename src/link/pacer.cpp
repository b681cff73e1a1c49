#include "link/pacer.hpp"

#include <algorithm>
#include <cmath>

namespace cjs {
namespace {

constexpr double kPieceSeconds = 0.06;
constexpr double kLongestPieceSeconds = 0.25;
constexpr double kLeadSeconds = 0.04;  // a piece is sent this much early, in case the one before is quick
constexpr double kMemorySeconds = 0.3;
constexpr double kMaxUnderWay = 16;

}  // namespace

Pacer::Pacer(double round_trip, double overhead)
    : round_trip_(round_trip), piece_seconds_(std::clamp(3 * overhead, kPieceSeconds, kLongestPieceSeconds)) {}

std::optional<double> Pacer::next_send_time() const {
  if (under_way_.empty()) return 0;
  if (bytes_ == 0) return std::nullopt;
  // However wrong the rate is, no more than fills the line is ever under way.
  const double one_piece = static_cast<double>(piece_bytes_) * seconds_ / bytes_;
  const double room = std::min(2.5 + round_trip_ / one_piece, kMaxUnderWay);
  if (static_cast<double>(under_way_.size() + 1) > room) return std::nullopt;
  double all_answered = last_answer_;
  for (const Piece& piece : under_way_) {
    all_answered = std::max(all_answered, piece.sent + round_trip_) +
                   static_cast<double>(piece.expected_bytes) * seconds_ / bytes_;
  }
  return all_answered - round_trip_ - kLeadSeconds;
}

void Pacer::sent(double time, std::size_t payload_bytes) {
  under_way_.push_back({time, payload_bytes, payload_bytes > 0 ? payload_bytes : piece_bytes_});
}

void Pacer::answered(double time, std::size_t reply_bytes) {
  const Piece piece = under_way_.front();
  under_way_.pop_front();
  const double began = std::max(last_answer_, piece.sent + round_trip_);
  last_answer_ = time;
  const std::size_t bytes = piece.payload_bytes + reply_bytes;
  if (bytes < kUnitBytes / 2) return;  // says nothing of the rate

  const double seconds = std::max(time - began, 1e-4);
  const double kept = std::exp(-seconds / kMemorySeconds);
  bytes_ = bytes_ * kept + static_cast<double>(bytes);
  seconds_ = seconds_ * kept + seconds;
  const auto fitting = static_cast<std::size_t>(piece_seconds_ * bytes_ / seconds_);
  const std::size_t proven = std::max(piece_bytes_, 4 * bytes);  // a burst may have flattered a small piece
  piece_bytes_ = std::clamp(std::min(fitting, proven) / kUnitBytes * kUnitBytes, kUnitBytes, kMaxBytes);
}

void Pacer::saw_round_trip(double seconds) { round_trip_ = std::min(round_trip_, seconds); }

}  // namespace cjs
