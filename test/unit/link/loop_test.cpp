// Many links on the shared threads.
#include <csignal>

#include "sandbox.hpp"

namespace cjs::test {
namespace {

// The output, or "failed: " and why.
std::future<std::string> ask_without_waiting(Link& link, const std::string& script) {
  const auto answer = std::make_shared<std::promise<std::string>>();
  link.quick_then(script, [answer](const std::optional<Reply>& reply, const std::string& failure) {
    answer->set_value(reply ? reply->output : "failed: " + failure);
  });
  return answer->get_future();
}

auto count_threads() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

}  // namespace

TEST_CASE("quick_then reports a reply, a link that is down, and one that breaks") {
  const Sandbox sandbox;
  const auto link = make_link({});
  CHECK(ask_without_waiting(*link, ":").get() == "failed: not connected yet");
  link->connect();
  CHECK(ask_without_waiting(*link, "echo hello").get() == "hello\n");
  auto unanswered = ask_without_waiting(*link, "sleep 600");
  link->close();
  CHECK(unanswered.get() == "failed: the link is closed");
}

TEST_CASE("a callback may be the last owner of its link") {
  const Sandbox sandbox;
  auto link = connected();
  const std::string agent = link->quick("echo $$").output;
  link->quick_then("until [ -e ~/go ]; do sleep 0.01; done", [link](const auto&, const auto&) {});
  link.reset();
  sandbox.write("go", "");
  CHECK(eventually([&] { return !is_running(agent); }));
}

TEST_CASE("more links take no more threads, and frozen ones stall no other") {
  const Sandbox sandbox;
  const auto sound = connected();
  const auto threads = count_threads();
  std::vector<std::shared_ptr<Link>> frozen;
  std::vector<pid_t> agents;
  for (int i = 0; i < 4; ++i) {
    frozen.push_back(connected());
    agents.push_back(std::stoi(frozen.back()->quick("echo $$").output));
    kill(agents.back(), SIGSTOP);
    frozen.back()->piece("take 4000000 | wc -c", std::string(4'000'000, 'x'));
  }
  CHECK(count_threads() <= threads);
  CHECK(sound->quick("echo hello").output == "hello\n");
  for (const pid_t agent : agents) kill(agent, SIGCONT);
  for (const auto& link : frozen) CHECK(link->quick("echo thawed").output == "thawed\n");
}

}  // namespace cjs::test
