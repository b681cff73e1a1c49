// What a user says of a job's files: JobSpec::marks. Pure.
#pragma once

#include "cjs/job.hpp"
#include "stage/ignore.hpp"

namespace cjs {

// One list of patterns, written as in .cjsignore. They start from the submit directory, and may lead out of it.
class Marked {
 public:
  Marked(const std::vector<std::string>& patterns, const std::string& workdir);
  // Whether one matches the absolute path, or a directory above it.
  bool covers(const std::string& path, bool is_directory = false) const;

 private:
  std::vector<IgnoreRule> rules_;
};

// Whether the rules leave out the path, or a directory above it.
bool is_ignored_or_below(const std::vector<IgnoreRule>& rules, const std::string& name, bool is_directory);

}  // namespace cjs
