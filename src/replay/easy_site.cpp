#include "replay/easy_site.hpp"

#include <algorithm>
#include <utility>

namespace cjs::replay {

void EasySite::submit(const Request& request) {
  queue_.push_back(request);
  changed_ = true;
}

void EasySite::remove(std::size_t id) {
  if (const auto running = running_by_id_.extract(id)) {
    free_ += running.mapped().processors;
    running_.erase(running.mapped());
    changed_ = true;
  } else if (const auto waiting = std::ranges::find(queue_, id, &Request::id); waiting != queue_.end()) {
    changed_ = changed_ || waiting == queue_.begin();
    queue_.erase(waiting);
  }
}

void EasySite::start(const Request& request, std::int64_t now, std::vector<std::size_t>& started) {
  const Running running{now + request.seconds, request.id, request.processors};
  running_.insert(running);
  running_by_id_.emplace(request.id, running);
  free_ -= request.processors;
  started.push_back(request.id);
}

std::vector<std::size_t> EasySite::schedule(std::int64_t now) {
  std::vector<std::size_t> started;
  if (!std::exchange(changed_, false)) return started;
  for (; !queue_.empty() && queue_.front().processors <= free_; queue_.pop_front()) start(queue_.front(), now, started);
  if (queue_.size() > 1 && free_ > 0) backfill(now, started);
  return started;
}

void EasySite::backfill(std::int64_t now, std::vector<std::size_t>& started) {
  // When the first in line is sure to start, and how many processors it will leave over.
  std::int64_t reserved_at = now;
  std::int64_t spare = free_ - queue_.front().processors;
  for (const Running& running : running_) {
    if (spare >= 0 && running.due > reserved_at) break;
    reserved_at = std::max(reserved_at, running.due);
    spare += running.processors;
  }
  for (auto request = queue_.begin() + 1; request != queue_.end() && free_ > 0;) {
    const bool ends_in_time = now + request->seconds <= reserved_at;
    if (request->processors > free_ || (!ends_in_time && request->processors > spare)) {
      ++request;
      continue;
    }
    if (!ends_in_time) spare -= request->processors;
    start(*request, now, started);
    request = queue_.erase(request);
  }
}

const std::map<std::size_t, std::int64_t>& EasySite::plan(std::int64_t now) const {
  if (now < next_plan_) return plan_;
  next_plan_ = now + 30;
  std::map<std::int64_t, std::int64_t> free_from{{now, free_}};
  std::int64_t free = free_;
  for (const Running& running : running_) free_from[std::max(running.due, now)] = free += running.processors;
  plan_.clear();
  for (const Request& request : queue_) {
    auto first = free_from.begin();
    auto after = first;
    for (; after != free_from.end() && after->first < first->first + request.seconds; ++after) {
      if (after->second < request.processors) first = std::next(after);
    }
    plan_[request.id] = first->first;
    after = free_from.try_emplace(first->first + request.seconds, std::prev(after)->second).first;
    for (; first != after; ++first) first->second -= request.processors;
  }
  return plan_;
}

double EasySite::backlog_seconds(std::int64_t now) const {
  const auto area = [](std::int64_t width, std::int64_t seconds) {
    return static_cast<double>(width) * static_cast<double>(std::max<std::int64_t>(seconds, 0));
  };
  double work = 0;
  for (const Request& request : queue_) work += area(request.processors, request.seconds);
  for (const Running& running : running_) work += area(running.processors, running.due - now);
  return work / static_cast<double>(processors_);
}

}  // namespace cjs::replay
