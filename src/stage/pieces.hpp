// What every transfer is made of.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <future>
#include <optional>
#include <string>

#include "stage/stage.hpp"

namespace cjs {

inline constexpr std::int64_t kBlockBytes = 64 << 10;
// Smaller files travel together; larger ones travel alone, and resume.
inline constexpr std::int64_t kLargeFileBytes = 256 << 10;
// Work on up to so many bytes runs in the agent itself, and blocks it. Larger work runs in the background.
inline constexpr std::int64_t kQuickBytes = 4 << 20;
inline constexpr std::size_t kNamesPerCommand = 500;

// Where to go on with a file of which `bytes` have arrived.
inline std::int64_t resume_offset(std::int64_t bytes) { return bytes - bytes % kBlockBytes; }

// "PATH BLOCK [COUNT]", for stage_read and its like. `offset` is at a block's start, and `count` is rounded up to one.
std::string block_words(const std::string& path, std::int64_t offset, std::optional<std::int64_t> count = {});
// One command that prints those blocks.
std::string read_script(const std::string& path, std::int64_t offset, std::int64_t count);

// For `TZ=UTC0 touch -t`.
std::string touch_time(Seconds time);

// A write failed on a cluster, as in a full quota.
class NoRoom : public Error {
 public:
  using Error::Error;
};

// The output, or an Error, perhaps NoRoom, that starts with `what` and has the cluster's words.
std::string output_of(Reply reply, const std::string& what);
// Link::run() without waiting; if very many are running, it starts when one has ended.
// Dropping the future leaves the script running.
std::future<Reply> start_script(const Endpoint& endpoint, const std::string& script, std::chrono::seconds limit);
std::chrono::seconds time_limit(std::int64_t bytes);
// For a script that reads or writes about `bytes` on the cluster. A small one follows the pieces before it.
std::future<Reply> start_sized(const Endpoint& endpoint, const std::string& script, std::int64_t bytes);
// For work on files whose number is not known beforehand. It applies stage_script() itself.
Reply run_listing(Link& link, const std::string& script);

// Throws StageWaits if the cluster can say neither yes nor no.
bool exists_at(const Endpoint& endpoint, const std::string& path);
// -1 if it cannot be listed.
std::int64_t size_at(const Endpoint& endpoint, const std::string& path);
// Runs `script` after all pieces that are under way, so that none of them can undo it. A failure is only logged.
void clear_up_after_pieces(const Endpoint& endpoint, const std::string& script);

// Keeps the line full, and hands over the replies in order.
class PieceQueue {
 public:
  explicit PieceQueue(Link& link) : link_(link) {}
  void add(const std::string& script, std::string payload, std::function<void(Reply)> handle);
  void store(const std::string& path, std::int64_t offset, std::string bytes, std::function<void(Reply)> handle);
  void finish();

 private:
  void push(std::future<Reply> reply, std::function<void(Reply)> handle);
  void handle_first();

  Link& link_;
  std::deque<std::pair<std::future<Reply>, std::function<void(Reply)>>> pending_;
};

// Counts bytes for a Progress, which may be empty.
class Meter {
 public:
  explicit Meter(const Progress& progress) : progress_(progress) {}
  void expect(std::int64_t bytes) { total_ += bytes; }
  void advance(std::int64_t bytes);
  bool is_given_up() const { return is_given_up_; }

  // Waits for the reply, and calls the Progress now and then so that it can stop the transfer.
  Reply await(std::future<Reply> reply);

 private:
  const Progress& progress_;
  std::int64_t done_ = 0;
  std::int64_t total_ = 0;
  bool is_given_up_ = false;
};

}  // namespace cjs
