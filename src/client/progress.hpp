// One line that says how far a long wait is. It is drawn only on a terminal's standard error, so scripts never see it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace cjs {

class ProgressLine {
 public:
  // Asked only if there is a terminal. Empty: there is nothing to show.
  using Text = std::function<std::string()>;

  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  // Rewrites the line, once there has been something to show for a second.
  void update(const Text& text);
  // Keeps it up to date until one of `fds` can be read, and then erases it. With no terminal it returns at once.
  void await(const std::vector<int>& fds, const Text& text);
  // Call it before printing anything else.
  void erase();

 private:
  std::int64_t busy_since_ms_ = 0;  // 0: there is nothing to show
  bool is_drawn_ = false;
};

// "45% of 1.2 GB"
std::string share_done(std::int64_t done_bytes, std::int64_t total_bytes);
// What the core is moving for these jobs, or for all if none is named. Empty if nothing, or if no core answers.
std::string transfers_of(const std::vector<std::string>& jobs);

}  // namespace cjs
