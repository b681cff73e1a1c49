#include "config/default_chunks.hpp"

#include "base/text.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kMostOnANode = 1'000'000;
constexpr std::int64_t kMostNodeBytes = 1'000'000'000'000'000 / 128;  // so that a million nodes' bytes are a number
constexpr std::int64_t kLeastNodeBytes = 1'000'000;

std::int64_t node_bytes(const Yaml& value) {
  const std::int64_t bytes = value.bytes();
  if (bytes < kLeastNodeBytes || bytes > kMostNodeBytes)
    value.fail("give a node's memory with its unit, such as 192GiB");
  return bytes;
}

// `queues` is null where there can be none.
DefaultChunk read_default_chunk(const Yaml& value, bool whole_node, const Yaml** queues) {
  DefaultChunk size;
  if (value.kind == Yaml::Kind::map) {
    using V = const Yaml&;
    Yaml::Fields fields{{"cpus", [&](V v) { size.cpus = v.integer(1, kMostOnANode); }},
                        {"gpus", [&](V v) { size.gpus = v.integer(0, kMostOnANode); }},
                        {"memory", [&](V v) { size.memory_bytes = node_bytes(v); }}};
    if (queues != nullptr) fields.emplace_back("queues", [&](V v) { *queues = &v; });
    value.read(fields);
    if (queues == nullptr || *queues == nullptr || value.children.size() > 1) value.require("cpus");
  } else if (parse_integer(value.scalar)) {
    size.cpus = value.integer(1, kMostOnANode);
  } else if (!contains(" false no off ", " " + lower(value.scalar) + " ")) {
    value.fail("give the size, such as 48 for the CPUs or {cpus: 48, gpus: 4, memory: 192GiB}, or else false");
  }
  size.whole_node = whole_node && size.cpus > 0;
  return size;
}

void add_default_chunk(const Yaml& where, const std::string& queue, const DefaultChunk& size, ClusterConfig& cluster) {
  DefaultChunk& known = cluster.default_chunks[queue];
  if (known.cpus > 0 && size.cpus > 0) where.fail("'whole_nodes' and 'default_chunk' both give this size; keep one");
  if (size.cpus > 0) known = size;
}

}  // namespace

void read_default_chunks(const Yaml& value, bool whole_node, ClusterConfig& cluster) {
  const Yaml* queues = nullptr;
  add_default_chunk(value, "", read_default_chunk(value, whole_node, &queues), cluster);
  if (queues == nullptr) return;
  for (const Yaml& queue : queues->entries())
    add_default_chunk(queue, queue.key, read_default_chunk(queue, whole_node, nullptr), cluster);
}

}  // namespace cjs
