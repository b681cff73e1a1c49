#include "pipeline/plan.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace cjs::pipeline {
namespace {

constexpr double kShortestSeconds = 1e-3;

void share_out(double pcs, const std::vector<std::size_t>& segments, const std::vector<double>& cost, Plan& plan) {
  double sum = 0;
  for (const std::size_t segment : segments) sum += cost[segment];
  for (const std::size_t segment : segments) plan.pcs[segment] += pcs * cost[segment] / sum;
}

void place_pcs(const Spec& spec, std::vector<std::string> pool, const std::vector<double>& cost, Plan& plan) {
  std::map<std::string, std::vector<std::size_t>> named;
  std::vector<std::size_t> pooled;
  std::size_t wanted = 0;
  for (std::size_t index = 0; index < spec.segments.size(); ++index) {
    const Segment& segment = spec.segments[index];
    for (const std::string& name : segment.pinned) named[name].push_back(index);
    if (!segment.pinned.empty()) continue;
    pooled.push_back(index);
    wanted += segment.count;
  }
  const std::string first = pool.empty() ? "" : pool.front();
  std::erase_if(pool, [&](const std::string& name) { return named.contains(name); });
  if (pool.empty()) named[first].insert(named[first].end(), pooled.begin(), pooled.end());
  for (const auto& [name, segments] : named) share_out(1, segments, cost, plan);
  const std::size_t count = std::min(wanted, pool.size());
  if (count < pooled.size()) return share_out(static_cast<double>(count), pooled, cost, plan);
  for (const std::size_t segment : pooled) plan.pcs[segment] = 1;
  for (std::size_t placed = pooled.size(); placed < count; ++placed) {
    ++plan.pcs[std::ranges::max(pooled, {}, [&](std::size_t segment) { return cost[segment] / plan.pcs[segment]; })];
  }
}

}  // namespace

Plan predict(const Spec& spec, std::vector<std::string> pool, const Times& times, std::int64_t items,
             std::int64_t slots) {
  Plan plan{.pcs = std::vector<double>(spec.segments.size()), .first = times.allocate + times.collect};
  std::vector<double> cost;
  std::vector<double> at_once;
  for (std::size_t segment = 0; segment < spec.segments.size(); ++segment) {
    plan.first += times.receive[segment] + times.compute[segment] + times.send[segment];
    // After the first item the three overlap.
    at_once.push_back(static_cast<double>(items_at_once(spec.segments[segment], slots)));
    const double compute = times.compute[segment] / at_once.back();
    cost.push_back(std::max({times.receive[segment], compute, times.send[segment], kShortestSeconds}));
  }
  place_pcs(spec, std::move(pool), cost, plan);
  double rest = 0;
  for (std::size_t segment = 0; segment < cost.size(); ++segment) {
    plan.period.push_back(cost[segment] / plan.pcs[segment]);
    if (plan.period[segment] > plan.period[plan.slowest]) plan.slowest = segment;
    const double rounds = std::floor(static_cast<double>(items - 1) / plan.pcs[segment] / at_once[segment] + 1e-9);
    rest = std::max(rest, rounds * cost[segment] * at_once[segment]);
  }
  plan.total = items == 0 ? 0 : plan.first + rest;
  return plan;
}

}  // namespace cjs::pipeline
