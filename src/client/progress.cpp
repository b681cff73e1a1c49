#include "client/progress.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/text.hpp"
#include "client/client.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kShownAfterMs = 1000;
constexpr int kRedrawEveryMs = 250;

bool has_terminal() { return isatty(STDERR_FILENO) != 0 && environment_value("TERM") != "dumb"; }

// A command in the background would draw over the shell's prompt.
bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

// A line that wraps cannot be rewritten. Its end has the figures, so its start gives way.
std::string fitted_to_terminal(const std::string& text) {
  winsize size{};
  const std::size_t room = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 4 ? size.ws_col - 1 : 79;
  if (text.size() <= room) return text;
  std::size_t start = text.size() - (room - 3);
  while (start < text.size() && (text[start] & 0xc0) == 0x80) ++start;  // inside a UTF-8 character
  return "..." + text.substr(start);
}

void draw_over_line(const std::string& text) { std::fputs(("\r" + text + "\033[K").c_str(), stderr); }

}  // namespace

void ProgressLine::update(const Text& text) {
  if (!has_terminal() || is_in_background()) return;
  const std::string line = text();
  if (line.empty()) {
    busy_since_ms_ = 0;
    return erase();
  }
  if (busy_since_ms_ == 0) busy_since_ms_ = steady_milliseconds();
  if (steady_milliseconds() - busy_since_ms_ < kShownAfterMs) return;
  draw_over_line(fitted_to_terminal(one_line(line)));
  is_drawn_ = true;
}

void ProgressLine::await(const std::vector<int>& fds, const Text& text) {
  if (!has_terminal()) return;
  std::vector<pollfd> watched;
  watched.reserve(fds.size());
  for (const int fd : fds) watched.push_back({fd, POLLIN, 0});
  while (poll(watched.data(), watched.size(), kRedrawEveryMs) == 0) update(text);
  erase();
}

void ProgressLine::erase() {
  if (std::exchange(is_drawn_, false)) draw_over_line("");
}

std::string share_done(std::int64_t done_bytes, std::int64_t total_bytes) {
  return fmt::format("{}% of {}", total_bytes == 0 ? 0 : done_bytes * 100 / total_bytes, human_bytes(total_bytes));
}

std::string transfers_of(const std::vector<std::string>& jobs) {
  try {
    auto core = call_running_core("transfers");
    if (!core) return "";
    core->send(jobs);
    return core->receive<std::string>();
  } catch (const Error&) {
    return "";  // the wait itself reports what is wrong
  }
}

}  // namespace cjs
