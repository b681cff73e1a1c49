#include "pipeline/engine/bundle_stream.hpp"

#include <utility>

namespace cjs::pipeline {

void BundleUpload::add(std::string_view bytes) {
  sum_.add(bytes);
  unsent_ += bytes;
  if (sum_.size() <= kLargeFileBytes) return;
  for (std::size_t count = 0; unsent_.size() >= (count = pc_.endpoint().link->piece_bytes());) send(count);
}

void BundleUpload::send(std::size_t count) {
  if (sent_ == 0) pc_.make_place_for(step_);
  const std::string path = pc_.first_place_of(step_);
  pieces_.store(path, sent_, unsent_.substr(0, count), [path](Reply reply) { output_of(std::move(reply), path); });
  unsent_.erase(0, count);
  sent_ += static_cast<std::int64_t>(count);
}

Bundle BundleUpload::finish() {
  Bundle bundle{.sum = sum_.text(), .size = sum_.size()};
  if (sum_.size() <= kLargeFileBytes) {
    bundle.bytes = std::move(unsent_);
    return bundle;
  }
  if (!unsent_.empty()) send(unsent_.size());
  pieces_.finish();
  bundle.path = pc_.first_place_of(step_);
  return bundle;
}

std::string BundleDownload::next() {
  constexpr std::size_t kPiecesAhead = 4;
  Link& link = *pc_.endpoint().link;
  while (asked_ < bundle_.size && pieces_.size() < kPiecesAhead) {
    const auto count = static_cast<std::int64_t>(link.piece_bytes());
    pieces_.push_back(link.piece(read_script(bundle_.path, asked_, count)));
    asked_ += count;
  }
  std::string bytes = std::exchange(bundle_.bytes, "");
  if (!pieces_.empty()) {
    Reply reply = pieces_.front().get();
    pieces_.pop_front();
    if (reply.status != 0) throw BundleLost("its result has gone from " + pc_.endpoint().config->name);
    bytes = std::move(reply.output);
  }
  sum_.add(bytes);
  return bytes;
}

void BundleDownload::finish() {
  while (!next().empty()) {
  }
  if (sum_.text() != bundle_.sum) throw BundleLost("its result on " + pc_.endpoint().config->name + " is damaged");
}

}  // namespace cjs::pipeline
