// In plain words: why a job waits, where it runs, how it ended.
#pragma once

#include "engine/engine.hpp"
#include "pbs/server.hpp"

namespace cjs {

std::string reason_of(engine::State& state, const Job& job);
std::string comment_on(engine::State& state, const Job& job);
std::string state_of_copy(engine::State& state, const Job& job, const race::Copy& copy);
std::string pause_words(const engine::Cluster& cluster);
// Sets the view's `link`, `state` and `has_trouble`.
void describe_link(const engine::Cluster& cluster, ClusterView& view);

}  // namespace cjs
