// A job's files, out and home.
//
// A copy's private files are a sparse mirror of this machine's paths under DIRECTORY/files: the submit directory
// /home/me/run is DIRECTORY/files/home/me/run. Its script's output goes to DIRECTORY/stdout and DIRECTORY/stderr;
// in a bundle each subjob's goes to those names with ".INDEX" added.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <set>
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

// A file that was too large to save has changed since its job's snapshot, or the snapshot is lost.
class InputsChanged : public Error {
 public:
  InputsChanged(const std::string& message, std::string changed) : Error(message), path(std::move(changed)) {}
  std::string path;
};

// Told how far a transfer is. It may throw, to give the transfer up; a LinkError leaves its parts for a later try.
using Progress = std::function<void(std::int64_t done_bytes, std::int64_t total_bytes)>;
// Another cluster, by name. Throws LinkError while it cannot be reached.
using EndpointFinder = std::function<Endpoint(const std::string& cluster)>;

struct InputSummary {
  std::string root;  // the directory that is copied; empty if it is used in place
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::vector<std::string> contents;     // what goes, and why
  std::vector<std::string> named_paths;  // what each path in the script will be
};

struct TakenSnapshot {
  std::string reference;
  std::shared_ptr<const void> lease;  // keeps it until a job names it
  // Where most of what it uses of earlier jobs' results has stayed, and how much that is.
  std::string nearest_cluster;
  std::int64_t stayed_bytes = 0;
};

// A result that is on its cluster only.
struct StayedFile {
  JobId job;
  std::string path;  // here, where it would have come home
  std::string cluster;
  std::string remote;  // from that cluster's spool
  std::int64_t bytes = 0;
  Seconds modified = 0;
  unsigned mode = 0;
};

struct SentInputs {
  // sh for the wrapper, which reads it once, and runs these in DIRECTORY:
  //   inputs_present   whether all that the job needs is on this cluster; run before the claim
  //   build_files      makes DIRECTORY/files and notes its state, or removes all it made; run by the winner
  //   witness          once the script has ended, prints a word that sums up what is to come home; writes no file
  // The first two print one line of cause on stderr if they fail. Their status is 3 if the job can never run here,
  // 4 if inputs are missing or damaged, and any other for passing trouble such as a full quota.
  std::string script;
  // The core keeps it for collect().
  std::string manifest;
  std::vector<std::string> notes;  // for the user, e.g. how a remote input was transferred
  // To be appended to the stored JobSpec::targets_seen: what was first seen at the stage-out paths on clusters.
  std::string targets_seen;
  // While this lives, the inputs stay in the cache although no copy names them yet.
  std::shared_ptr<const void> lease;
};

// What is wanted of the output of one run of a script.
struct WantedOutput {
  struct Stream {
    std::string path;    // here; empty: not wanted
    std::string prefix;  // the site's own words, for its start
    std::string suffix;  // and its end
  };
  std::int64_t index = JobId::kPlain;  // in a bundle, the subjob's
  std::string job_id;
  std::array<Stream, 2> streams;  // standard output, then error
  bool appends = false;
  bool began = false;
};

struct CollectRequest {
  std::string directory;
  std::string manifest;
  std::string job_id;       // "993.mars", for the names of files that are kept beside others
  std::string stdout_path;  // here; empty: not wanted
  std::string stderr_path;
  bool append_output = false;  // a rerun adds to the output that the run before has brought home
  // The script still runs: bring home what it has done so far, but for its stage-out files.
  bool interim = false;
  bool only_live = false;      // and of that, only the live files; and the output, if its paths are given
  bool brings_results = true;  // false: only the output
  bool began = false;          // the script is known to have begun, so its output files should exist
  std::string witness;         // what `witness` printed on the node; empty if that was not recorded
  bool last_try = false;       // bring home what can be had, rather than throw StageIncomplete
  // The site's own words, for the start and the end of each output file.
  std::string stdout_prefix;
  std::string stderr_prefix;
  std::string stdout_suffix;
  std::string stderr_suffix;
  // What a note calls a file that had to land beside another.
  std::string new_version = "the job's version";
  JobId job;
  std::int64_t deleted_at = 0;  // the last job's number when this one was deleted; 0: it was not
  std::int64_t max_undo_bytes = Config().max_undo_bytes;
  // Then the paths, prefixes and suffixes above are not used, but `members`: those that have ended, in their order.
  bool is_bundle = false;
  std::vector<WantedOutput> members;
};

