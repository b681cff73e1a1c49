// What a spool holds.
#pragma once

#include "browse/client/messages.hpp"
#include "link/link.hpp"

namespace cjs {

struct SpoolPart {
  Holding::Kind kind = Holding::Kind::cache;  // every copy's directory counts as `jobs`
  std::string copy;                           // for `jobs` and `stayed`: its name, as the cluster gives it
  std::int64_t bytes = 0;                     // of disk
  std::int64_t inodes = 0;
};

std::vector<SpoolPart> measure_spool(const Endpoint& endpoint);
void remove_stayed(const Endpoint& endpoint, const std::string& copy);

}  // namespace cjs
