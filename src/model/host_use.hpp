#pragma once

namespace cjs {

// How far a host has been lent to other work than jobs.
enum class HostUse {
  free,
  rerunnable_only,  // it takes only jobs that can be put back in the queue
  taken,            // it takes no jobs, and its rerunnable ones are put back
};

}  // namespace cjs
