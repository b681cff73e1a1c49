// cjs login: puts the questions of a login to the user. admin/login_extension.cpp describes the messages.
#include "cli/cjs/login.hpp"

#include <fmt/format.h>
#include <termios.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "cli/cjs/command.hpp"
#include "client/client.hpp"

namespace cjs {
namespace {

// Hides what is typed for as long as it lives, or until a signal ends the program.
class HiddenTyping {
 public:
  HiddenTyping() {
    if (tcgetattr(STDIN_FILENO, &saved_) != 0) return;
    for (const int number : {SIGINT, SIGTERM, SIGQUIT}) signal(number, restore_and_die);
    termios hidden = saved_;
    hidden.c_lflag = (hidden.c_lflag & ~ECHO) | ECHONL;
    tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
  }
  ~HiddenTyping() { tcsetattr(STDIN_FILENO, TCSANOW, &saved_); }
  HiddenTyping(const HiddenTyping&) = delete;
  HiddenTyping& operator=(const HiddenTyping&) = delete;

 private:
  static void restore_and_die(int number) {
    tcsetattr(STDIN_FILENO, TCSANOW, &saved_);  // NOLINT(bugprone-signal-handler): POSIX lists it as safe
    signal(number, SIG_DFL);
    raise(number);
  }

  static inline termios saved_{};
};

void run_login(const std::string& cluster) {
  Connection core = call_core("login");
  core.send(cluster);
  bool failed = false;
  for (std::vector<std::string> message; (message = core.receive<std::vector<std::string>>()).size() == 2;) {
    const std::string& kind = message[0];
    if (kind == "up") {
      fmt::print("{}: logged in\n", message[1]);
    } else if (kind == "failed") {
      fmt::print(stderr, "cjs: {}\n", message[1]);
      failed = true;
    } else {
      core.send(ask_at_login(message[1], kind == "ask"));
    }
  }
  if (failed) throw CLI::RuntimeError(1);
}

const CommandGroup kLoginCommand([](CLI::App& app) {
  const auto cluster = std::make_shared<std::string>();
  CLI::App* login = app.add_subcommand("login", "Log in to a cluster that asks for a password or code, and stay there");
  login->add_option("cluster", *cluster, "Its name; default: each that is not logged in to");
  login->callback([cluster] { run_login(*cluster); });
});

}  // namespace

std::string ask_at_login(const std::string& prompt, bool echo) {
  std::optional<HiddenTyping> hidden;
  if (!echo) hidden.emplace();
  fmt::print(stderr, "{}", prompt);
  std::string answer;
  if (!std::getline(std::cin, answer)) {
    fmt::print(stderr, "\n");
    throw Error("no answer was given; run `cjs login` at a terminal");
  }
  return answer;
}

}  // namespace cjs
