#include "browse/client/follower.hpp"

#include <algorithm>

namespace cjs {
namespace {

constexpr std::int64_t kRememberedBytes = 1024;
constexpr std::int64_t kBackwardStepBytes = 1 << 15;

}  // namespace

std::string Follower::go_to_last_lines(std::int64_t count) {
  const FilePiece whole = read_(0, 0);
  const std::int64_t size = whole.size.value_or(0);
  std::int64_t start = count == 0 ? size : 0;
  // A last newline ends the last line, and starts none.
  for (std::int64_t end = size - 1; end > 0 && count > 0; end -= kBackwardStepBytes) {
    const std::int64_t from = std::max<std::int64_t>(end - kBackwardStepBytes, 0);
    const FilePiece piece = read_(from, end - from);
    if (!piece.trouble.empty()) return piece.trouble;
    for (std::int64_t at = std::ssize(piece.bytes); at > 0 && count > 0; --at) {
      if (piece.bytes[at - 1] == '\n' && --count == 0) start = from + at;
    }
  }
  if (start == 0) return whole.trouble;
  const std::int64_t from = std::max<std::int64_t>(start - kRememberedBytes, 0);
  const FilePiece before = read_(from, start - from);
  if (!before.trouble.empty()) return before.trouble;
  offset_ = from;
  pass(before.bytes);
  run_ = before.run;
  return "";
}

Follower::News Follower::next() {
  News news{read_(offset_ - std::ssize(last_bytes_), kMaxPieceBytes)};
  std::string& bytes = news.piece.bytes;
  if (!news.piece.size) return news;
  const bool is_rerun = !run_.empty() && !news.piece.run.empty() && news.piece.run != run_;
  const bool has_come_home = !run_.empty() && news.piece.stage == JobStage::ended;
  run_ = news.piece.run;
  if (kind_ == Kind::output ? is_rerun : !bytes.starts_with(last_bytes_)) {
    offset_ = 0;
    last_bytes_.clear();
    bytes.clear();
    news.has_more = true;
    news.was_cut = kind_ == Kind::file;
  } else if (bytes.starts_with(last_bytes_)) {
    news.has_more = std::ssize(bytes) == kMaxPieceBytes;
    bytes.erase(0, last_bytes_.size());
    pass(bytes);
  } else {
    bytes.clear();
    if (has_come_home) find_place_at_home();
    news.has_more = has_come_home;
  }
  std::size_t skipped = 0;
  for (; lines_to_skip_ > 0 && skipped < bytes.size(); ++skipped) lines_to_skip_ -= bytes[skipped] == '\n' ? 1 : 0;
  bytes.erase(0, skipped);
  return news;
}

void Follower::pass(std::string_view bytes) {
  offset_ += std::ssize(bytes);
  last_bytes_ += bytes;
  last_bytes_.erase(0, std::max<std::int64_t>(std::ssize(last_bytes_) - kRememberedBytes, 0));
}

// A site's prologue, or an earlier run's output, has moved it further on.
void Follower::find_place_at_home() {
  const std::int64_t known = std::ssize(last_bytes_);
  for (std::int64_t from = offset_ - known;; from += kMaxPieceBytes - known) {
    const std::string bytes = read_(from, kMaxPieceBytes).bytes;
    if (const auto found = bytes.find(last_bytes_); found != std::string::npos) {
      offset_ = from + static_cast<std::int64_t>(found) + known;
      return;
    }
    if (std::ssize(bytes) < kMaxPieceBytes) return;
  }
}

}  // namespace cjs
