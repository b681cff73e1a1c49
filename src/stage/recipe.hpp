// Writes inputs.sh, the sh that checks a job's inputs and makes its files (with remote/stage_build.sh). Pure.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "stage/parcels.hpp"
#include "stage/seal.hpp"

namespace cjs {

// Where a path of this machine is, from the copy's directory, while the job's files are made.
inline std::string path_in_build(const std::string& path) { return "stage.new" + path; }

// For stage_script(): unpacks cached parcels as `directory`, which nobody may write to.
std::string data_set_script(const std::string& cache, const std::string& directory, const Parcels& parcels);

// Directories are from the copy's; other paths are absolute.
class Recipe {
 public:
  explicit Recipe(std::string cache) : cache_(std::move(cache)) {}

  void make_directory(const std::string& directory) { directories_.insert(directory); }
  // The parcels are in the cache.
  void unpack(const std::string& directory, const Parcels& parcels);
  // These three take a path of this machine.
  void write_script(const std::string& path, const std::string& text);
  void link(const std::string& target, const std::string& path);
  void make_empty_directory(const std::string& path);
  // Files that any purge which takes an input takes too: as old as the oldest, and as large as the largest.
  void set_bait(Seconds oldest, std::int64_t largest);
  // `kept` is empty for a file of the user's own.
  void require(const std::string& path, const Kept& kept);
  // `command` is sh that calls stage_fail if the node lacks something.
  void require_on_node(const std::string& command) { present_ += command + "\n"; }
  // Keeps a directory in the cache from being pruned.
  void name_cached(const std::string& name) { cached_.push_back(name); }
  void copy(const std::string& path, const std::string& item, std::int64_t bytes);
  void stage_in(const std::string& item, const JobPath& target);
  void stage_out(std::size_t index, const JobPath& source, bool is_witnessed);

  std::string script() const;

 private:
  std::string cache_;
  std::set<std::string> directories_;
  std::vector<std::string> cached_;
  std::vector<std::string> sums_;
  std::vector<std::string> witnessed_;
  std::int64_t bytes_ = 0;
  // Lines of sh.
  std::string present_;
  std::string checks_;
  std::string baiting_;
  std::string unpacking_;
  std::string placing_;
  std::string lending_;
  std::string returning_;
  std::string noting_;
};

}  // namespace cjs
