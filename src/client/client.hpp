// How a command reaches the core: it names a verb, then the two ends exchange that verb's messages.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/connection.hpp"
#include "job/submission.hpp"
#include "pbs/server.hpp"

namespace cjs {

// Starts the core, from the directory `programs`, if none runs or an older one does.
Connection call_core(const std::string& verb, const std::string& programs = program_directory());
std::optional<Connection> call_running_core(const std::string& verb);

template <class Answer, class Request>
Answer ask_core(const std::string& verb, const Request& request) {
  Connection core = call_core(verb);
  core.send(request);
  return core.receive<Answer>();
}

// Writes it to standard output and error, and returns its status.
int print(const Printout& printout);

inline constexpr int kProtocolVersion = 1;

// Which of two cores is the older: by release, and within one by when its program was written.
struct CoreAge {
  std::vector<std::int64_t> release;  // empty in the answer of a core that predates this
  Seconds written = 0;
  auto operator<=>(const CoreAge&) const = default;
};
// Of the cjs-core that was installed with us in `programs`. The oldest possible if there is none.
CoreAge age_of_core(const std::string& programs);

// The core answers with its CoreAge.
struct Hello {
  int protocol = kProtocolVersion;
  std::string verb;
  std::string config;     // $CJS_CONFIG, absolute
  std::string ssh_agent;  // $SSH_AUTH_SOCK
  CoreAge successor;      // with `stop`, if it is set: only a core older than this is to end
};

// The core's own verbs, each as: request -> answer.
//   pbs          Invocation -> Printout, repeated while its status is kMoreFollows
//   submit       Submission -> Accepted
//   wait         JobId -> JobDetails, once it has finished
//   details      JobId -> JobDetails
//   resolve      a job id as typed -> JobId
//   overview     Nothing -> Overview
//   survey       cluster names, or none for all -> Overview, after asking them for their nodes and queues
//   resurvey     cluster names -> Overview; as survey, but it waits only briefly, and repeats none that has just failed
//   explain      JobSpec -> std::vector<Explanation>
//   interactive  JobSpec -> the command line that gives a terminal
//   sync         Nothing -> Printout
//   transfers    job ids as typed, or none for all -> a sentence on what is being moved for them, or an empty one
//   stop         Nothing -> Nothing

struct Accepted {
  JobId id;
  std::string text;                   // "993.mars"
  std::vector<std::string> warnings;  // for standard error
};

struct Overview {
  std::string server;
  std::int64_t pid = 0;
  std::string host;
  Seconds started = 0;
  std::string config_error;  // if the files have a mistake, and the last good configuration is still in use
  std::int64_t unfinished_jobs = 0;
  std::vector<ClusterView> clusters;
  std::vector<JobDetails> active;  // jobs that have copies, without their `spec`
};

struct Explanation {
  std::string cluster;
  std::string why_not;  // empty if the job goes there
  std::string batch_script;
  std::string submit_command;
  std::string script;            // as it would run there
  std::string copied_directory;  // empty: used in place
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::string directory;  // the copy's, on the cluster
  std::vector<std::string> contents;
  std::vector<std::string> named_paths;
  std::vector<std::string> software;  // what becomes of each environment there
};

}  // namespace cjs
