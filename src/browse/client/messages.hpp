// What `cjs ls`, `tail`, `get` and `clean` ask of the core, each verb as: request -> answer.
//   list-files   ListRequest -> FileList
//   read-file    ReadRequest -> FilePiece
//   get-files    GetRequest -> GetNews, repeated until it is over
//   clean        CleanRequest -> CleanReport
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

struct PathOfJob {
  JobId id;
  std::string path;       // as typed: from the submit directory, or absolute
  std::string directory;  // the caller's, which stands for the submit directory of a job that is forgotten
};

// Whether the id that was typed stands for that job: an array's number does for each subjob.
inline bool is_or_holds(JobId typed, JobId job) {
  return typed.is_subjob() ? typed == job : typed.number == job.number;
}

struct ListRequest {
  PathOfJob file;
  bool recursive = false;
};

struct ListedFile {
  std::string name;
  unsigned mode = 0;
  std::int64_t bytes = 0;
  Seconds modified = 0;
  std::string cluster;
};

struct FileList {
  std::vector<ListedFile> files;
  bool is_complete = true;
};

struct ReadRequest {
  PathOfJob file;
  std::string stream;  // "stdout" or "stderr", in place of a path
  bool waits = false;  // a job that has not started is no error
  std::int64_t offset = 0;
  std::int64_t count = 0;  // at most kMaxPieceBytes
};
inline constexpr std::int64_t kMaxPieceBytes = 1 << 18;

enum class JobStage { waiting, running, ended };

struct FilePiece {
  JobStage stage = JobStage::waiting;  // before the file was read
  std::string run;                     // while it is running: a name that a rerun does not share
  std::optional<std::int64_t> size;    // nothing: there is no such file
  std::string bytes;
  std::string trouble;  // why its cluster cannot be asked now
};

struct GetRequest {
  PathOfJob file;
  std::string destination;  // as typed, or empty
  bool replaces = false;
};

struct GetNews {
  std::int64_t done_bytes = 0;
  std::int64_t total_bytes = 0;
  bool is_over = false;
  std::string landed;  // the file or directory here; empty if nothing of it has come
  std::vector<std::string> troubles;
};

// With nothing to free, it only asks what is held.
struct CleanRequest {
  std::vector<std::string> clusters;  // empty: all
  std::vector<JobId> jobs;            // their kept directories, and their outputs that stayed
  bool cache = false;
  bool kept = false;
  bool stayed = false;
  bool saved = false;
};

struct Holding {
  // In the order in which they are shown.
  enum class Kind { cache, data_sets, jobs, kept, stayed, flows, pipelines, unknown };
  std::string cluster;
  Kind kind = Kind::cache;
  std::string job;  // for `kept` and `stayed`
  std::int64_t bytes = 0;
  std::int64_t inodes = 0;
};

struct CleanReport {
  std::vector<Holding> held;  // afterwards
  std::int64_t saved_bytes = 0;
  std::int64_t freed_bytes = 0;
  std::vector<std::string> troubles;
};

}  // namespace cjs
