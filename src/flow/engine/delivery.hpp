// Takes what a step has made out of its workspace. Each call can be repeated after a crash.
#pragma once

#include "flow/engine/digests.hpp"
#include "flow/engine/step_job.hpp"

namespace cjs {

class StepDelivery {
 public:
  StepDelivery(Services& services, const Digests& digests, const StepTask& task, std::vector<std::string>& notes)
      : services_(services), digests_(digests), task_(task), notes_(notes) {}

  // What it wrote beside its outputs goes to the real directory, and what it removed goes from there.
  void return_other_files();

  // Makes what is at `path` fit to be moved: a link becomes what it leads to, and none within it leads into the
  // workspace.
  void complete(const std::string& path) const;
  // `to` is replaced at once if both are files, and is otherwise absent for a moment. What it held is set aside.
  void replace(const std::string& from, const std::string& to);
  // For `cjs undo`. `tree` is, or was, at `path`.
  void set_aside(const std::string& tree, const std::string& path);

 private:
  struct Sweep;
  void sweep(Sweep& found, const std::string& path);
  void return_file(const Sweep& found, const std::string& path, const struct stat& status);
  void repoint(const std::string& link) const;
  const std::string& job_name();

  Services& services_;
  const Digests& digests_;
  const StepTask& task_;
  std::vector<std::string>& notes_;
  std::string job_name_;
};

}  // namespace cjs
