// What stands on the core (flows, pipelines, the bank, logins) and what the core offers it.
//
// An extension keeps its own state in its own database in the state directory, and has its own threads. The core
// holds no lock while it calls one, and may call it from several threads at once. Stopping is a crash like any
// other: an extension is never destroyed.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/connection.hpp"
#include "link/link.hpp"
#include "model/host_use.hpp"
#include "pbs/server.hpp"

namespace cjs {

class Stager;

// Runs on the caller's own thread, and may block. An Error that it throws goes to the caller.
using Handler = std::function<void(Connection&)>;

// A pipeline's run, whose items are not jobs.
struct MeteredWork {
  std::int64_t run = 0;
  std::string account;  // empty: the default
  std::vector<std::string> hosts;
  std::map<std::string, std::int64_t> cpu_milliseconds;  // by host: all that it has used so far
};

struct Funding {
  std::string account;             // empty: it is not charged
  std::vector<std::string> hosts;  // those that it may use
  std::string why_not;             // if not empty, it may start nothing for now
};

// How a job comes to be admitted.
struct Admission {
  bool is_trial = false;  // the answer is wanted, but nothing is to be kept: the job has no number
  bool can_wait = false;  // its submitter will ask again after TryLater
};

// Thread-safe.
class Services {
 public:
  virtual ~Services() = default;

  virtual void serve(const std::string& verb, Handler handler) = 0;
  virtual std::shared_ptr<const Config> config() = 0;  // read again, if its files have changed, before each request
  virtual std::string store_id() = 0;
  virtual Server& server() = 0;                         // this user's jobs only
  virtual std::string script(std::int64_t number) = 0;  // empty if the job is forgotten
  virtual Stager& stager() = 0;

  // As qsub. A job submitted before under the same key is returned instead, so a crash repeats nothing.
  // The key's first word names the work that the job is part of: all its jobs go by the configuration that the first
  // had, until that is forgotten. Throws TryLater while the configuration has a mistake, the gateway is down, or
  // the account's time is reserved by other jobs.
  virtual JobId submit(const JobSpec& job, const std::string& key) = 0;
  virtual void forget_configuration(const std::string& work) = 0;
  // Returns when any job has changed since `seen`, or after `limit`, with the value to pass next time.
  virtual std::uint64_t await_change(std::uint64_t seen, std::chrono::milliseconds limit) = 0;
  virtual bool stopping() = 0;
  // Charges what is new in it, and says how it may go on. Throws while the ledger is out of reach.
  virtual Funding meter(const MeteredWork& work) = 0;
  // Of the clusters that have answered. Queues have the sites' own names.
  virtual std::map<std::string, Survey> surveys() = 0;

  virtual std::shared_ptr<Link> link(const std::string& cluster) = 0;
  // Connects if need be. Throws LinkError while the cluster cannot be reached.
  virtual Endpoint endpoint(const std::string& cluster) = 0;

  // Returns how many jobs there cannot be put back. Not remembered across a restart.
  virtual std::int64_t use_host(const std::string& cluster, HostUse use) = 0;
};

class Extension {
 public:
  virtual ~Extension() = default;

  // The number for a new job, where they are handed out elsewhere. It must be at least `least`.
  virtual std::optional<std::int64_t> job_number(std::int64_t /*least*/) { return std::nullopt; }
  // Before a job is stored, and again before qalter or qrerun changes it. It may change the job, or throw to refuse.
  // If the core then dies the job may never exist.
  virtual void admit(JobId /*id*/, JobSpec& /*job*/, Admission /*how*/) {}
  // A job, subjob or array has finished, or was admitted and then not stored (it then has only `row.id`).
  // Called again, after a crash or if it throws, until it returns.
  virtual void finished(const JobDetails& /*job*/) {}
  // The same for many. If it throws, each is told of alone.
  virtual void finished_together(const std::vector<JobDetails>& jobs) {
    for (const JobDetails& job : jobs) finished(job);
  }
  virtual void meter(const MeteredWork& /*work*/, Funding& /*funding*/) {}
  // Other users' jobs, for listings.
  virtual std::vector<JobRow> other_jobs(const ListOptions& /*options*/, bool /*subjobs*/) { return {}; }
  // May bring newer node status than this core's own.
  virtual void amend_clusters(std::vector<ClusterView>& /*clusters*/) {}
  // Whether `cjs poll` should revive the core for its sake.
  virtual bool has_work() { return false; }
};

// A file named in cjs_extension() adds its extension with one constant of this type.
struct ExtensionEntry {
  using Factory = std::unique_ptr<Extension> (*)(Services&);
  explicit ExtensionEntry(Factory factory) { all().push_back(factory); }
  static std::vector<Factory>& all() {
    static std::vector<Factory> factories;
    return factories;
  }
};

}  // namespace cjs
