// The commands behind run_slurm_command, and what they share.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "pbs/server.hpp"

namespace cjs::slurm {

// A failure that Slurm prints as it is. Any other Error follows "PROGRAM: error: ".
class Verbatim : public Error {
 public:
  using Error::Error;
};

inline constexpr const char* kInvalidJobId = "Invalid job id specified";
// For how long squeue knows a job that has ended. Scripts wait for a job by waiting for it to be unknown.
inline constexpr Seconds kMinJobAge = 300;

struct Identity {
  std::string uid;  // each is empty if this machine does not know the user
  std::string gid;
  std::string group;
};

// One run of one command.
class Call {
 public:
  Call(const Invocation& typed, Server& core, PrintoutSink pieces);

  const Invocation& invocation;
  Server& server;
  const std::string server_name;
  const Seconds now;
  Printout printout;

  // Hands the output over once there is enough of it.
  void print_line(std::string_view line);
  void warn(const std::string& message);
  // The command goes on, and the worst failure gives the exit status.
  void report(const Error& error);
  // --iterate
  void ask_again_after(const std::string& seconds);

  std::optional<std::string> variable(const std::string& name) const;
  // By SLURM_TIME_FORMAT; `never` for 0.
  std::string date(Seconds time, const char* never) const;

  // These remember their answers.
  const std::vector<ClusterView>& clusters();
  const Identity& identity_of(const std::string& user);
  std::shared_ptr<const JobDetails> details_of(JobId id);

 private:
  PrintoutSink sink_;
  std::optional<std::vector<ClusterView>> clusters_;
  std::map<std::string, Identity> identities_;
  std::shared_ptr<const JobDetails> last_job_;
  std::shared_ptr<const JobDetails> last_array_;
};

void run_squeue(Call& call);
void run_scancel(Call& call);
void run_sacct(Call& call);
void run_sinfo(Call& call);
void run_scontrol(Call& call);
void run_sacctmgr(Call& call);
void run_sshare(Call& call);

}  // namespace cjs::slurm
