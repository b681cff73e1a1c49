// What a user asks for, free of any scheduler's spelling. Strings are bytes, not necessarily UTF-8.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cjs {

using Seconds = std::int64_t;  // a duration, or a time since the Unix epoch
using StringMap = std::map<std::string, std::string>;

struct JobId {
  static constexpr std::int64_t kPlain = -2;
  static constexpr std::int64_t kWholeArray = -1;

  std::int64_t number = 0;
  std::int64_t index = kPlain;

  bool is_array() const { return index == kWholeArray; }
  bool is_subjob() const { return index >= 0; }
  auto operator<=>(const JobId&) const = default;
};

// "993.mars", "993[].mars" or "993[4].mars".
inline std::string to_string(JobId id, const std::string& server) {
  const std::string index = id.is_subjob() ? "[" + std::to_string(id.index) + "]" : id.is_array() ? "[]" : "";
  return std::to_string(id.number) + index + "." + server;
}

// `count` equal parts of a job, each of which must fit on one node. Amounts are per part; 0 means not asked for.
struct Chunk {
  std::int64_t count = 1;
  std::int64_t cpus = 1;
  std::int64_t ranks = 0;
  std::int64_t threads = 0;
  std::int64_t gpus = 0;
  std::int64_t memory_bytes = 0;
  StringMap other;            // a site's own resources; an empty value is a bare word, such as a Torque node property
  bool default_cpus = false;  // it names no CPUs, as select=2 or -b 2: `cpus` is what its own site is taken to give
  bool operator==(const Chunk&) const = default;
};

// What a site gives for a chunk that names no CPUs. With no CPUs it says nothing.
struct DefaultChunk {
  std::int64_t cpus = 0;
  std::int64_t gpus = 0;
  std::int64_t memory_bytes = 0;
  bool whole_node = false;
  bool operator==(const DefaultChunk&) const = default;
};

// The most that a script plainly starts with mpirun and its like. 0: it does not say.
struct Launch {
  std::string program;  // empty: it uses none
  std::int64_t ranks = 0;
  std::int64_t ranks_per_node = 0;
  std::int64_t threads = 0;
  bool reads_node_file = false;
  bool operator==(const Launch&) const = default;
};

struct Resources {
  std::vector<Chunk> chunks{Chunk{}};
  Seconds walltime = 0;      // 0: the site's default
  std::string place;         // PBS's `place`, e.g. "scatter:excl"; empty if not asked for
  bool totals = false;       // asked for as bare ncpus= and mem=, which some sites insist on
  bool sized = false;        // a size was written out, even if it is only one CPU
  bool whole_nodes = false;  // the script shows that its chunks without CPUs are more than one CPU each
  StringMap other;           // job-wide resources that cjs does not model
  Launch launch;
  bool operator==(const Resources&) const = default;

  std::int64_t total(std::int64_t Chunk::*amount) const {
    std::int64_t sum = 0;
    for (const Chunk& chunk : chunks) sum += chunk.count * chunk.*amount;
    return sum;
  }
  std::int64_t chunk_count() const {
    std::int64_t sum = 0;
    for (const Chunk& chunk : chunks) sum += chunk.count;
    return sum;
  }
};

enum class Dialect { pbspro, torque, nqsv, nqs, slurm };

struct Destination {
  std::string queue;    // empty: the cluster's default
  std::string cluster;  // empty: any
  bool operator==(const Destination&) const = default;
};

struct IndexRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t step = 1;
  bool operator==(const IndexRange&) const = default;
};

struct ArraySpec {
  std::vector<IndexRange> ranges;  // ascending and disjoint
  std::string text;                // as shown in array_indices_submitted
  std::optional<std::int64_t> max_running;
};
inline constexpr std::int64_t kMaxSubjobs = 1'000'000;

struct Dependency {
  // aftercorr: as afterok, subjob by subjob. singleton: `job` is the latest unfinished one of this name, once known.
  enum class Kind { after, afterok, afternotok, afterany, aftercorr, singleton };
  Kind kind = Kind::afterok;
  JobId job;
  bool counts_any_end = false;  // as in Slurm, a job that ends without having started has failed
  bool is_alternative = false;  // one of those that are is enough
  Seconds delay = 0;            // of `after`
  bool operator==(const Dependency&) const = default;
};

