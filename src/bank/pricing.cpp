#include "bank/pricing.hpp"

#include <algorithm>

#include "bank/rules.hpp"

namespace cjs {
namespace {

std::int64_t rate_on(const ClusterConfig& cluster, const Held& held) {
  return times(held.cpus, cluster.cpu_rate_milli) + times(held.gpus, cluster.gpu_rate_milli);
}

std::int64_t part_count(JobId id, const JobSpec& job) {
  if (!id.is_array() || !job.array) return 1;
  std::int64_t count = 0;
  for (const IndexRange& range : job.array->ranges) count += (range.last - range.first) / range.step + 1;
  return count;
}

}  // namespace

bool changes_reservation(const JobSpec& before, const JobSpec& after) {
  if (before.account != after.account) return true;
  return is_booked(before) && (before.resources != after.resources || before.destinations != after.destinations);
}

bool changes_charge(const JobSpec& before, const JobSpec& after) {
  const auto differs = [&](auto amount) { return before.resources.total(amount) != after.resources.total(amount); };
  return before.account != after.account || differs(&Chunk::cpus) || differs(&Chunk::gpus) ||
         before.resources.place != after.resources.place;
}

ReservationRequest reservation_request(JobId id, const JobSpec& job, const Config& config,
                                       const std::vector<std::string>& clusters, const Surveys& surveys) {
  ReservationRequest request{
      .number = id.number, .account = job.account, .parts = part_count(id, job), .walltime = job.resources.walltime};
  for (const std::string& name : clusters) {
    const ClusterConfig& cluster = *config.find(name);
    request.has_site_names = request.has_site_names || !cluster.accounts.empty();
    request.rates[name] = rate_on(cluster, held_on(job, cluster, config, surveys));
  }
  return request;
}

void apply_booking(const Booking& booking, const ReservationRequest& request, const Config& config, JobSpec& job) {
  job.cluster_accounts.clear();
  if (booking.account.empty()) return;
  job.account = booking.account;
  for (const auto& [name, rate] : request.rates) {
    const ClusterConfig& cluster = *config.find(name);
    if (booking.projects.contains(name)) {
      job.cluster_accounts[name] = booking.projects.at(name);
    } else if (booking.projects.empty()) {
      // Our name for the account means nothing to a cluster, unless its entry translates it.
      const auto mapped = cluster.accounts.find(cluster.accounts.contains(booking.account) ? booking.account : "*");
      const bool is_mapped = mapped != cluster.accounts.end() && !mapped->second.empty();
      job.cluster_accounts[name] = is_mapped ? mapped->second : cluster.account;
    }
  }
}

Usage usage_of(const JobDetails& job, const Config& config, const Surveys& surveys) {
  // A job that was put back in the queue and then deleted has no winner: it pays the lowest rate that it could have.
  std::optional<std::int64_t> rate;
  for (const ClusterConfig& cluster : config.clusters) {
    if (job.row.cluster.empty() ? job.spec.cluster_accounts.contains(cluster.name) : job.row.cluster == cluster.name) {
      rate = std::min(rate.value_or(kMaxAmount),
                      rate_on(cluster, held_on(job.spec, cluster, config, surveys, job.exec_host)));
    }
  }
  const Held named{job.spec.resources.total(&Chunk::cpus), job.spec.resources.total(&Chunk::gpus)};
  return {.id = job.row.id,
          .account = job.spec.account,
          .cluster = job.row.cluster,
          .rate = rate.value_or(rate_on({}, named)),
          .seconds = std::clamp<Seconds>(job.walltime_used, 0, kMaxAmount),
          .gate_seconds = std::clamp<Seconds>(job.gate_seconds, 0, kMaxAmount),
          .has_walltime = job.spec.resources.walltime > 0};
}

}  // namespace cjs
