// A bundle on its way to or from a PC, with only a few pieces of it in memory.
#pragma once

#include "pipeline/engine/remote_pc.hpp"
#include "stage/checksum.hpp"
#include "stage/pieces.hpp"

namespace cjs::pipeline {

class BundleUpload {
 public:
  BundleUpload(const RemotePc& pc, const Step& step) : pc_(pc), step_(step), pieces_(*pc.endpoint().link) {}
  void add(std::string_view bytes);
  // A small one has not been sent yet: it goes with the order to start.
  Bundle finish();

 private:
  void send(std::size_t count);

  const RemotePc& pc_;
  Step step_;
  PieceQueue pieces_;
  Cksum sum_;
  std::string unsent_;
  std::int64_t sent_ = 0;
};

class BundleDownload {
 public:
  BundleDownload(const RemotePc& pc, Bundle bundle) : pc_(pc), bundle_(std::move(bundle)) {}
  // Empty at the end.
  std::string next();
  // Reads the rest. Throws BundleLost unless it was all as it had been made.
  void finish();

 private:
  const RemotePc& pc_;
  Bundle bundle_;
  Cksum sum_;
  std::deque<std::future<Reply>> pieces_;
  std::int64_t asked_ = std::ssize(bundle_.bytes);
};

}  // namespace cjs::pipeline
