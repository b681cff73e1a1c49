// Puts results in place, in batches, so that many share each wait for the disk.
//
// A result is first unpacked into a hidden directory in the output. It is delivered once because the store says
// `landing` between its being whole on disk there and its files getting their names. After a crash, such an item is
// not computed again: what is left of it is put in place.
#pragma once

#include "pipeline/engine/run_store.hpp"

namespace cjs::pipeline {

struct Engine;

// Once its item is `landing`, it is counted in `landings` while its run is active.
struct PendingResult {
  RunRecord run;
  Spec spec;
  ItemRecord item;
  std::optional<Move> move;  // that fetched it; nothing once it is `landing`
  Millis began = 0;          // that move
  Millis not_before = 0;     // by the steady clock
};

// Where to unpack the bundle that `move` fetches.
std::string arrival_directory(const RunRecord& run, const Spec& spec, const Move& move);
// Notes there what has been unpacked.
void describe_arrival(const std::string& directory, const Spec& spec);
// Removes those that a crash has left, except of the items that are `landing`.
void clear_arrivals(const RunRecord& run, const Spec& spec, const std::vector<ItemRecord>& landing);

// These block, and are called without the lock. What cannot be put in place goes back into `pending_results`.
void deliver(Engine& engine, std::vector<PendingResult> results);
// Takes these items' results out of the output directory.
void withdraw_results(Engine& engine, RunId run, const Spec& spec, const std::vector<std::string>& items);

}  // namespace cjs::pipeline
