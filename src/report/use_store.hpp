// report.db in the state directory: every finished job's uses, for good. Not thread-safe.
//
// A commit here outlasts a crash of ours at once, but does not wait for the disk, which would cost every job a sync.
// What a power cut takes is the newest part of the log, with the mark of any catching up after it, and is found again
// among the jobs that the core still knows.
#pragma once

#include <functional>

#include "report/use.hpp"
#include "store/sqlite.hpp"

namespace cjs::report {

class UseStore {
 public:
  explicit UseStore(const std::string& path);

  // Hearing of a finish again changes nothing, unless more is known of it by then.
  void record(const JobDetails& job, bool has_tasks);
  bool has(const JobRow& row);
  void for_each(const std::function<void(const Use&)>& visit);

  // Every job that ended before this time has been recorded.
  Seconds caught_up_to();
  void set_caught_up_to(Seconds time);

 private:
  Database database_;
};

}  // namespace cjs::report
