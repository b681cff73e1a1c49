// An array's indices by position, and in ranges.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

std::int64_t index_at(const ArraySpec& array, std::int64_t position);
// Up to `limit` of them, from the index `first` on.
std::vector<std::int64_t> indices_from(const ArraySpec& array, std::int64_t first, std::int64_t limit);
// Ascending indices in ranges: "1-3,5-9:2", or "-" for none.
std::string format_indices(const std::vector<std::int64_t>& indices);

}  // namespace cjs
