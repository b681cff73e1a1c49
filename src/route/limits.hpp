#pragma once

#include <optional>
#include <string>

#include "cjs/adapter.hpp"
#include "config/config.hpp"

namespace cjs {

// Whether its `place` has that word. Without "scatter", chunks may share a node.
bool has_placing(const Resources& resources, std::string_view word);
// What its entry says that a chunk without CPUs gets in that queue of the site's.
DefaultChunk default_chunk_in(const ClusterConfig& cluster, const std::string& queue);
// How many of the nodes could each take one such chunk.
std::int64_t nodes_that_hold(const Chunk& chunk, const std::vector<NodeInfo>& nodes);

// Why the request could never start there, if its entry or its survey shows that. Being busy or down is no reason.
std::optional<std::string> beyond_limits(const SiteRequest& request, const ClusterConfig& cluster,
                                         const std::optional<Survey>& survey);

}  // namespace cjs
