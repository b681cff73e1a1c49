#pragma once

#include "../job/submit.hpp"
#include "report/use.hpp"

namespace cjs::test {

// It waited 100 s, and ran well on hamel for an hour, with half of its CPUs and a quarter of its memory.
inline JobDetails finished_job() {
  return {.row = {.id = {1},
                  .state = 'F',
                  .cpus = 4,
                  .memory_bytes = 4000,
                  .walltime = 36'000,
                  .started = kNow + 100,
                  .ended = kNow + 3700,
                  .cpu_used = 7200,
                  .cluster = "hamel"},
          .spec = job_with({"-l", "select=1:ncpus=4:ngpus=2"}),
          .created = kNow - 500,
          .eligible = kNow,
          .ending = Ending::exited,
          .exit_status = 0,
          .run_count = 1,
          .walltime_used = 3600,
          .memory_used_bytes = 1000,
          .gate_seconds = 9,
          .raced_on = {"hamel", "vector"},
          .seconds_on = {{"hamel", 3600}}};
}

}  // namespace cjs::test
