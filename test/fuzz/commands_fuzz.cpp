// Each line is a PBS command other than qsub.
#include <cstdlib>

#include "../unit/pbs/server_double.hpp"
#include "base/text.hpp"
#include "pbs/server.hpp"

namespace {

cjs::test::ServerDouble busy_server() {
  cjs::test::ServerDouble server;
  server.add({1}, 'Q', {"-l", "nodes=2:ppn=4,mem=2gb"});
  server.add({2}, 'R', {"-l", "select=2:ncpus=4,walltime=60"}).exec_host = "n1";
  server.add({3}, 'F').exit_status = 1;
  server.add({4, cjs::JobId::kWholeArray}, 'B', {"-J", "1-2"}).array = cjs::ArrayProgress{1, 1};
  server.add({4, 1}, 'R', {"-J", "1-2"});
  server.views = {{.name = "hamel", .survey = {{{.name = "long"}}, {{.name = "n1", .state = "down"}}}}};
  return server;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const cjs::test::ServerDouble fresh = busy_server();
  cjs::test::ServerDouble server = fresh;
  for (const std::string& line : cjs::split(std::string(data, data + size), '\n')) {
    const auto words = cjs::split(line, ' ');
    if (words.empty()) continue;
    const cjs::Printout printout = server.run(words[0], {words.begin() + 1, words.end()});
    if (printout.err.empty() != (printout.status == 0)) std::abort();
  }
  return 0;
}
