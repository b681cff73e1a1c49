#include "software/software.hpp"

namespace cjs {

std::vector<std::string> find_software(const Config&, JobSpec&, const std::string&) { return {}; }
std::vector<std::string> provided_by_software(const JobSpec&, const std::vector<std::string>&) { return {}; }
std::string script_with_software(const ClusterConfig&, const JobSpec& job) { return job.script; }

}  // namespace cjs
