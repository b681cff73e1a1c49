// A simulated scheduler with EASY backfilling: jobs start in order, and one may jump the queue if, going by the times
// requested, that does not delay the first in line.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <vector>

namespace cjs::replay {

class EasySite {
 public:
  struct Request {
    std::size_t id;
    std::int64_t processors;
    std::int64_t seconds;
  };

  explicit EasySite(std::int64_t processors) : processors_(processors), free_(processors) {}

  void submit(const Request& request);
  // Takes it out of the queue, or frees its processors.
  void remove(std::size_t id);
  // The ids of the jobs that start now.
  std::vector<std::size_t> schedule(std::int64_t now);

  // When each waiting job would start, by id, if all took their whole time and none delayed an earlier one. That is
  // how Slurm's backfill scheduler estimates, and like that it plans anew only every 30 s.
  const std::map<std::size_t, std::int64_t>& plan(std::int64_t now) const;

  std::int64_t processors() const { return processors_; }
  std::int64_t waiting() const { return static_cast<std::int64_t>(queue_.size()); }
  // How long the whole machine would need for all that runs and waits, going by the times requested.
  double backlog_seconds(std::int64_t now) const;

 private:
  struct Running {
    std::int64_t due;
    std::size_t id;
    std::int64_t processors;
    auto operator<=>(const Running&) const = default;
  };

  void start(const Request& request, std::int64_t now, std::vector<std::size_t>& started);
  void backfill(std::int64_t now, std::vector<std::size_t>& started);

  std::int64_t processors_;
  std::int64_t free_;
  std::deque<Request> queue_;
  std::set<Running> running_;
  std::map<std::size_t, Running> running_by_id_;
  bool changed_ = false;
  mutable std::map<std::size_t, std::int64_t> plan_;
  mutable std::int64_t next_plan_ = 0;
};

}  // namespace cjs::replay
