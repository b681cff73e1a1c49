// What send() gave a copy, for collect().
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "stage/scope.hpp"

namespace cjs {

using Fact = std::uint64_t;

// The job was given this file in this state, so it may replace it. `sum` is of its content, or of a link's target: its
// cksum, or in format 1 its digest.
Fact seen_fact(const std::string& path, unsigned mode, const std::string& sum);
// A pipeline put it there; or, in format 1, an earlier collect() of the same copy.
Fact delivered_fact(const std::string& path, unsigned mode, const std::string& digest);
// Format 1: an earlier collect() has dealt with this state of a file on the cluster.
Fact fetched_fact(const std::string& path, const std::string& stamp);

struct Manifest {
  Scope scope;
  std::vector<StagedFile> stage_out;  // only `cluster` and `path`, from nearest_store()
  std::set<Fact> facts;               // of the stage-in files; in format 1, of all files
  std::string snapshot;               // a SnapshotRef
  int format = 2;
};

std::string format_manifest(const Manifest& manifest);
// Empty text is an empty manifest: nothing at home may be replaced.
Manifest parse_manifest(std::string_view text);

}  // namespace cjs
