#include "link/tasks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "link/child.hpp"
#include "link/frames.hpp"

namespace cjs {

Reply Tasks::run(const std::string& script, std::chrono::seconds limit) {
  const Task task = start(script);
  const std::string remove = "cjs_forget " + task.file;
  if (!await(task, limit)) {
    session_.send("cjs_kill " + task.pid + "; " + remove).get();
    throw LinkError(fmt::format("a command did not end within {} s", limit.count()));
  }
  try {
    Reply reply = fetch(task);
    session_.send(remove);
    return reply;
  } catch (const LinkError&) {
    session_.send(remove);
    throw;
  }
}

Tasks::Task Tasks::start(const std::string& script) {
  const Reply reply = session_.send(fmt::format("cjs_start {} {}", ++started_, sh_quote(script))).get();
  const std::size_t space = reply.output.find(' ');
  const std::string pid = reply.output.substr(0, space);
  if (reply.status != 0 || space == std::string::npos || parse_integer(pid).value_or(0) <= 1) {
    throw LinkError("cannot start a command: " + last_lines(reply.output));
  }
  return {pid, sh_quote(reply.output.substr(space + 1))};
}

bool Tasks::await(const Task& started, std::chrono::seconds limit) {
  using namespace std::chrono_literals;
  const auto began = Clock::now();
  const auto task = std::make_shared<Task>(started);
  std::unique_lock lock(mutex_);
  const auto place = running_.insert(running_.end(), task);
  // The limit counts only once a poll made after it has found the task running: the delay may have been ours.
  while (!task->ended && (polling_ || last_poll_ < began + limit)) {
    const auto last = std::max(last_poll_, began);
    const auto due = last + std::clamp<Clock::duration>((last - began) / 4, 3ms, 500ms);
    if (polling_) {
      polled_.wait(lock);
    } else if (Clock::now() < due) {
      polled_.wait_until(lock, due);
    } else {
      poll(lock);
    }
  }
  running_.erase(place);
  return task->ended;
}

void Tasks::poll(std::unique_lock<std::mutex>& lock) {
  const std::vector<std::shared_ptr<Task>> asked(running_.begin(), running_.end());
  std::string script = "cjs_poll";
  for (const auto& task : asked) script += " " + task->pid + " " + task->file;
  polling_ = true;
  const auto sent = Clock::now();
  lock.unlock();
  std::string letters;
  try {
    letters = session_.peek(script).get().output;
  } catch (const LinkError&) {
    letters.assign(asked.size(), 'y');  // each caller then learns of it in fetch()
  }
  lock.lock();
  for (std::size_t i = 0; i < asked.size() && letters.size() == asked.size(); ++i) {
    if (letters[i] == 'y') asked[i]->ended = true;
  }
  polling_ = false;
  last_poll_ = sent;
  polled_.notify_all();
}

// Long output comes in pieces, so that it holds up nothing.
Reply Tasks::fetch(const Task& task) {
  ReplyParser parser(session_.name());
  for (std::size_t offset = 0;;) {
    const std::size_t blocks = offset == 0 ? 1 : session_.piece_bytes() / Pacer::kUnitBytes;
    const std::string script = fmt::format("cjs_output {} {} {}", task.file, offset, blocks);
    const std::string bytes = (offset == 0 ? session_.send(script) : session_.send_piece(script)).get().output;
    if (auto replies = parser.feed(bytes); !replies.empty()) return std::move(replies.front());
    if (bytes.size() < blocks * Pacer::kUnitBytes) {
      throw LinkError("a command's output was lost: it was killed, or the disk that holds " + task.file + " is full");
    }
    offset += blocks;
  }
}

}  // namespace cjs
