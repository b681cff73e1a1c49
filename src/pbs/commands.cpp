#include "pbs/commands.hpp"

#include <map>
#include <utility>

#include "base/system.hpp"

namespace cjs {

void PbsCall::report(const Error& error) {
  const auto* mistake = dynamic_cast<const Mistake*>(&error);
  printout.err += (mistake != nullptr ? mistake->text(invocation.program) : invocation.program + ": " + error.what());
  printout.err += '\n';
  printout.status = error.status();
}

void PbsCall::send_if_full() {
  constexpr std::size_t kPieceBytes = 1 << 18;
  if (sink && printout.out.size() >= kPieceBytes) sink({std::exchange(printout.out, {}), "", kMoreFollows});
}

Printout run_pbs_command(const Invocation& invocation, Server& server, const PrintoutSink& sink) {
  const std::map<std::string_view, void (*)(PbsCall&)> commands{
      {"qstat", run_qstat},       {"qselect", run_qselect},   {"qdel", run_qdel}, {"qhold", run_qhold},
      {"qrls", run_qrls},         {"qalter", run_qalter},     {"qsig", run_qsig}, {"qrerun", run_qrerun},
      {"pbsnodes", run_pbsnodes}, {"tracejob", run_tracejob},
  };
  PbsCall call{invocation, server, server.name(), now(), sink};
  try {
    const auto command = commands.find(invocation.program);
    if (command == commands.end()) throw Error("not a PBS command");
    command->second(call);
  } catch (const Error& error) {
    call.report(error);
  }
  return std::move(call.printout);
}

}  // namespace cjs
