// Taking a job in. Called without the lock.
#pragma once

#include "client/client.hpp"
#include "core/core.hpp"

namespace cjs {

// The job from inside which another is submitted.
struct Parent {
  JobId id;
  std::int64_t chain = 0;
  bool ran_here = false;
  bool has_private_files = false;
  std::string configuration;
  bool is_frozen = false;
  std::string root;  // all that its requests may reach
};

// On disk when it returns. Throws, in OpenPBS's words, if the job cannot be taken.
Accepted admit(Core& core, Submission submission, const std::string& key,
               const std::optional<Parent>& parent = std::nullopt);

// Checks the destinations and waits a moment for clusters that may still answer. With `need_all` it waits for each
// one's verdict, else only until one says yes.
std::vector<Route> await_routes(Core& core, JobSpec& spec, const std::vector<Need>& needs, bool need_all);
// Throws if every verdict is no.
void require_route(const JobSpec& spec, const std::vector<Route>& routes);

}  // namespace cjs
