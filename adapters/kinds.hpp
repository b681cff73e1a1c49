#pragma once

#include <memory>

#include "cjs/adapter.hpp"

namespace cjs::adapters {

std::unique_ptr<Adapter> make_pbspro(const ClusterConfig& cluster);
std::unique_ptr<Adapter> make_torque(const ClusterConfig& cluster);
std::unique_ptr<Adapter> make_nqsv(const ClusterConfig& cluster);
std::unique_ptr<Adapter> make_nqs(const ClusterConfig& cluster);
std::unique_ptr<Adapter> make_slurm(const ClusterConfig& cluster);
std::unique_ptr<Adapter> make_host(const ClusterConfig& cluster);

}  // namespace cjs::adapters
