#include "model/array_indices.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs {
namespace {

std::int64_t range_size(const IndexRange& range) { return (range.last - range.first) / range.step + 1; }

}  // namespace

std::int64_t index_at(const ArraySpec& array, std::int64_t position) {
  for (const IndexRange& range : array.ranges) {
    if (position < range_size(range)) return range.first + position * range.step;
    position -= range_size(range);
  }
  throw Error("an array has no more subjobs");
}

std::vector<std::int64_t> indices_from(const ArraySpec& array, std::int64_t first, std::int64_t limit) {
  std::vector<std::int64_t> indices;
  for (const IndexRange& range : array.ranges) {
    const std::int64_t skipped = first > range.first ? (first - range.first - 1) / range.step + 1 : 0;
    for (std::int64_t index = range.first + skipped * range.step; index <= range.last && std::ssize(indices) < limit;
         index += range.step)
      indices.push_back(index);
  }
  return indices;
}

std::string format_indices(const std::vector<std::int64_t>& indices) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, last = 0; first < indices.size(); first = ++last) {
    const std::int64_t step = first + 1 < indices.size() ? indices[first + 1] - indices[first] : 1;
    while (last + 1 < indices.size() && indices[last + 1] - indices[last] == step) ++last;
    if (last == first + 1 && step != 1) last = first;
    parts.push_back(last == first ? std::to_string(indices[first])
                                  : fmt::format("{}-{}{}", indices[first], indices[last],
                                                step == 1 ? "" : ":" + std::to_string(step)));
  }
  return parts.empty() ? "-" : join(parts, ",");
}

}  // namespace cjs
