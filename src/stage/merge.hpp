// Merges what a job has done to its files into those here, by stage/merge_rules.hpp.
#pragma once

#include "stage/landing.hpp"
#include "stage/merge_survey.hpp"
#include "stage/set_aside.hpp"

namespace cjs {

// The caller keeps other merges away from the same directories. All is on disk when a call returns.
class Merge {
 public:
  Merge(MergeSurvey& survey, Ledger& ledger, SetAside& aside, Landing& landing, const CollectRequest& request,
        const JobSpec& job)
      : survey_(survey), ledger_(ledger), aside_(aside), landing_(landing), request_(request), job_(job) {}

  // Only their places and modes count.
  void remove(std::vector<Arrival>& removals);
  // In the order given, but for directories, which come first, and for outputs that must wait for their place.
  void land(const std::vector<Arrival*>& arrivals);

  // What holds for all the subjobs of an array.
  std::vector<std::string> array_notes;

 private:
  struct Step {
    Arrival* arrival = nullptr;
    Finding found;
    Verdict verdict = Verdict::nothing;
    Landed row;
    std::optional<AsideFile> aside;
    bool is_in_place = false;  // bytes are added to the file that is here
  };

  std::vector<Arrival*> land_some(const std::vector<Arrival*>& arrivals);
  void put_in_place(std::vector<Step>& steps);
  Step plan(Arrival& arrival);
  void plan_join(Step& step);
  void plan_contest(Step& step);
  void set_aside(Step& step);
  void carry_out(std::vector<Step>& steps, const std::function<void()>& work);
  void add_in_place(Step& step);
  void move_peers_version(const Step& step);
  void remove_now(Step& step);

  MergeSurvey& survey_;
  Ledger& ledger_;
  SetAside& aside_;
  Landing& landing_;
  const CollectRequest& request_;
  const JobSpec& job_;
  std::set<ino_t> joined_;
  std::map<std::string, std::int64_t> planned_ends_;  // of the files that outputs are about to be added to
  std::map<std::string, std::uint64_t> grown_;        // the marks of those that have been added to so far
  std::map<std::int64_t, std::string> moved_;
  std::vector<const Landed*> amended_;
};

}  // namespace cjs
