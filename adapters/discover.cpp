#include "adapters/discover.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "embedded/discover.hpp"

namespace cjs {

std::string discovery_command(const std::string& path) {
  return std::string(embedded::discover) +
         (path.empty() ? "find_schedulers_in_usual_places" : "find_schedulers " + remote_path_word(path));
}

std::vector<FoundScheduler> parse_discovery(const std::string& output) {
  std::vector<FoundScheduler> found;
  for (const std::string& line : split(output, '\n')) {
    for (std::size_t kind = 0; kind < kind_names().size(); ++kind) {
      const std::string mark = "cjs-found " + kind_names()[kind] + " ";
      if (!line.starts_with(mark) || one_line(line) != line) continue;
      const FoundScheduler scheduler{static_cast<ClusterKind>(kind), line.substr(mark.size())};
      if (std::ranges::find(found, scheduler) != found.end()) continue;
      // The two NQSs are told apart by which one's queue listing makes sense.
      if (scheduler.kind == ClusterKind::nqs) found.push_back({ClusterKind::nqsv, scheduler.path});
      found.push_back(scheduler);
    }
  }
  return found;
}

}  // namespace cjs
