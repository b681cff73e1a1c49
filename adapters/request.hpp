// Questions about a request that several adapters ask.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "adapters/replies.hpp"
#include "cjs/adapter.hpp"

namespace cjs::adapters {

using Objection = std::optional<std::string>;

bool has_place(const Resources& resources, std::string_view word);
bool is_exclusive(const Resources& resources);
// Whether it needs several nodes, one for each chunk.
bool is_scattered(const Resources& resources);
// The script said nothing of its size, so the site's defaults apply.
bool has_default_size(const Resources& resources);

// A chunk's lines in the node file.
std::int64_t node_lines(const Chunk& chunk);
// All the chunks as one.
Chunk on_one_node(const Resources& resources);
// The chunks as copies of one, if they are alike or packed.
std::optional<Chunk> uniform_chunk(const Resources& resources);
// A Torque node property, or a PBS boolean that is true.
bool is_property(const std::string& value);

// The size of the nodes that have this many CPUs; for 0, of all if they have the same number. None if there are none.
DefaultChunk whole_node_among(const std::vector<NodeInfo>& nodes, std::int64_t cpus);

// The name of the first that is not `known`.
std::optional<std::string> resource_outside(const StringMap& resources, Phrases known = {});

// For a scheduler with one name to charge: the account, else the project, else the group.
const std::string& charged_to(const SiteRequest& request);
std::int64_t in_units(std::int64_t bytes, std::int64_t unit);
inline constexpr std::int64_t kKibibyte = 1024;
inline constexpr std::int64_t kMebibyte = 1024 * kKibibyte;

// To text that the scheduler would take apart: a control character, an odd resource name, or a separator in a value.
Objection objection_to_text(const SiteRequest& request, std::string_view job_wide_separators);
// To options that only another scheduler has. `own` is the dialect that this one speaks, if any.
Objection objection_to_options(const SiteRequest& request, std::optional<Dialect> own);
Objection objection_to_grouping(const Resources& resources);
Objection objection_to_mixed_chunks(const Resources& resources);
Objection first_of(std::initializer_list<Objection> objections);

}  // namespace cjs::adapters
