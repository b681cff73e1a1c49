// What send() saw, for collect(). The core stores one for each copy, so it has eight bytes for a file and no names.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "stage/scope.hpp"

namespace cjs {

using Fact = std::uint64_t;

// The job was given this file in this state, so it may replace it. A link's digest is that of its target.
Fact seen_fact(const std::string& path, unsigned mode, const std::string& digest);
// An earlier collect() of the same copy put it there.
Fact delivered_fact(const std::string& path, unsigned mode, const std::string& digest);
// An earlier collect() has dealt with this state of a file on the cluster.
Fact fetched_fact(const std::string& path, const std::string& stamp);

struct Manifest {
  Scope scope;
  std::vector<StagedFile> stage_out;  // only `cluster` and `path`, from nearest_store()
  std::set<Fact> facts;
};

std::string format_manifest(const Manifest& manifest);
// Empty text is an empty manifest: nothing at home may be replaced.
Manifest parse_manifest(std::string_view text);

}  // namespace cjs
