// A job's files, out and home.
//
// A copy's private files are a sparse mirror of this machine's paths under DIRECTORY/files: the submit directory
// /home/me/run is DIRECTORY/files/home/me/run. Its script's output goes to DIRECTORY/stdout and DIRECTORY/stderr.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cjs/job.hpp"
#include "link/link.hpp"

namespace cjs {

// Trying again cannot help, e.g. a stage-in file that does not exist. Any other Error may pass: a full disk, a link.
class StageRefused : public Error {
 public:
  using Error::Error;
};

// Another cluster, which keeps a stage-in or stage-out file, cannot be reached. The job's own cluster is not at fault.
class StageWaits : public Error {
 public:
  using Error::Error;
};

// Not all that the job made can be listed or fetched yet. CollectRequest::last_try overcomes it.
class StageIncomplete : public Error {
 public:
  using Error::Error;
};

// Told how far a transfer is. It may throw, to give the transfer up; a LinkError leaves its parts for a later try.
using Progress = std::function<void(std::int64_t done_bytes, std::int64_t total_bytes)>;
// Another cluster, by name. Throws LinkError while it cannot be reached.
using EndpointFinder = std::function<Endpoint(const std::string& cluster)>;

struct InputSummary {
  std::string root;  // the directory that is copied; empty if it is used in place
  std::int64_t files = 0;
  std::int64_t bytes = 0;
};

struct SentInputs {
  // sh for the wrapper, which reads it once, and runs these in DIRECTORY:
  //   inputs_present   whether all that the job needs is on this cluster; run before the claim
  //   build_files      makes DIRECTORY/files and notes its state, or removes all it made; run by the winner
  //   witness          once the script has ended, prints a word that sums up what is to come home; writes no file
  // The first two print one line of cause on stderr if they fail. Their status is 3 if the job can never run here,
  // 4 if inputs are missing or damaged, and any other for passing trouble such as a full quota.
  std::string script;
  // What this machine's files were when they were read. The core keeps it for collect().
  std::string manifest;
  std::vector<std::string> notes;  // for the user, e.g. how a remote input was transferred
  // To be appended to the stored JobSpec::targets_seen: what was first seen at the stage-out paths on clusters.
  std::string targets_seen;
  // While this lives, the inputs stay in the cache although no copy names them yet.
  std::shared_ptr<const void> lease;
};

struct CollectRequest {
  std::string directory;
  std::string manifest;
  std::string job_id;       // "993.mars", for the names of files that are kept beside others
  std::string stdout_path;  // here; empty: not wanted
  std::string stderr_path;
  bool append_output = false;  // a rerun adds to the output that the run before has brought home
  // The script still runs: bring home what has settled, but not its output or stage-out files.
  bool interim = false;
  bool began = false;     // the script is known to have begun, so its output files should exist
  std::string witness;    // what `witness` printed on the node; empty if that was not recorded
  bool last_try = false;  // bring home what can be had, rather than throw StageIncomplete
  // The site's own words, for the start and the end of each output file.
  std::string stdout_prefix;
  std::string stderr_prefix;
  std::string stdout_suffix;
  std::string stderr_suffix;
  // What a note calls a file that had to land beside another.
  std::string new_version = "the job's version";
};

struct Collected {
  std::string manifest;              // for a later collect() of the same copy
  std::vector<std::string> notes;    // for the user: versions kept side by side, how files were transferred
  std::vector<std::string> missing;  // the job_path of each stage-out file that was not made, or not accepted
  bool is_whole = true;              // if not, the directory must stay, and `notes` say what is left in it
  std::string stdout_path;           // where they landed; empty: nowhere
  std::string stderr_path;
};

// Where the script sees `path` of this machine: the path itself if the cluster uses it in place.
std::string path_in_job(const ClusterConfig& cluster, const std::string& directory, const std::string& path);

// Thread-safe. Every call is safe to repeat after a crash, and then resumes.
class Stager {
 public:
  Stager(std::string state_directory, EndpointFinder find_endpoint);
  ~Stager();

  // What would be sent. Refuses, without walking further, a directory past the configured limits;
  // and a staged file's place that the configuration does not know, for which send() would wait.
  InputSummary measure(const Config& config, const ClusterConfig& cluster, const JobSpec& job) const;
  // Brings the cluster's cache up to date. It does not touch the copy's directory, which does not exist yet.
  SentInputs send(const Config& config, const Endpoint& endpoint, const JobSpec& job, const Progress& progress);
  // For JobSpec::targets_seen: what is now at the job's -o, -e and local stage-out paths.
  static std::string note_targets(const JobSpec& job);
  // If the result is whole, all that the script made or changed is on disk at home, and the directory may go.
  Collected collect(const Endpoint& endpoint, const JobSpec& job, const CollectRequest& request,
                    const Progress& progress);
  // Removes cached inputs that no copy in the spool names and that none has used for `lifetime`.
  void prune_cache(const Endpoint& endpoint, Seconds lifetime);
  // For a full quota: removes all of ours that no copy in the spool names and no transfer needs, however new.
  void make_room(const Endpoint& endpoint);

  // For a flow's intermediate file: `file.path` is from any spool, and `file.cluster` lists those that may have it,
  // with commas between. Puts it in this cluster's spool too, and returns a note of how it came.
  std::string replicate(const Endpoint& endpoint, const StagedFile& file);
  // About how long so much would take from that cluster to another, going by the last copy that was made.
  Seconds time_to_move(const std::string& cluster, std::int64_t bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct PackedFile {
  std::string name;  // relative; directories on the way are made
  std::string content;
  unsigned mode = 0600;
};
// A tar archive for `with_payload tar xf -`.
std::string tar_of(const std::vector<PackedFile>& files);

}  // namespace cjs