// One file or directory of -W stagein or stageout.
struct StagedFile {
  std::string job_path;  // where the script sees it: absolute, or relative to the submit directory
  // Where it is kept: a cluster or a declared file system; "." for whichever cluster runs the job; empty for here.
  std::string cluster;
  std::string path;           // absolute there, or relative to cjs's spool on that cluster
  bool must_be_made = false;  // stage-out: one that the script left as it found it counts as missing
};

// What the user says of a job's files: patterns as in .cjsignore, from the submit directory.
struct FileMarks {
  std::vector<std::string> append;     // jobs add to them, so their versions are joined
  std::vector<std::string> live;       // kept up to date at home while the job runs
  std::vector<std::string> stay;       // results that stay on the cluster
  std::vector<std::string> scratch;    // results that nobody wants
  std::vector<std::string> read_only;  // inputs that all jobs on a cluster share
  std::vector<std::string> use;        // inputs beside the submit directory, or that an earlier job left on a cluster
};

// What a job may touch beside its own directories.
struct Reach {
  std::vector<std::string> read;   // absolute paths, with all below them; these may be written too
  std::vector<std::string> write;  // patterns for glob()
};

struct JobSpec {
  std::string name = "STDIN";
  std::string script;                  // without BOM and CRLF; empty if `command` is given
  std::vector<std::string> command;    // qsub -- command...
  std::vector<std::string> arguments;  // for the script: sbatch job.sh a b
  std::string shell;                   // -S: the login shell to start from; empty: the user's own on that cluster
  Dialect dialect = Dialect::pbspro;
  bool once_per_node = false;               // NQSV's -b without -T
  std::vector<std::string> native_options;  // words that only a scheduler of `dialect` understands, e.g. -T openmpi
  StringMap sbatch_options;                 // of Dialect::slurm: all that was given, by sbatch's long names

  std::vector<Destination> destinations;  // empty: anywhere
  std::vector<std::string> excluded;      // clusters or pools that it keeps away from
  Resources resources;
  StringMap resource_list;  // Resource_List as qstat shows it
  std::string account;
  std::string project;
  std::string group;
  int priority = 0;
  bool rerunnable = true;
  bool held = false;
  Seconds start_after = 0;
  std::optional<ArraySpec> array;
  std::vector<Dependency> dependencies;

  std::string workdir;    // the submit directory: absolute, without symbolic links
  std::string start_dir;  // Torque's -d or `-l wd`: absolute; empty: the home directory on the cluster
  // Absolute, or empty for the default name. A trailing slash means a directory. See output_paths().
  std::string stdout_path;
  std::string stderr_path;
  std::string join = "n";  // n, oe or eo
  std::string keep = "n";
  std::string remove;  // -R: o, e or oe, dropped when the job succeeds
  std::optional<int> umask;
  std::vector<StagedFile> stage_in;
  std::vector<StagedFile> stage_out;
  std::vector<std::string> left_out;  // absolute paths that are not copied with the submit directory
  std::string targets_seen;           // from Stager::note_targets(): the files here that the job's own may replace
  std::string software;               // the Python and conda environments that it uses, encoded
  FileMarks marks;
  StringMap aliases;           // each name by which it knows a directory that is copied, to that directory
  std::optional<Reach> reach;  // submitted by a job: all that that one could reach

  StringMap origin;     // PBS_O_HOME and its like
  StringMap variables;  // -v
  StringMap exported;   // -V: the whole environment; `variables` wins

  std::string mail_points = "a";
  std::string mail_users;
  std::string submit_arguments;
  StringMap attributes;  // shown by qstat -f and otherwise of no effect on placement

  StringMap cluster_accounts;     // if not empty: the only clusters allowed, each with the account to name there
  std::string preferred_cluster;  // gets the first copy; the others join `preferred_for` seconds later
  Seconds preferred_for = 0;
};

}  // namespace cjs
