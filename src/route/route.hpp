// Where a job can run, and what it is called there. Pure decisions.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cjs/adapter.hpp"
#include "cjs/job.hpp"
#include "config/config.hpp"

namespace cjs {

// Our name for a cluster's default queue, where it has no name of its own for it.
inline const std::string kDefaultQueue = "workq";

// Something that a script plainly cannot do without, in our names.
struct Need {
  enum class Kind { module, directory, processor };
  Kind kind = Kind::module;
  std::string name;
  auto operator<=>(const Need&) const = default;
};

std::string to_string(const Need& need);

// What is known of a cluster beyond its entry.
struct ClusterFacts {
  bool reachable = false;  // connected, or not yet tried: an answer from it is worth waiting for
  std::optional<Survey> survey;
  std::map<Need, bool> has;
};

struct Route {
  enum class Verdict {
    yes,
    no,
    unknown,  // until the cluster is surveyed, or `ask` is answered: its own or, if that is empty, another's
  };
  std::string cluster;
  Verdict verdict = Verdict::no;
  SiteRequest request;    // if yes
  std::string reason;     // otherwise, in plain words
  std::vector<Need> ask;  // what to probe there
  bool unknown_queue = false;
  bool too_large = false;
  std::string unknown_resource;
};

// Reads the first bytes of programs that the script starts as ./name, and nothing else.
std::vector<Need> needs_of(const JobSpec& job);

// One route per cluster, in the configuration's order. It looks at no more of the job than route_key() does.
std::vector<Route> routes_for(const JobSpec& job, const std::vector<Need>& needs, const Config& config,
                              const std::map<std::string, ClusterFacts>& facts);
// Jobs with equal keys have equal verdicts.
std::string route_key(const JobSpec& job, const std::vector<Need>& needs);

// sh for the login node that looks for the needs, and its answer.
std::string probe_command(const ClusterConfig& cluster, const std::vector<Need>& needs);
std::map<Need, bool> parse_probe(const Reply& reply, const std::vector<Need>& needs);

// The script with the cluster's `modules` and `paths` applied: the same bytes if none applies.
std::string script_for(const ClusterConfig& cluster, const std::string& script);
// The job's own variables there: -V less what only makes sense on this machine, then -v, with `paths` applied.
StringMap variables_for(const ClusterConfig& cluster, const JobSpec& job);

}  // namespace cjs
