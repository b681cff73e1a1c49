// A job's files as they were when it became eligible. All its copies and subjobs get these.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "stage/parcels.hpp"
#include "stage/stage.hpp"

namespace cjs {

struct SnapshotRecord {
  struct Part {
    std::string path;    // what was walked; for the read-only files, the first of `links`
    std::string origin;  // what its names are from
    std::vector<std::string> keys;
    std::vector<IgnoreRule> rules;
    // Of read-only files: the topmost paths. A copy has links there, to one set of them that all jobs share.
    std::vector<std::string> links;
  };
  Scope scope;
  std::vector<Part> parts;
  std::vector<std::string> directories;
  std::vector<StayedFile> stayed;
  std::vector<std::string> notes;
};

class Snapshot : public SnapshotRecord {
 public:
  std::string id;
  std::vector<Parcels> parcels;  // of each part

  // Null if the job was not given its own copy of it.
  const LocalFile* find(const std::string& path) const;
  // The name that holds a hard link's content; otherwise the file itself.
  const LocalFile& first_of(const LocalFile& file) const;
  // All the names of the files that have several, and of which one is among `paths`.
  std::vector<std::string> all_names_of(const std::set<std::string>& paths) const;
  // Whether a file there would not have been sent, although the job may write it.
  bool leaves_out(const std::string& path) const;
  // The first of its files that has another content here now, or has gone. Empty if there is none.
  std::string first_change() const;

 private:
  mutable std::once_flag is_indexed_;
  mutable std::unordered_map<std::string_view, const LocalFile*> index_;
};

// What a job keeps of its snapshot.
struct SnapshotRef {
  std::string id;
  std::int64_t landings = 0;     // the ledger's last sequence number then
  std::int64_t nanoseconds = 0;  // since the epoch

  static SnapshotRef parse(const std::string& text);
  std::string text() const;
};

}  // namespace cjs
