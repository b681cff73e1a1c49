// What each command does on its site, as src/cluster/client.cpp has it. One that leaves no result has failed.
#pragma once

#include "test/simulation/network.hpp"

namespace cjs::simulation {

Process perform(World& world, const Call& call, engine::Done<engine::LogIn>& done);
Process perform(World& world, const Call& call, engine::Done<engine::WorkGates>& done);
Process perform(World& world, const Call& call, engine::Done<engine::TakeSnapshot>& done);
Process perform(World& world, const Call& call, engine::Done<engine::SendInputs>& done);
Process perform(World& world, const Call& call, engine::Done<engine::MakeCopy>& done);
Process perform(World& world, const Call& call, engine::Done<engine::Submit>& done);
Process perform(World& world, const Call& call, engine::Done<engine::Cancel>& done);
Process perform(World& world, const Call& call, engine::Done<engine::List>& done);
Process perform(World& world, const Call& call, engine::Done<engine::Ask>& done);
Process perform(World& world, const Call& call, engine::Done<engine::TakeSurvey>& done);
Process perform(World& world, const Call& call, engine::Done<engine::Collect>& done);
Process perform(World& world, const Call& call, engine::Done<engine::ListCopies>& done);
Process perform(World& world, const Call& call, engine::Done<engine::Tidy>& done);

// Sites here print nothing of their own, and jobs have no needs and make no requests.
template <class Asked>
Process perform(World& /*world*/, const Call& /*call*/, engine::Done<Asked>& done) {
  done.result.emplace();
  co_return;
}

}  // namespace cjs::simulation
