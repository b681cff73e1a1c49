// Reads what file_facts (link/link.hpp) prints. It comes from a cluster, so nothing in it is trusted.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

struct RemoteFile {
  std::string path;  // "/a/b" or "./a/b"; no other level is empty, "." or ".."
  unsigned mode = 0;
  std::int64_t size = 0;
  Seconds modified = 0;
  std::int64_t modified_nanoseconds = 0;
  std::string stamp;  // its record but for the path: it changes with the file
};

// The records that follow one that is a single word. The first section's word is empty.
struct ListingSection {
  std::string word;
  std::vector<RemoteFile> files;
  bool complete = true;  // no "failed" record came
};

// Throws Error on anything else.
std::vector<ListingSection> parse_listing(std::string_view text);

}  // namespace cjs
