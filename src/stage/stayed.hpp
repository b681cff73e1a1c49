// Results that stay on their cluster, under SPOOL/stayed/COPY, and our list of them.
#pragma once

#include "stage/file_store.hpp"
#include "stage/listing.hpp"
#include "stage/stage.hpp"

namespace cjs {

// `files` are among the copy's private ones.
std::vector<StayedFile> stayed_files(const CollectRequest& request, const ClusterConfig& cluster,
                                     const std::vector<RemoteFile>& files);
// For run_in_copy(): puts them where they outlast the copy.
std::string staying_script(const Endpoint& endpoint, const std::vector<StayedFile>& files);
std::string stayed_note(const std::vector<StayedFile>& files, const std::string& job_id);

void record_stayed(FileStore& store, const std::vector<StayedFile>& files);
void forget_stayed(FileStore& store, const std::vector<StayedFile>& files);
// At or below a path: by path, and then the oldest first.
std::vector<StayedFile> stayed_below(FileStore& store, const std::string& path);
// Only the newest for each path.
std::vector<StayedFile> latest_stayed_below(FileStore& store, const std::string& path);

}  // namespace cjs
