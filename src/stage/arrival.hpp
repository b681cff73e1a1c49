#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "stage/checksum.hpp"
#include "stage/listing.hpp"

namespace cjs {

// Where a file should go on this machine.
struct LocalPlace {
  // Which file that is already there may be replaced. Any other is kept, and the new one goes beside it.
  enum class Replaces {
    nothing,
    seen,   // one that is as the job was given it
    noted,  // the very one that the user named for the job to write: see Targets
    seen_or_noted,
  };
  std::string base;  // a directory that the user named; no link below it is followed
  std::string path;  // within `base`
  Replaces replaces = Replaces::nothing;
};

// A file, link or directory on its way home.
struct Arrival {
  RemoteFile remote;  // its path is absolute, or from the copy's directory
  LocalPlace place;
  bool is_result = false;        // found among the copy's files, not named by -o, -e or stageout
  std::string temporary;         // holds a regular file; empty once it has been renamed into place
  std::string target;            // a link's
  std::string failure;           // why it could not be fetched
  bool is_home = false;          // an earlier try has put it in place
  bool is_diverted = false;      // its place could not be written to
  bool fails_for_good = false;   // trying again cannot mend its `failure`
  bool is_surely_empty = false;  // the compute node agrees, so the listing is not stale
  std::int64_t fetched_bytes = 0;
  std::string asked_path;  // its first place; `place` changes to where it lands
  std::string prefix;      // to be put before it here
  std::string suffix;      // and after it
  std::string staged_in;   // the local stage-in file of which this may be an unchanged copy
  bool was_staged_in = false;
  Sums sums;                            // once it is fetched; only a large file has their `name`
  std::optional<struct stat> finished;  // `temporary`, if it has been given its mode and time
  bool has_other_names = false;
  std::string job_id;                   // of an output file: whose it is
  bool appends = false;                 // it goes at the end of the file that has its name
  std::optional<struct stat> replaced;  // the very file that it may take the name of
  unsigned given_mode = 0;              // a directory's, when the job was given it
  std::string note;                     // why it is not in its first place
};

// Whether the file here has the time that it would be given on arrival.
inline bool has_time_of(const struct stat& here, const RemoteFile& remote) {
  return here.st_mtim.tv_sec == remote.modified &&
         (here.st_mtim.tv_nsec == remote.modified_nanoseconds || here.st_mtim.tv_nsec == 0);
}

}  // namespace cjs
