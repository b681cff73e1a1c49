// A job in the bank's terms, and the bank's answer in the job's. Pure decisions.
#pragma once

#include <string>
#include <vector>

#include "bank/client/messages.hpp"
#include "config/config.hpp"
#include "pbs/server.hpp"
#include "route/held.hpp"

namespace cjs {

inline bool is_booked(const JobSpec& job) { return !job.cluster_accounts.empty(); }
// Whether a change to a job is any business of the bank's.
bool changes_reservation(const JobSpec& before, const JobSpec& after);
// Whether it would change who pays for a second of it, or how much.
bool changes_charge(const JobSpec& before, const JobSpec& after);

// `clusters` are those that could take the job.
ReservationRequest reservation_request(JobId id, const JobSpec& job, const Config& config,
                                       const std::vector<std::string>& clusters, const Surveys& surveys = {});
// The job may go only where it was priced and its account is valid.
void apply_booking(const Booking& booking, const ReservationRequest& request, const Config& config, JobSpec& job);
Usage usage_of(const JobDetails& job, const Config& config, const Surveys& surveys = {});

}  // namespace cjs
