// -l in every dialect, as the one resource model and as OpenPBS's Resource_List.
#pragma once

#include <map>
#include <string>

#include "cjs/job.hpp"
#include "job/command_line.hpp"

namespace cjs {

// What was asked for, by resource. NQSV's -b is "lhosts", and its --exclusive or Torque's -n is "exclusive".
using ResourceRequests = std::map<std::string, Option>;

// The names that cjs models are taken in any letter case, as OpenPBS does.
std::string resource_name(std::string_view typed);
std::optional<Dialect> dialect_of_resource(const std::string& name);

// Sets `resources` and `resource_list`, and what follows from them. Throws Mistake.
void set_resources(ResourceRequests requests, JobSpec& job);
// For qalter: what is not named stays.
void change_resources(const ResourceRequests& changes, JobSpec& job);

}  // namespace cjs
