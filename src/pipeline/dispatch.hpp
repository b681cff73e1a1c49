// Which PC takes which item.
#pragma once

#include "pipeline/board.hpp"

namespace cjs::pipeline {

// Besides its buffer of waiting items, each slot has one that it computes and one that it sends.
inline constexpr std::size_t kBeyondBuffer = 2;

// Begins every move that can begin, and returns them.
std::vector<Move> dispatch(Board& board, Millis time);

}  // namespace cjs::pipeline
