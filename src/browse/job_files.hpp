// A job's files, wherever they are now: in its directory on a cluster, among the outputs that stayed on one, or here.
#pragma once

#include <map>

#include "browse/client/messages.hpp"
#include "job/submission.hpp"
#include "stage/listing.hpp"
#include "stage/stage.hpp"

namespace cjs {

struct JobFiles {
  std::string name;  // "993.mars"
  std::string workdir;
  JobStage stage = JobStage::waiting;
  bool has_started = false;
  OutputPaths outputs;  // where they are to come home, or have
  // Of the copy that runs, or that was kept; otherwise empty.
  std::string directory;
  std::string stream_ending;  // of its output files' names there, in a bundle
  std::function<Endpoint()> endpoint;
  std::vector<StayedFile> stayed;
  EndpointFinder find_endpoint;
};

struct FoundFile {
  RemoteFile remote;  // its path is absolute; or, if it has stayed, from the spool
  std::string cluster;
  bool has_stayed = false;
};

struct FoundFiles {
  // By their paths below the one that was asked for, which is "" itself. Directories of files that stayed have none.
  std::map<std::string, FoundFile> files;
  bool is_complete = true;
};

class NoSuchFile : public Error {
 public:
  using Error::Error;
};

// What the clusters have at a path, as it was typed. Throws NoSuchFile if that is nothing.
FoundFiles find_files(const JobFiles& job, const std::string& path, bool recursive);
FileList list_files(const JobFiles& job, const ListRequest& request);
// A job that has ended is read here, unless a cluster still has the file.
FilePiece read_file_piece(const JobFiles& job, const ReadRequest& request);

}  // namespace cjs
