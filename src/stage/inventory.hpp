// What the login node lists in a copy's directory (with remote/stage_collect.sh).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stage/stage.hpp"
#include "stage/witness.hpp"

namespace cjs {

struct Inventory {
  ListingSection changes;  // paths start with "./files/"
  FileTally unchanged;
  std::vector<RemoteFile> removed;  // as they were when the job was given them
  ListingSection outputs;
  ListingSection strays;                   // beside our own files
  std::vector<ListingSection> stage_outs;  // the words are those of list_stage_out
  bool is_too_deep = false;                // only paths that are too long keep it from being complete

  bool is_complete() const;
};

// `stage_outs` are absolute paths there. `given` is how many files the job was given, if that is known.
// Throws StageIncomplete if there is no list at all.
Inventory take_inventory(const Endpoint& endpoint, const CollectRequest& request,
                         const std::vector<std::string>& stage_outs, std::optional<std::int64_t> given);

// Those of the paths, which are from the copy's directory, that exist.
std::vector<RemoteFile> list_paths(const Endpoint& endpoint, const std::string& directory,
                                   const std::vector<std::string>& paths);

// Runs a script in the copy's directory. Throws StageRefused if that has gone, and StageIncomplete if the script fails.
std::string run_in_copy(const Endpoint& endpoint, const std::string& directory, const std::string& script,
                        const std::string& what);

}  // namespace cjs
