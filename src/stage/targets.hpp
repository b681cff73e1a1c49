// JobSpec::targets_seen: the very files that a job's output and stage-out files may replace. It is a word for each
// file, and one for each path on a cluster that has been looked at.
#pragma once

#include <sys/stat.h>

#include <set>
#include <string>

#include "stage/listing.hpp"

namespace cjs {

class Targets {
 public:
  explicit Targets(const std::string& text = "");
  // Those on this machine, as they are now.
  static Targets here(const JobSpec& job);

  bool has(const std::string& path, const struct stat& status) const;
  bool has(const RemoteFile& file) const;
  bool has_looked_at(const StagedFile& asked) const;
  void add(const StagedFile& asked, const std::vector<RemoteFile>& found);
  std::string text() const;  // two texts may be joined

 private:
  void add_file(const std::string& path);
  void add_tree(const std::string& top);

  std::set<std::string> words_;
  std::size_t entries_ = 0;  // of directories, read so far
};

}  // namespace cjs
