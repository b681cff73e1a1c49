// Which PC works for which run, and at which segment.
#pragma once

#include "pipeline/board.hpp"

namespace cjs::pipeline {

// Sets every Part::segments. A PC that is moved still finishes the items that it holds.
void staff(Board& board, Millis time);

// How many items a millisecond the segment's PCs finish together. 0 if it has none, or is not yet measured.
double segment_rate(const Board& board, RunId run, std::size_t segment);

// What ordinary jobs may have of a PC.
enum class Lending {
  free,
  rerunnable_jobs,
  waiting,  // it has just had an item, and may soon have another
  working,
};
Lending lending(const Board& board, const Pc& pc, Millis time);

}  // namespace cjs::pipeline
