// The submit directory under any name, such as ~/proj or a path through a link, means the job's copy of it.
#pragma once

#include <string>

#include "stage/scope.hpp"

namespace cjs {

// For JobSpec::aliases. It looks at this machine's files.
StringMap find_aliases(const Scope& scope, const JobSpec& job);

// The rest is pure.

// The cluster's entry, with `paths` that leave the aliases to with_copy_paths().
ClusterConfig sparing_aliases(ClusterConfig cluster, const JobSpec& job);

enum class TextKind { value, script };
// `text` with each alias leading into the copy in `directory`.
std::string with_copy_paths(const std::string& text, TextKind kind, const JobSpec& job, const ClusterConfig& cluster,
                            const std::string& directory);

}  // namespace cjs
