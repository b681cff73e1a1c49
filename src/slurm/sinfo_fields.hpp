// What sinfo can show.
#pragma once

#include "slurm/columns.hpp"
#include "slurm/partitions.hpp"

namespace cjs::slurm {

// A line of sinfo.
struct NodeGroup {
  const Partition* partition = nullptr;  // the first, if the format does not tell them apart
  std::vector<const NodeInfo*> nodes;
};

struct NodeField : Field<NodeGroup> {
  // Whether nodes that differ in it get different lines.
  enum class Divides { always, if_exact, never };
  Divides divides = Divides::always;
};

const std::vector<NodeField>& node_fields();

// Throws Error if there is no such letter.
SortKey node_sort_key(const NodeGroup& group, char letter);

}  // namespace cjs::slurm
