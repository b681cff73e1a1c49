// The program behind `cjs site serve`, which has read the command line and the configuration.
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "gateway/service.hpp"

int main(int argc, char** argv) {
  if (argc < 4) {
    fmt::print(stderr, "usage: cjs-site SOCKET DIRECTORY SENDMAIL [ADMIN...]\nRun it as `cjs site serve`.\n");
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  umask(022);  // all must reach the socket and its list of users; the ledger is in a private directory
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  try {
    cjs::Gateway gateway({argv[1], argv[2], argv[3], {argv + 4, argv + argc}});
    cjs::log_line(fmt::format("serving {}, with the ledger in {}", argv[1], argv[2]));
    gateway.serve();
  } catch (const std::exception& error) {
    fmt::print(stderr, "cjs: {}\n", error.what());
    return 1;
  }
}