struct Collected {
  std::vector<std::string> notes;    // for the user: versions kept side by side, how files were transferred
  std::vector<std::string> missing;  // the job_path of each stage-out file that was not made, or not accepted
  bool is_whole = true;              // if not, the directory must stay, and `notes` say what is left in it
  std::string stdout_path;           // where they landed; empty: nowhere
  std::string stderr_path;
  std::vector<std::string> array_notes;  // those of `notes` that concern all subjobs
  struct Member {
    std::vector<std::string> notes;    // on its output
    std::array<std::string, 2> paths;  // where that landed
  };
  std::map<std::int64_t, Member> members;  // by index
};

// Adds what else the job is to find on the cluster: see stage/supply.hpp.
using Supplier = std::function<void(const struct Supply&)>;

// Where the script sees `path` of this machine: the path itself if the cluster uses it in place.
std::string path_in_job(const ClusterConfig& cluster, const std::string& directory, const std::string& path);

// Thread-safe. Every call is safe to repeat after a crash, and then resumes.
class Stager {
 public:
  // `in_use` gives the snapshots of unfinished jobs, and the manifests of their copies.
  Stager(std::string state_directory, EndpointFinder find_endpoint,
         std::function<std::vector<std::string>()> in_use = {});
  ~Stager();

  // What would be sent. Refuses, without walking further, a directory past the configured limits;
  // and a staged file's place that the configuration does not know, for which send() would wait.
  InputSummary measure(const Config& config, const ClusterConfig& cluster, const JobSpec& job, bool is_eligible = true);
  // For JobSpec::aliases.
  StringMap find_aliases(const Config& config, const JobSpec& job) const;
  // Reads the job's files for all of these clusters, and refuses as measure() does. It is on disk when this returns.
  TakenSnapshot take_snapshot(const Config& config, const std::vector<std::string>& clusters, const JobSpec& job);
  // The first file of the snapshot that is no longer as it was here; empty if there is none.
  std::string first_change_since(const std::string& snapshot);
  // Brings the cluster's cache up to date. It does not touch the copy's directory, which does not exist yet.
  // Without a snapshot, it takes one.
  SentInputs send(const Config& config, const Endpoint& endpoint, const JobSpec& job, const Progress& progress,
                  const std::string& snapshot = "", const Supplier& supplier = {});
  // Makes `directory` there anew, through the cache, of these names and the files here that they stand for.
  void lay_out(const Endpoint& endpoint, const std::string& directory, const StringMap& files,
               const Progress& progress);
  // For JobSpec::targets_seen: what is now at the job's -o, -e and local stage-out paths.
  static std::string note_targets(const JobSpec& job);
  // If the result is whole, all that the script made or changed is on disk at home, and the directory may go.
  Collected collect(const Endpoint& endpoint, const JobSpec& job, const CollectRequest& request,
                    const Progress& progress);
  // What the copy could touch beside its own directories.
  static Reach reach_of(const std::string& manifest);
  // For undo(): `file` is what was at `path` until the job's wrapper replaced it. Nothing happens if it does not exist.
  void set_aside(const CollectRequest& request, const JobSpec& job, const std::string& file, const std::string& path);
  // Brings back what the job, or any subjob of the array, replaced or removed here. Returns a line for each file.
  std::vector<std::string> undo(JobId job, const std::string& job_id);

  // By path. They outlast their jobs' history.
  std::vector<StayedFile> stayed() const;
  // Where those are, from their spools, that the snapshots of unfinished jobs have.
  std::set<std::string> stayed_in_use() const;
  void forget_stayed(const std::vector<StayedFile>& files);

  // Snapshots, and what is set aside.
  std::int64_t saved_bytes() const;
  // Removes the snapshots that no job needs, and what is past its time or its budget.
  void prune_saved(const Config& config);
  // The same, with all that is set aside.
  void free_saved();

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
  std::vector<std::string> other_names;  // hard links, which take no inode
};
// A tar archive for `with_payload tar xf -`.
std::string tar_of(const std::vector<PackedFile>& files);

}  // namespace cjs
