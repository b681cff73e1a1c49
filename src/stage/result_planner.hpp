// Decides where on this machine each thing that a job has made goes.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "stage/inventory.hpp"
#include "stage/landing.hpp"

namespace cjs {

class ResultPlanner {
 public:
  ResultPlanner(const Endpoint& endpoint, const JobSpec& job, const CollectRequest& request, const Manifest& manifest,
                const Inventory& found, Landing& landing)
      : endpoint_(endpoint), job_(job), request_(request), manifest_(manifest), found_(found), landing_(landing) {}

  // Notes the symbolic links that the job has made. Call it before anything is added.
  void note_links();
  void note_link(const std::string& path) { own_links_.insert(path); }
  // What is at or below this path is no longer an ordinary result.
  void note_staged_out(const std::string& path) { staged_out_.push_back(path); }

  // A path that the user named may go through the user's links, but not through any that the job has made.
  LocalPlace named_place(const std::string& path, LocalPlace::Replaces replaces);
  // Null for what does not come home, such as a socket.
  Arrival* add(const RemoteFile& file, LocalPlace place, bool is_result);
  void add_result(const RemoteFile& file);
  // `name` is the file's in the copy's directory, and `asked` is what the user gave to -o or -e.
  Arrival* add_output(const std::string& name, const std::string& path, const std::string& asked,
                      const std::string& prefix, const std::string& suffix);

  std::deque<Arrival>& arrivals() { return arrivals_; }

 private:
  void check_against_stage_in(Arrival* arrival, const std::string& path) const;

  const Endpoint& endpoint_;
  const JobSpec& job_;
  const CollectRequest& request_;
  const Manifest& manifest_;
  const Inventory& found_;
  Landing& landing_;
  std::deque<Arrival> arrivals_;
  std::set<std::string> own_links_;
  std::vector<std::string> staged_out_;
};

}  // namespace cjs
