#include "daemon/input_changes.hpp"

#include <atomic>
#include <future>

#include "base/attempt.hpp"
#include "base/task_queue.hpp"
#include "base/text.hpp"

namespace cjs {

std::string InputChanges::remark_on(const std::string& snapshot) {
  constexpr int kMostLooks = 4;
  static TaskQueue& looks = *new TaskQueue(kMostLooks);
  static std::atomic<int> under_way = 0;
  const auto [known, is_new] = known_.try_emplace(snapshot.substr(0, snapshot.find(' ')));
  if (!is_new || !contains(snapshot, " ") || milliseconds_left_ <= 0 || under_way >= kMostLooks) return known->second;
  const auto changed = std::make_shared<std::promise<std::string>>();
  std::future<std::string> answer = changed->get_future();
  const std::int64_t began = steady_milliseconds();
  ++under_way;
  looks.post([changed, snapshot, &stager = stager_] {
    std::string path;
    attempt("looking for changed inputs", [&] { path = stager.first_change_since(snapshot); });
    --under_way;
    changed->set_value(path);
  });
  const bool has_answer = answer.wait_for(std::chrono::milliseconds(milliseconds_left_)) == std::future_status::ready;
  milliseconds_left_ -= steady_milliseconds() - began;
  if (const std::string path = has_answer ? answer.get() : ""; !path.empty()) {
    known->second =
        "; " + one_line(path) + " has changed since its files were read: qhold and qrls give it the new ones";
  }
  return known->second;
}

}  // namespace cjs
