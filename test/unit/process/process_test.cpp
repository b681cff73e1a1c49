#include "process/process.hpp"

#include <fcntl.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "base/system.hpp"

namespace cjs::test {

using namespace std::chrono_literals;

TEST_CASE("a process gives its exit status, even to a wait of no length") {
  Process process({"/bin/sh", "-c", "exit 3"}, 0, 1, 2);
  const auto limit = GENERATE(0ms, 60'000ms);
  while (!process.ends_within(limit)) {
  }
  CHECK(process.exit_status() == 3);
}

TEST_CASE("a process outlasts a wait, and can be killed") {
  Process process({"/bin/sleep", "600"}, 0, 1, 2);
  CHECK(!process.ends_within(5ms));
  process.signal_group(SIGTERM);
  CHECK(process.ends_within(60s));
  CHECK(process.exit_status() == -1);
}

TEST_CASE("a program inherits no stray descriptor") {
  const Fd stray(open("/dev/null", O_RDONLY));
  const std::string path = "/dev/fd/" + std::to_string(stray.get());
  CHECK(errors_from({"/bin/sh", "-c", "[ -e " + path + " ] || echo closed >&2"}) == "closed\n");
}

TEST_CASE("a missing program is an error") {
  CHECK_THROWS_WITH(errors_from({"/no/such"}), "/no/such: No such file or directory");
}

}  // namespace cjs::test
