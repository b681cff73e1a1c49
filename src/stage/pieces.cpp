#include "stage/pieces.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/system.hpp"
#include "base/task_queue.hpp"
#include "base/text.hpp"
#include "stage/scripts.hpp"

namespace cjs {

std::string block_words(const std::string& path, std::int64_t offset, std::optional<std::int64_t> count) {
  const std::string blocks = count ? fmt::format(" {}", (*count + kBlockBytes - 1) / kBlockBytes) : "";
  return fmt::format("{} {}{}", sh_quote(path), offset / kBlockBytes, blocks);
}

std::string read_script(const std::string& path, std::int64_t offset, std::int64_t count) {
  return "(" + stage_script("stage_read " + block_words(path, offset, count)) + ")";
}

std::string output_of(Reply reply, const std::string& what) {
  if (reply.status == 0) return std::move(reply.output);
  const std::string_view said = trim(std::string_view(reply.output).substr(0, 500));
  const std::string message =
      what + ": " + (said.empty() ? fmt::format("exit status {}", reply.status) : one_line(said));
  if (contains(reply.output, "No space left") || contains(reply.output, "uota exceeded")) throw NoRoom(message);
  throw Error(message);
}

std::chrono::seconds time_limit(std::int64_t bytes) {
  constexpr std::int64_t kSlowestBytesPerSecond = 100'000;
  return std::chrono::seconds(1800 + bytes / kSlowestBytesPerSecond);
}

std::future<Reply> start_sized(const Endpoint& endpoint, const std::string& script, std::int64_t bytes) {
  return bytes <= kQuickBytes ? endpoint.link->piece(script) : start_script(endpoint, script, time_limit(bytes));
}

std::future<Reply> start_script(const Endpoint& endpoint, const std::string& script, std::chrono::seconds limit) {
  // A transfer runs at most three at once, so this is seldom reached.
  constexpr int kMostScripts = 256;
  static TaskQueue& scripts = *new TaskQueue(kMostScripts);
  const auto task = std::make_shared<std::packaged_task<Reply()>>(
      [link = endpoint.link, script, limit] { return link->run(script, limit); });
  std::future<Reply> reply = task->get_future();
  scripts.post([task] { (*task)(); });
  return reply;
}

Reply run_listing(Link& link, const std::string& script) {
  return link.run(stage_script(script), std::chrono::hours(1));
}

bool exists_at(const Endpoint& endpoint, const std::string& path) {
  constexpr int kAbsentStatus = 7;
  const Reply reply = endpoint.link->quick(stage_script("stage_exists " + sh_quote(path)));
  if (reply.status == 0 || reply.status == kAbsentStatus) return reply.status == 0;
  throw StageWaits(one_line(fmt::format("waiting for {}:{}: {}", endpoint.config->name, path, trim(reply.output))));
}

std::int64_t size_at(const Endpoint& endpoint, const std::string& path) {
  const Reply reply = endpoint.link->quick("file_facts " + sh_quote(path) + " 2>/dev/null");
  const std::vector<std::string> words = split_words(reply.output);
  return words.size() < 2 ? -1 : parse_integer(words[1]).value_or(-1);
}

void clear_up_after_pieces(const Endpoint& endpoint, const std::string& script) {
  try {
    output_of(endpoint.link->piece(script).get(), "cannot remove a transfer's parts from " + endpoint.config->name);
  } catch (const Error& error) {
    log_line(error.what());
  }
}

void Meter::advance(std::int64_t bytes) {
  done_ += bytes;
  try {
    if (progress_) progress_(std::min(done_, total_), total_);
  } catch (const LinkError&) {
    throw;
  } catch (...) {
    is_given_up_ = true;
    throw;
  }
}

Reply Meter::await(std::future<Reply> reply) {
  while (reply.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout) advance(0);
  return reply.get();
}

std::string touch_time(Seconds time) {
  constexpr Seconds kEndOfYear9999 = 253'402'300'799;
  const std::time_t clamped = std::clamp<Seconds>(time, 0, kEndOfYear9999);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y%m%d%H%M.%S", gmtime_r(&clamped, &parts));
  return text.data();
}

void PieceQueue::add(const std::string& script, std::string payload, std::function<void(Reply)> handle) {
  push(link_.piece(script, std::move(payload)), std::move(handle));
}

void PieceQueue::store(const std::string& path, std::int64_t offset, std::string bytes,
                       std::function<void(Reply)> handle) {
  push(link_.store_piece(path, offset, std::move(bytes)), std::move(handle));
}

void PieceQueue::push(std::future<Reply> reply, std::function<void(Reply)> handle) {
  pending_.emplace_back(std::move(reply), std::move(handle));
  while (!pending_.empty() && pending_.front().first.wait_for(std::chrono::seconds(0)) != std::future_status::timeout) {
    handle_first();
  }
}

void PieceQueue::finish() {
  while (!pending_.empty()) handle_first();
}

void PieceQueue::handle_first() {
  auto first = std::move(pending_.front());
  pending_.pop_front();
  first.second(first.first.get());
}

}  // namespace cjs
