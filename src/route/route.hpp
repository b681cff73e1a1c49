// Where a job can run, and what it is called there. Pure decisions.
#pragma once

#include <compare>
#include <functional>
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
  enum class Kind { module, directory, processor, command, library, glibc, slurm };
  Kind kind = Kind::module;
  std::string name;  // a directory or file is absolute, or starts with ~/
  // Of a command or library.
  std::string version;                   // the newest that is asked of a library, such as GLIBCXX_3.4.30
  std::vector<std::string> modules;      // that the script has loaded by then
  std::vector<std::string> directories;  // that it has added to the search
  bool is_here = false;                  // -V or -v brings it into view, for a job that runs on this machine
  auto operator<=>(const Need&) const = default;
};

std::string to_string(const Need& need);

// What is known of a cluster beyond its entry.
struct ClusterFacts {
  bool reachable = false;  // connected, or not yet tried: an answer from it is worth waiting for
  std::optional<Survey> survey;
  std::map<Need, bool> has;
  bool probe_failed = false;  // so what it seems to lack is only not known
};

struct Route {
  enum class Verdict {
    yes,
    no,
    unknown,  // until the cluster is surveyed, or `ask` is answered: its own or, if that is empty, another's
    not_now,  // it could run there, but is kept away for the time being
  };
  std::string cluster;
  Verdict verdict = Verdict::no;
  SiteRequest request;    // if yes
  std::string reason;     // otherwise, in plain words
  std::vector<Need> ask;  // what to probe there
  bool unknown_queue = false;
  bool too_large = false;
  std::string unknown_resource;
  bool is_distrusted = false;  // like jobs have failed there
};

// Whether the job's own software has that command, or what is at that path.
using IsProvided = std::function<bool(const std::string&)>;
// It reads the programs that the job brings and the files that it sources, and looks through -V's PATH.
std::vector<Need> needs_of(const JobSpec& job, const IsProvided& is_provided = {});
// Equal for jobs that run the same programs, whatever their data: the subjobs of an array, or a loop over qsub.
std::string outline_of(const JobSpec& job);

// One route per cluster, in the configuration's order. It looks at no more of the job than route_key() does.
// No verdict is `not_now`.
std::vector<Route> routes_for(const JobSpec& job, const std::vector<Need>& needs, const Config& config,
                              const std::map<std::string, ClusterFacts>& facts);
// Jobs with equal keys ask the same of a scheduler, and with equal needs too they have equal verdicts.
std::string route_key(const JobSpec& job);
// For the user. Empty if a cluster that is still in the race has them all, or if none has answered.
std::string unmet_needs(const std::vector<Route>& routes, const std::vector<Need>& needs,
                        const std::map<std::string, ClusterFacts>& facts);

// sh for the login node that looks for the needs, and its answer. That throws if it is cut short.
std::string probe_command(const ClusterConfig& cluster, const std::vector<Need>& needs);
std::map<Need, bool> parse_probe(const Reply& reply, const std::vector<Need>& needs);

// The script with the cluster's `modules` and `paths` applied: the same bytes if none applies.
std::string script_for(const ClusterConfig& cluster, const std::string& script);
// The job's own variables there: -V less what only makes sense on this machine, then -v, with `paths` applied.
StringMap variables_for(const ClusterConfig& cluster, const JobSpec& job);

}  // namespace cjs
