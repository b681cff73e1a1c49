#include "striper.hpp"

#include <algorithm>

#include "workers.hpp"

namespace matsum {

Striper::Striper(const std::string& name, Manifest manifest)
    : manifest_(std::move(manifest)), senders_(manifest_.servers.size()) {
  for (std::size_t i = 0; i < senders_.size(); ++i) stripes_.emplace_back(manifest_, i);
  for (Stripe& stripe : stripes_) stripe.begin(name);
  try {
    for (std::size_t i = 0; i < senders_.size(); ++i) senders_[i].thread = std::thread(&Striper::serve, this, i);
  } catch (...) {
    stop();
    throw;
  }
}

Striper::~Striper() { stop(); }

void Striper::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (Sender& sender : senders_) {
    if (sender.thread.joinable()) sender.thread.join();
  }
}

void Striper::send(const char* data, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  for (Sender& sender : senders_) sender.queue.push_back({queued_bytes_, data, bytes});
  queued_bytes_ += bytes;
  changed_.notify_all();
}

void Striper::wait(std::size_t unfinished) {
  const auto is_behind = [&](const Sender& sender) { return sender.queue.size() > unfinished; };
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return error_ || std::none_of(senders_.begin(), senders_.end(), is_behind); });
  if (error_) std::rethrow_exception(error_);
}

void Striper::serve(std::size_t server) {
  Sender& sender = senders_[server];
  try {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return stopping_ || !sender.queue.empty(); });
      if (stopping_) return;
      const Piece piece = sender.queue.front();
      lock.unlock();
      sender.seconds += timed([&] { stripes_[server].append(piece.offset, piece.data, piece.bytes); });
      lock.lock();
      sender.queue.pop_front();
      changed_.notify_all();
    }
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = std::current_exception();
    changed_.notify_all();
  }
}

void Striper::commit() {
  wait(0);
  stop();
  for (const Sender& sender : senders_) seconds_ = std::max(seconds_, sender.seconds);
  const Stopwatch watch;
  Workers each(unsigned(stripes_.size()));
  each.run([&](unsigned server) { stripes_[server].make_durable(); });
  const File text = scratch_file();
  write_manifest(text.get(), manifest_,
                 [&](std::uint64_t block) { return stripes_[block % stripes_.size()].next_checksum(); });
  each.run([&](unsigned server) { stripes_[server].send_manifest(text.get()); });
  // In order, so that two runs of one name cannot each hold a lock that the other waits for.
  for (Stripe& stripe : stripes_) stripe.swap_in();
  for (auto stripe = stripes_.rbegin(); stripe != stripes_.rend(); ++stripe) stripe->commit();
  for (Stripe& stripe : stripes_) stripe.drop_earlier();
  seconds_ += watch.seconds();
}

}  // namespace matsum
