// Taking a job in, on the caller's thread: it may wait for clusters, disks and the gateway.
#pragma once

#include "client/client.hpp"
#include "daemon/daemon.hpp"

namespace cjs {

// On disk when it returns. Throws, in OpenPBS's words, if the job cannot be taken.
Accepted admit(Daemon& daemon, Submission submission, const std::string& key,
               const std::optional<engine::Parent>& parent = std::nullopt);

// Changes or refuses the job as the extensions would at qsub, but has them keep nothing.
void rehearse_admission(const Daemon& daemon, JobSpec& spec, bool can_wait = false);

// Has the extensions release what they hold for a job. Returns false if any is to be told again.
bool tell_finished(const Daemon& daemon, const JobDetails& job);

// Checks the destinations and waits a moment for clusters that may still answer. With `need_all` it waits for each
// one's verdict, else only until one says yes.
std::vector<Route> await_routes(Daemon& daemon, JobSpec& spec, const std::vector<Need>& needs, bool need_all);
// On the loop. To Slurm, one number may be a job's, an array's or a subjob's.
JobId job_meant(engine::State& state, JobId id);
// Throws if -W exclude names no cluster.
void check_excluded(const Config& config, const JobSpec& spec);
// Less those that the job's own software meets. It follows find_software().
std::vector<Need> needs_left(const JobSpec& spec);
// Throws if every verdict is no.
void require_route(const JobSpec& spec, const std::vector<Route>& routes);

}  // namespace cjs
