// The YAML configuration as values. docs/configuration.md describes each key.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

struct Yaml;

enum class ClusterKind { pbspro, torque, nqsv, nqs, slurm, host };

// How to reach a shell. Entries with equal logins share one link.
struct Login {
  std::string ssh;  // [user@]host[:port], or an alias from ~/.ssh/config
  std::string identity_file;
  std::string known_hosts;
  std::vector<std::string> command;
  bool forward_agent = false;

  bool is_local() const { return ssh.empty() && command.empty(); }
  bool operator==(const Login&) const = default;
};

// When a host may be used.
struct Window {
  int from_minute = 0;       // of the day
  int to_minute = 24 * 60;   // at or before `from_minute`: on the next day
  unsigned weekdays = 0x7f;  // the days on which it opens; bit 0 is Sunday
  std::string first_date;    // YYYY-MM-DD, inclusive; empty: no limit
  std::string last_date;
  bool operator==(const Window&) const = default;
};

struct ClusterConfig {
  std::string name;
  ClusterKind kind = ClusterKind::host;
  Login login;
  std::string spool = "~/.cjs";  // `~` and $NAME are the cluster's: see remote_path_word()
  std::string path;
  std::optional<StringMap> queues;  // our name to its name; nothing: ask it
  std::vector<std::string> shared_paths;
  Seconds poll = 60;
  Seconds gate_timeout = 120;
  std::int64_t max_queued = 100;
  Seconds max_look_interval = 5;
  std::int64_t submits_per_minute = 120;  // 0: not paced
  std::int64_t submit_burst = 50;         // so many go at once after a rest
  Seconds pack_up_to = 600;               // 0: no job is packed
  std::int64_t max_allocations = 16;
  bool cjs_jobid = false;  // PBS_JOBID is our id even where the scheduler sets its own

  // Our names to the site's. An empty value drops the name.
  StringMap accounts;
  StringMap resources;
  StringMap modules;
  StringMap paths;
  std::string account;                           // for jobs that name none
  std::vector<std::string> directives;           // whole lines, as the scheduler reads them
  std::vector<std::string> setup;                // lines for the login shell, before the script
  StringMap commands;                            // a scheduler command's name to the sh words that stand for it
  std::vector<std::string> scheduler_variables;  // of a job's, those that the site's hooks read

  std::map<std::string, DefaultChunk> default_chunks;  // by the site's queue; "" stands for any other

  // Limits that the scheduler does not tell. 0: none.
  Seconds max_walltime = 0;
  std::int64_t max_cpus = 0;
  std::int64_t max_nodes = 0;

  std::int64_t slots = 0;  // a host's CPUs to use; 0: all
  std::string pool;
  std::vector<Window> windows;  // empty: always open
  std::string time_zone;
  std::optional<Seconds> idle_time;  // for which pipelines stay away after a person was active; 0: they take no notice

  StringMap filesystems;  // a declared file system's name to where it is mounted here
  StringMap peers;        // another cluster's name to its SSH address as seen from here; empty: not reachable
  std::int64_t cpu_rate_milli = 1000;  // thousandths of a CPU-second charged per CPU per second
  std::int64_t gpu_rate_milli = 0;

  bool operator==(const ClusterConfig&) const = default;
};

struct Config {
  std::string server;
  bool unattended_start = true;
  std::int64_t max_copies = 0;  // per job; 0: one on every cluster that can take it
  Seconds history = 30 * 86400;
  Seconds cache_lifetime = 7 * 86400;
  std::int64_t max_input_bytes = 20'000'000'000;
  std::int64_t max_input_files = 200'000;
  std::int64_t max_snapshot_bytes = 5'000'000'000;
  std::int64_t max_undo_bytes = 5'000'000'000;
  std::string sendmail = "/usr/sbin/sendmail";
  std::vector<std::string> storage;     // cjs-matsum's servers
  StringMap filesystems;                // as for a cluster, on this machine
  std::string site;                     // the socket of `cjs site serve`; empty: a lone user
  std::vector<ClusterConfig> clusters;  // in the files' order; never empty

  const ClusterConfig* find(const std::string& name) const {
    for (const ClusterConfig& cluster : clusters) {
      if (cluster.name == name) return &cluster;
    }
    return nullptr;
  }
};

// The files that make up the configuration, whether they exist or not. `chosen` is $CJS_CONFIG.
std::vector<std::string> config_files(const std::string& chosen);
// Throws Error with file, line and cause.
Config load_config(const std::string& chosen);
// Later files overlay earlier ones.
Config read_config(const std::vector<Yaml>& files);

const std::vector<std::string>& kind_names();  // in ClusterKind's order
std::string to_string(ClusterKind kind);
// Whether it will do for a cluster, a pool or the server.
bool is_safe_name(const std::string& name);
// A configured path as one sh word in which only a leading `~`, $NAME and ${NAME} expand. An unset NAME fails.
std::string remote_path_word(const std::string& path);

// For how long from `time` the cluster stays open: 0 if it is closed, nothing if it has no end.
std::optional<Seconds> open_for(const ClusterConfig& cluster, Seconds time);

}  // namespace cjs
