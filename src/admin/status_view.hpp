// Clusters, nodes and jobs as `cjs nodes` and `cjs top` show them.
#pragma once

#include <string>
#include <vector>

#include "admin/messages.hpp"
#include "client/client.hpp"

namespace cjs {

struct Status {
  Overview overview;
  Outline config;
  StringMap host_work;  // a host's segment and what it is doing
  Seconds time = 0;
  std::vector<JobRow> rows;  // unfinished jobs: also those that wait in the core, and at a gateway other users'
};

// Known to be out of reach, unlike one that there has been no cause to log in to.

// A line per cluster; then a line per host that has a window, a pool or work; then why any cannot be reached.
std::string clusters_text(const Status& status);
std::string queues_text(const Status& status);
std::string nodes_text(const Status& status);
std::string prometheus_text(const Status& status);
// At most `height` lines.
std::string top_text(const Status& status, std::size_t height);

}  // namespace cjs
