// cjs top: clusters and jobs, redrawn every second. It asks no cluster anything unless told to.
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <limits>
#include <thread>

#include "admin/client.hpp"
#include "base/text.hpp"
#include "cli/cjs/command.hpp"

namespace cjs {
namespace {

constexpr int kRedrawMs = 1000;
constexpr Seconds kSurveyAtMostEvery = 5;

// The alternate screen, with no cursor and long lines cut off. Keys come at once, and Ctrl-C is one of them.
class FullScreen {
 public:
  FullScreen() {
    tcgetattr(STDIN_FILENO, &saved_);
    termios keys = saved_;
    keys.c_lflag &= ~(ICANON | ECHO | ISIG);
    keys.c_cc[VMIN] = 1;
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    print({"\033[?1049h\033[?25l\033[?7l"});
  }
  ~FullScreen() {
    std::fputs("\033[?7h\033[?25h\033[?1049l", stdout);
    std::fflush(stdout);
    tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;

  static void draw(const Status& status) {
    winsize size{};
    const int rows = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
    std::string text;
    for (const std::string& line : split(top_text(status, static_cast<std::size_t>(rows - 1)), '\n')) {
      text += fmt::format("{}\033[K{:.{}}", text.empty() ? "" : "\n", line, size.ws_col > 0 ? size.ws_col : 80);
    }
    print({fmt::format("\033[H{}\033[J\033[{}H\033[7m q: quit  r: ask the clusters \033[m", text, rows)});
  }

  // 0 if none comes before the next redrawing.
  static char next_key() {
    pollfd keyboard{STDIN_FILENO, POLLIN, 0};
    char key = 0;
    return poll(&keyboard, 1, kRedrawMs) > 0 && read(STDIN_FILENO, &key, 1) != 1 ? 'q' : key;
  }

 private:
  termios saved_{};
};

Status read_top_status() {
  Status status = read_status();
  status.rows = ask_core<std::vector<JobRow>>("rows", Nothing{});
  return status;
}

// In the background, since a cluster may take long to answer.
void survey_clusters(const Status& status) {
  static std::atomic<bool> is_asking = false;
  if (is_asking.exchange(true)) return;
  std::thread([status = status]() mutable {
    try {
      refresh_status(status, chosen_clusters(status.config, {}), kSurveyAtMostEvery);
    } catch (const Error&) {
      // The counts stay unknown.
    }
    is_asking = false;
  }).detach();
}

void run_top(bool once) {
  if (once || isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    print({top_text(read_top_status(), std::numeric_limits<std::size_t>::max())});
    return;
  }
  const FullScreen screen;
  for (char key = 0; !contains("qQ\003\004", {&key, 1}); key = FullScreen::next_key()) {
    const Status status = read_top_status();
    if (key == 'r') survey_clusters(status);
    FullScreen::draw(status);
  }
}

const CommandGroup kTopCommand([](CLI::App& app) {
  CLI::App* top = app.add_subcommand("top", "A live view of clusters, jobs and transfers");
  const CLI::Option* once = top->add_flag("--once")->description("Print it once, as when the output is no terminal");
  top->callback([once] { run_top(once->count() > 0); });
});

}  // namespace
}  // namespace cjs
