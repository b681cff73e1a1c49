// Decides where on this machine each thing that a job has made goes.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "stage/inventory.hpp"
#include "stage/landing.hpp"
#include "stage/merge_survey.hpp"

namespace cjs {

class ResultPlanner {
 public:
  ResultPlanner(const Endpoint& endpoint, const JobSpec& job, const CollectRequest& request, const Manifest& manifest,
                const Inventory& found, Landing& landing, const MergeSurvey& survey)
      : endpoint_(endpoint),
        job_(job),
        request_(request),
        manifest_(manifest),
        found_(found),
        landing_(landing),
        survey_(survey) {}

  // Notes the symbolic links that the job has made. Call it before anything is added.
  void note_links();
  void note_link(const std::string& path) { own_links_.insert(path); }
  void note_stayed_input(const std::string& path) { stayed_inputs_.insert(path); }
  // What is at or below this path is no longer an ordinary result.
  void note_staged_out(const std::string& path) { staged_out_.push_back(path); }

  // A path that the user named may go through the user's links, but not through any that the job has made.
  LocalPlace named_place(const std::string& path, LocalPlace::Replaces replaces, const std::string& job_id = "");
  // Null for what does not come home, such as a socket.
  Arrival* add(const RemoteFile& file, LocalPlace place, bool is_result);
  void add_result(const RemoteFile& file);
  void add_stray(const RemoteFile& file);
  // Of inputs, and of what an earlier collection brought. Returns the paths there of unchanged inputs that must land
  // all the same, such as those that an earlier collection took for removed.
  std::vector<std::string> add_removals();

  // Once all results are home.
  void clear_temporaries() const;

  std::deque<Arrival>& arrivals() { return arrivals_; }
  std::vector<Arrival>& removals() { return removals_; }
  const std::vector<RemoteFile>& staying() const { return staying_; }

 private:
  void check_against_stage_in(Arrival& arrival, const std::string& path) const;
  std::optional<LocalPlace> place_of(const std::string& path) const;
  bool is_wanted(const std::string& path, bool is_directory) const;
  void add_removal(const std::string& path, unsigned mode);

  const Endpoint& endpoint_;
  const JobSpec& job_;
  const CollectRequest& request_;
  const Manifest& manifest_;
  const Inventory& found_;
  Landing& landing_;
  const MergeSurvey& survey_;
  const Marked live_{job_.marks.live, job_.workdir};
  const Marked stay_{job_.marks.stay, job_.workdir};
  const Marked scratch_{job_.marks.scratch, job_.workdir};
  std::deque<Arrival> arrivals_;
  std::vector<Arrival> removals_;
  std::vector<RemoteFile> staying_;
  std::set<std::string> stayed_inputs_;
  std::set<std::string> own_links_;
  std::vector<std::string> staged_out_;
  std::map<std::string, std::string> real_paths_;
};

}  // namespace cjs
