// What a cluster has, and so what becomes of each of a job's environments there. It is always asked, never remembered.
#pragma once

#include "software/description.hpp"
#include "software/platform.hpp"
#include "stage/pieces.hpp"

namespace cjs {

struct Placing {
  std::string own;      // the cluster's own environment that is used; otherwise:
  std::string refusal;  // why it cannot be had there; otherwise:
  std::string entry;    // in the cache
  // A venv's Python there, and its entry if that is not the cluster's own.
  std::string python;
  std::string python_entry;
  Platform platform;
};

// One for each use.
std::vector<Placing> place_environments(const Endpoint& endpoint, const JobSpec& job, const Software& software,
                                        Meter& meter);

// Whether these entries of the cache are built and whole. They are marked as used.
bool are_built(const Endpoint& endpoint, const std::vector<std::string>& entries, Meter& meter);

// `commands`, with the functions of remote/software_build.sh that they call.
std::string software_script(const std::string& commands);

// "Python 3.12, 41 packages"
std::string summary_of(const Environment& environment);

}  // namespace cjs
