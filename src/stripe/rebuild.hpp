#pragma once

#include <set>

#include "stripe/reader.hpp"

namespace cjs::stripe {

// Writes the stripe and the manifest again on each server that has a fault, and returns those servers' addresses.
// Throws Failure if a block is lost, and then replaces no stripe with less.
std::set<std::string> rebuild(const std::string& name, const std::vector<std::string>& addresses,
                              const Reader::FaultHandler& on_fault);

}  // namespace cjs::stripe
