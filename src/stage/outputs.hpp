// Brings home what a script has printed, or each of a bundle's scripts.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "stage/result_planner.hpp"

namespace cjs {

class Outputs {
 public:
  Outputs(const Endpoint& endpoint, const JobSpec& job, const CollectRequest& request, ResultPlanner& planner,
          Landing& landing, const MergeSurvey& survey)
      : endpoint_(endpoint), job_(job), request_(request), planner_(planner), landing_(landing), survey_(survey) {}

  // Adds an arrival for each file that is wanted and not yet home. Throws StageIncomplete if a subjob's does not show,
  // and no witness can tell why.
  void plan(const std::vector<RemoteFile>& listed);
  // Once they are fetched, and other merges are kept away: adds the site's words, and joins two that have one place.
  // Only temporary files are written, so a repeat adds nothing twice. Returns what is to land, in order.
  std::vector<Arrival*> complete();
  // Once they have landed.
  void report(Collected& collected) const;

 private:
  struct Stream {
    Arrival* arrival = nullptr;
    std::string landed;  // if an earlier collection has brought it
  };
  struct Run {
    WantedOutput wanted;
    std::array<Stream, 2> streams;
    bool is_joined = false;  // its error goes in the file of its output
  };

  std::optional<LocalPlace> place_of(const WantedOutput& wanted, std::size_t stream);
  Stream plan_stream(const WantedOutput& wanted, std::size_t stream, const LocalPlace& place);

  void plan_rests();

  const Endpoint& endpoint_;
  const JobSpec& job_;
  const CollectRequest& request_;
  ResultPlanner& planner_;
  Landing& landing_;
  const MergeSurvey& survey_;
  std::map<std::string, const RemoteFile*> listed_;
  std::vector<Run> runs_;
  std::vector<std::pair<Arrival*, std::int64_t>> rests_;  // with how many of their bytes are home
  std::array<const Arrival*, 2> preambles_{};  // what a bundle's profile and setup have printed, for all its subjobs
};

}  // namespace cjs
