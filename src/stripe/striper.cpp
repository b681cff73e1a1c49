#include "stripe/striper.hpp"

#include <algorithm>
#include <ctime>

namespace cjs::stripe {

Striper::Striper(const std::string& name, const Layout& layout, std::optional<Array> array)
    : manifest_{layout, new_run_id(), 0, 0, std::move(array)}, senders_(layout.servers.size()) {
  check_result_name(name);
  if (layout.parity && layout.servers.size() < 2) throw Failure("--parity needs at least two servers");
  for (std::size_t i = 0; i < senders_.size(); ++i) {
    dealers_.emplace_back(manifest_, i, uploads_.emplace_back(i, layout.servers[i]));
  }
  for (Upload& upload : uploads_) upload.begin({name, manifest_.run});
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
  for (Sender& sender : senders_) sender.queue.push_back({data, bytes});
  manifest_.bytes += bytes;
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
      sender.seconds += timed([&] { dealers_[server].append(piece.data, piece.bytes); });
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
  for (Dealer& dealer : dealers_) dealer.finish();
  manifest_.stored = std::uint64_t(std::time(nullptr));
  const File text = scratch_file();
  write_manifest(text.get(), manifest_, [&](std::size_t server) { return dealers_[server].next_checksum(); });
  Upload::commit(uploads_, text.get());
  seconds_ += watch.seconds();
}

}  // namespace cjs::stripe
