// The commands behind run_pbs_command. Each throws Mistake for a bad command line, and reports other failures.
#pragma once

#include <string>
#include <vector>

#include "job/command_line.hpp"
#include "pbs/server.hpp"

namespace cjs {

// One run of one command.
struct PbsCall {
  const Invocation& invocation;
  Server& server;
  std::string server_name;
  Seconds now = 0;
  PrintoutSink sink;
  Printout printout;

  // Called between jobs: hands the output over once there is enough of it.
  void send_if_full();
  // The command goes on; as in OpenPBS, the last failure gives the exit status.
  void report(const Error& error);
  std::string id_text(JobId id) const { return to_string(id, server_name); }
};

void run_qstat(PbsCall& call);
void run_qselect(PbsCall& call);
void run_qdel(PbsCall& call);
void run_qhold(PbsCall& call);
void run_qrls(PbsCall& call);
void run_qalter(PbsCall& call);
void run_qsig(PbsCall& call);
void run_qrerun(PbsCall& call);
void run_pbsnodes(PbsCall& call);
void run_tracejob(PbsCall& call);

}  // namespace cjs
