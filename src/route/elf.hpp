// What a compiled program asks of the machine that runs it, read from its file. Nothing is run.
#pragma once

#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

struct Binary {
  std::string processor;                 // as `uname -m` says it; empty: it is no program for a cluster's processor
  std::string glibc;                     // the newest version that it asks for, such as 2.34
  StringMap libraries;                   // but for glibc's, each with the newest version asked of it, or none
  std::vector<std::string> directories;  // RPATH and RUNPATH, as written
};

// Of a damaged file it tells what it could read.
Binary read_binary(const std::string& path);

// Compares the numbers in versions such as 2.9 and GLIBCXX_3.4.30.
bool is_older_version(const std::string& version, const std::string& other);

}  // namespace cjs
